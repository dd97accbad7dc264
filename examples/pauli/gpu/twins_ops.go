package gpu

import (
	"math"
	"math/bits"
)

// crossings leaves an odd number of bits in out[i] if row i from p on
// anticommutes with s.
func (v *view) crossings(out []uint64, p row, s []uint64) {
	clear(out)
	for w, mask := range s {
		if mask != 0 {
			column := p[(w+v.words)%len(s)<<v.shift:][:len(out)]
			for i, word := range column {
				out[i] ^= word & mask
			}
		}
	}
}

func (v *view) selectRows(t *tally, code []byte, _ uint64) {
	op, strings := header[branch](code)
	v.settle(len(v.holes))
	var crossings [tile]uint64
	var chosen [tile]uint32
	even := int(op.parity ^ 1)
	for start := uint32(0); start < uint32(v.rows); start += tile {
		p, part, n := v.row(start), crossings[:min(tile, uint32(v.rows)-start)], 0
		v.crossings(part, p, strings[:2*v.words])
		for i, c := range part {
			chosen[n%tile] = uint32(i)
			n += (bits.OnesCount64(c) ^ even) & 1
		}
		for _, i := range chosen[:n] {
			if v.coeff(p[i:]) == 0 {
				continue
			}
			if t.listed < uint64(len(v.list)) {
				v.list[t.listed] = start + i
			}
			t.listed++
		}
	}
}

// split returns what a term keeps, and what it gives to its product with the axis.
func (v *view) split(p row, op *branch, strings []uint64) (kept, given float64) {
	turn, side := int(op.turn), 0
	for w, n := 0, v.words; w < n; w++ {
		ax, az, px, pz := strings[w], strings[n+w], strings[2*n+w], strings[3*n+w]
		if ax|az|px|pz == 0 {
			continue
		}
		x, z := *v.word(p, w), *v.word(p, n+w)
		turn += bits.OnesCount64(x&z) + 2*bits.OnesCount64(x&az) - bits.OnesCount64((x^ax)&(z^az))
		side ^= bits.OnesCount64(x&pz ^ z&px)
	}
	c := *v.word(p, 2*v.words)
	signed := c ^ uint64(turn&2)<<62
	return float64(math.Float64frombits(c) * op.keep[side&1]), float64(math.Float64frombits(signed) * op.give[side&1])
}

func (v *view) pairHash(p row, op *branch, axis []uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	var flip, h uint64
	if *v.word(p, int(op.pivotWord))&op.pivotBit != 0 {
		flip = math.MaxUint64
	}
	for w, a := range axis {
		h = (h ^ *v.word(p, w) ^ a&flip) * odd
		h ^= h >> 32
	}
	return h * odd
}

func (v *view) partners(a, b row, axis []uint64) bool {
	var difference uint64
	for w, bits := range axis {
		difference |= *v.word(a, w) ^ *v.word(b, w) ^ bits
	}
	return difference == 0
}

func (v *view) pair(t *tally, code []byte, stamp uint64) {
	if t.listed > uint64(len(v.list)) {
		v.halt = stamp
		return
	}
	op, strings := header[branch](code)
	axis, table, indexBits := strings[:2*v.words], v.table[:2*t.listed], bits.Len64(t.listed)
	// Hashing a batch first lets its cache misses overlap.
	var hashes [threads]uint64
	for start := 0; start < int(t.listed); start += threads {
		batch := v.list[start:min(start+threads, int(t.listed))]
		for i, r := range batch {
			hashes[i] = v.pairHash(v.row(r), op, axis)
		}
		for i, r := range batch {
			entry := uint32(hashes[i]>>8)<<indexBits | uint32(start+i+1)
			for slot := int(hashes[i] >> 32 * uint64(len(table)) >> 32); ; slot++ {
				if slot == len(table) {
					slot = 0
				}
				found := table[slot]
				if found == 0 {
					table[slot] = entry
					break
				}
				if (found^entry)>>indexBits != 0 {
					continue
				}
				other := &v.list[found&(1<<indexBits-1)-1]
				if *other != done && v.mix(t, r, *other, op, strings) {
					batch[i], *other = done, done
					break
				}
			}
		}
	}
}

// mix updates two terms if they are partners.
func (v *view) mix(t *tally, first, second uint32, op *branch, strings []uint64) bool {
	a, b := v.row(first), v.row(second)
	if !v.partners(a, b, strings[:2*v.words]) {
		return false
	}
	keptA, givenA := v.split(a, op, strings)
	keptB, givenB := v.split(b, op, strings)
	v.store(t, first, a, keptA+givenB, op.limit(keptA))
	v.store(t, second, b, keptB+givenA, op.limit(keptB))
	return true
}

func (v *view) spawn(t *tally, code []byte, stamp uint64) {
	op, strings := header[branch](code)
	clear(v.table[:2*t.listed])
	for i, r := range v.list[:t.listed] {
		if r == done {
			continue
		}
		p := v.row(r)
		kept, given := v.split(p, op, strings)
		stays, child := math.Abs(kept) > op.threshold, uint64(r)
		if math.Abs(given) <= op.threshold {
			t.discard(given)
			v.store(t, r, p, kept, op.threshold)
			v.list[i] = done
			continue
		}
		if !stays {
			t.discard(kept)
		} else {
			child = v.place()
			if child >= v.capacity {
				v.halt = stamp
				continue
			}
			v.set(p, kept)
			t.growth++
		}
		product := v.row(uint32(child))
		for w, a := range strings[:2*v.words] {
			*v.word(product, w) = *v.word(p, w) ^ a
		}
		v.set(product, given)
		v.list[i] = done
	}
}

func (v *view) weight(p row) (n uint64) {
	for w := range v.words {
		n += uint64(bits.OnesCount64(*v.word(p, w) | *v.word(p, v.words+w)))
	}
	return n
}

func (v *view) sweep(t *tally, code []byte, _ uint64) {
	op, rest := header[sweep](code)
	size := 2 * v.words
	factors := rest[int(op.probes)*size:]
	var crossings [tile]uint64
	for start := uint32(0); start < uint32(v.rows); start += tile {
		var picks [tile]uint16
		first, part := v.row(start), crossings[:min(tile, uint32(v.rows)-start)]
		for probe := range int(op.probes) {
			v.crossings(part, first, rest[probe*size:][:size])
			for i, c := range part {
				picks[i] |= uint16(bits.OnesCount64(c)&1) << probe
			}
		}
		for i, word := range first[size<<v.shift:][:len(part)] {
			if word == 0 || op.probes > 0 && picks[i] == 0 {
				continue
			}
			c, limit := math.Float64frombits(word)*math.Float64frombits(factors[picks[i]]), op.threshold
			if op.maxWeight > 0 && v.weight(first[i:]) > op.maxWeight {
				limit = math.Abs(c)
			}
			v.store(t, start+uint32(i), first[i:], c, limit)
		}
	}
}
