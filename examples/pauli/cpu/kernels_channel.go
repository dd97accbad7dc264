package cpu

import (
	"math"

	"github.com/rankwire/rankwire/examples/pauli/program"
)

// This file holds the inner loops of channels in Go. They define what the assembly does.

// scaleGo moves the coefficients of rows to own, and writes their products with a factor.
// It lists as small those that are then at or below the threshold, and returns their number.
func scaleGo(s *shard, rows []uint32, factor, threshold float64) (small int) {
	for k, i := range rows {
		s.own[k] = s.coeffs[i]
		s.coeffs[i] *= factor
		s.small[small] = i
		small += count(math.Abs(s.coeffs[i]) <= threshold)
	}
	return small
}

// screenGo marks the sources, and returns the OR of their marks. It forgoes the new
// terms of those that get none. A source that was above limit must make its term.
func screenGo(s *shard, st *step, limit float64) (all uint32) {
	x, f := &s.index, &st.fate
	for k, i := range s.hits {
		hash, marks := s.hashes[i], uint32(0)
		if x.mayHave(hash ^ st.hash) {
			marks |= mayReceive
		}
		if math.Abs(s.own[k]) > limit || f.hasRivals && (x.mayHave(hash^f.rivals[0]) || x.mayHave(hash^f.rivals[1])) {
			marks |= mustMake
		}
		if marks == 0 {
			s.forgo(st, i, s.own[k])
		}
		s.marks[k] = marks
		all |= marks
	}
	return all
}

// enterGo adds rows to an index that has room for them.
func enterGo(x *rowIndex, hashes, rows []uint32) {
	for _, i := range rows {
		group := x.groupOf(hashes[i])
		for x.isFull(group) {
			group = x.after(group)
		}
		slot := ^x.counts[group] % groupSlots
		x.counts[group]++
		x.prints[group][slot], x.rows[group][slot] = printOf(hashes[i]), i
		x.places[i] = uint32(group*groupSlots) + uint32(slot)
	}
}

// maskCasesGo takes a block from its columns to the masks of the cases. It lists those
// that have rows as present, and returns their number.
func maskCasesGo(t *transposed, d *diagonal) (present int) {
	columns, start := t.columns, int32(0)
	for probe, end := range d.ends {
		var a, b, c, e uint64
		for _, bit := range d.bits[start:end] {
			column := &columns[bit]
			a, b, c, e = a^column[0], b^column[1], c^column[2], e^column[3]
		}
		t.results[probe], start = bitColumn{a, b, c, e}, end
	}
	for k, scaled := range d.cases {
		// The rows that differ from the pattern are gathered; a pattern of 0 stands for them.
		var a, b, c, e uint64
		results := t.results[scaled.firstProbe:][:scaled.probes]
		for j := range results {
			column, want := &results[j], -uint64(scaled.pattern>>(j&31)&1)
			a, b, c, e = a|(column[0]^want), b|(column[1]^want), c|(column[2]^want), e|(column[3]^want)
		}
		invert := -uint64(min(scaled.pattern, 1))
		t.masks[k] = bitColumn{a ^ invert, b ^ invert, c ^ invert, e ^ invert}
		if t.masks[k] != (bitColumn{}) {
			t.present[present] = uint32(k)
			present++
		}
	}
	return present
}

// scaleMaskedGo multiplies the coefficients that have a bit in mask.
func scaleMaskedGo(coeffs *[blockRows]float64, mask *bitColumn, factor float64) {
	for r := range program.String(mask[:]).Bits {
		coeffs[r%blockRows] *= factor
	}
}

// transposeGo transposes blockWords bit matrices of 64 by 64, side by side.
func transposeGo(m *[64]bitColumn) {
	for shift, mask := 32, uint64(1<<32-1); shift > 0; shift, mask = shift/2, mask^mask<<(shift/2) {
		for k := 0; k < 64; k = (k + shift + 1) &^ shift {
			for w := range blockWords {
				swap := (m[k][w]>>shift ^ m[k+shift][w]) & mask
				m[k][w] ^= swap << shift
				m[k+shift][w] ^= swap
			}
		}
	}
}

// findDampedGo lists the rows that anticommute with the probe in a slot as others, and
// those that anticommute only with the next as sources. It returns their numbers.
func findDampedGo(others, sources, labels []uint32, slot int) (o, s int) {
	for i, l := range labels {
		l >>= slot & 31
		others[o], sources[s] = uint32(i), uint32(i)
		o += int(l & 1)
		s += int(l >> 1 &^ l & 1)
	}
	return o, s
}
