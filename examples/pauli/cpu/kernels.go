package cpu

import (
	"math"

	"github.com/rankwire/rankwire/examples/pauli/program"
)

// This file holds the inner loops in Go. They define what the assembly does.

// labelGo labels rows, holes too, and returns the OR of the labels.
func labelGo(labels []uint32, rows []uint64, stride int, m *labeler) (all uint32) {
	for i := range labels {
		row := rows[i*stride:][:stride]
		v := m.odd & -(row[tagWord] & 1)
		for k, offset := range m.offsets {
			piece := uint32(row[offset/8] >> (offset % 8 * 8))
			t := (*[1024]uint64)(m.tables[1024*k:])
			v ^= t[piece&255] ^ t[256+piece>>8&255] ^ t[512+piece>>16&255] ^ t[768+piece>>24]
		}
		row[tagWord] = row[tagWord]&(1<<32-1) | v&^(1<<32-1)
		labels[i] = uint32(v)
		all |= uint32(v)
	}
	return all
}

// findGo lists the rows whose label has a bit of mask, and returns their number.
func findGo(hits, labels []uint32, mask uint32) (n int) {
	for i, l := range labels {
		hits[n] = uint32(i)
		n += int((uint64(l&mask) + (1<<32 - 1)) >> 32)
	}
	return n
}

// linkGo puts the hits into the table, under a hash that partners share.
func linkGo(s *shard, st *step) {
	change := uint32(st.change[tagWord])
	for k, i := range s.hits {
		at := int(i) * s.stride
		hash := uint32(s.rows[at+tagWord])
		s.offsets[k], s.own[k] = uint64(8*at), math.Float64frombits(s.rows[at+coeffWord])
		s.insert(k, min(hash, hash^change))
	}
}

func (s *shard) insert(position int, hash uint32) {
	slot := &s.table[hash>>1&s.mask]
	s.chain[position], *slot = ^(*slot - s.epoch), s.epoch+uint32(position)
}

// partners reports whether row a's string is row b's times the axis.
func partners(a, b, change []uint64) bool {
	var differ uint64
	for w := keyWord; w < len(change); w++ {
		differ |= a[w] ^ b[w] ^ change[w]
	}
	return differ == 0
}

// product returns c with the sign of the row's product with the step's axis.
func product(row []uint64, st *step, c float64) float64 {
	return math.Float64frombits(math.Float64bits(c) ^ row[tagWord]>>(32+st.slot&31)<<63)
}

// pairGo follows the suspects' chains and sets incoming for the partners it finds.
func pairGo(s *shard, st *step) {
	for _, k := range s.suspects {
		a := s.row(s.hits[k])
		for j := ^s.chain[k]; j&linked == 0; j = ^s.chain[j] {
			if partners(a, s.row(s.hits[j]), st.change) {
				s.incoming[j], s.incoming[k] = product(a, st, s.own[k]), -product(a, st, s.own[j])
				s.mates[k] = j
				break
			}
		}
	}
}

// mixGo writes the hits' new coefficients, lists parents and dropped rows, and
// returns the lengths of those two lists.
func mixGo(s *shard, st *step, cut float64) (parents, dropped int) {
	for k, i := range s.hits {
		threshold := cut
		if math.Abs(s.own[k]) < s.ghostBelow && math.Abs(s.incoming[k]) < s.ghostBelow {
			threshold = min(cut, s.ghostThreshold)
		}
		kept := float64(st.Cos * s.own[k])
		c := kept + float64(st.sin*s.incoming[k])
		if math.Abs(c) <= max(threshold, s.limits.Residue(kept)) {
			s.discarded.Add(math.Abs(c))
			c, s.dropped[dropped] = 0, i
			dropped++
		}
		s.rows[int(i)*s.stride+coeffWord] = math.Float64bits(c)
		if s.incoming[k] != 0 {
			s.incoming[k] = 0
		} else if child := math.Abs(st.sin * s.own[k]); child > threshold {
			s.parents[parents] = uint32(k)
			parents++
		} else {
			s.discarded.Add(child)
		}
	}
	return parents, dropped
}

// spawnGo writes the parents' new terms to the given rows.
func spawnGo(s *shard, st *step, born []uint32) {
	for n, k := range s.parents {
		s.descend(born[n], s.hits[k], st, product(s.row(s.hits[k]), st, st.sin*s.own[k]))
	}
}

// descend makes row child the product of row parent and the step's axis.
func (s *shard) descend(child, parent uint32, st *step, coeff float64) {
	to, from := s.row(child), s.row(parent)
	for w, change := range st.change {
		to[w] = from[w] ^ change
	}
	to[coeffWord], s.labels[child] = math.Float64bits(coeff), s.labels[parent]^st.flips
}

// siftGo zeroes the touched rows that are at or below the threshold, lists them
// as dropped, and returns their number.
func siftGo(s *shard, threshold float64) (dropped int) {
	for _, i := range s.touched {
		coeff := &s.rows[int(i)*s.stride+coeffWord]
		if abs := math.Abs(math.Float64frombits(*coeff)); abs != 0 && abs <= threshold && (abs >= s.ghostBelow || abs <= s.ghostThreshold) {
			s.discarded.Add(abs)
			*coeff, s.dropped[dropped] = 0, i
			dropped++
		}
	}
	return dropped
}

// uniteGo sets in the string of union, which is a row, every bit that one of rows has.
// The words before the string may be spoilt.
func uniteGo(union, rows []uint64) {
	for ; len(rows) > 0; rows = rows[len(union):] {
		for w := keyWord; w < len(union); w++ {
			union[w] |= rows[w]
		}
	}
}

// packGo closes the holes among rows and returns the number of rows left.
func packGo(rows []uint64, stride int) int {
	end := 0
	for at := 0; at < len(rows); at += stride {
		if rows[at+coeffWord] != 0 {
			end += copy(rows[end:], rows[at:at+stride])
		}
	}
	return end / stride
}

// dealGo appends labelled rows to their piles. It stops before a row whose pile
// has a full page, and returns the number of words that it has dealt.
func dealGo(d *dealer, rows []uint64) (done int) {
	for ; done < len(rows); done += d.stride {
		p := d.pile(rows[done+tagWord])
		if p.used == len(p.page) {
			break
		}
		p.used += copy(p.page[p.used:], rows[done:done+d.stride])
	}
	return done
}

// turnGo replaces each hit by its product with the axis of a quarter turn.
func turnGo(s *shard, st *step) {
	for _, i := range s.hits {
		row := s.row(i)
		s.descend(i, i, st, product(row, st, st.sin*math.Float64frombits(row[coeffWord])))
	}
}

// heavyGo lists as dropped the given rows that are above the weight limit, and
// returns their number.
func heavyGo(s *shard, rows []uint32) (n int) {
	for _, i := range rows {
		if program.String(s.row(i)[keyWord:]).Weight() > s.limits.MaxWeight {
			s.dropped[n] = i
			n++
		}
	}
	return n
}
