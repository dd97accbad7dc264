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
		var v uint64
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

// linkGo puts the hits into the table, under the product of their hash and their partner's.
func linkGo(s *shard, st *step) {
	for k, i := range s.hits {
		slot := &s.table[s.hashes[i]*(s.hashes[i]^st.hash)>>(s.shift&31)]
		s.chain[k], *slot = ^(*slot - s.epoch), s.epoch+uint32(k)
	}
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
	return math.Float64frombits(math.Float64bits(c) ^ uint64(st.sign(row[tagWord]))<<32)
}

// pairGo follows the suspects' chains and sets incoming for the partners it finds.
func pairGo(s *shard, st *step) {
	for _, k := range s.suspects {
		a := s.row(s.hits[k])
		for j := ^s.chain[k]; j&linked == 0; j = ^s.chain[j] {
			if partners(a, s.row(s.hits[j]), st.change) {
				s.incoming[j], s.incoming[k] = product(a, st, s.coeffs[s.hits[k]]), -product(a, st, s.coeffs[s.hits[j]])
				s.mates[k] = j
				break
			}
		}
	}
}

// mixGo moves the hits' coefficients to own and writes their new ones. It lists parents
// and dropped rows, and returns the lengths of those two lists.
func mixGo(s *shard, st *step, cut float64) (parents, dropped int) {
	for k, i := range s.hits {
		s.own[k] = s.coeffs[i]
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
		s.coeffs[i] = c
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
	s.coeffs[child], s.hashes[child], s.labels[child] = coeff, s.hashes[parent]^st.hash, s.labels[parent]^st.flips
}

// count is 1 if its condition holds and 0 if not. It takes no branch.
func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// magnitude orders numbers as their sizes do, and is cheaper to compare.
func magnitude(x float64) uint64 { return math.Float64bits(x) << 1 }

// findSmall lists the coefficients that are at or below a threshold but not zero, and returns their number.
func findSmall(rows []uint32, coeffs []float64, threshold float64) (n int) {
	limit := magnitude(threshold)
	for i, c := range coeffs {
		rows[n] = uint32(i)
		n += count(magnitude(c)-1 < limit)
	}
	return n
}

// siftGo zeroes the touched rows that are at or below the threshold, lists them
// as dropped, and returns their number.
func siftGo(s *shard, threshold float64) (dropped int) {
	for _, i := range s.touched {
		if abs := math.Abs(s.coeffs[i]); abs != 0 && abs <= threshold && (abs >= s.ghostBelow || abs <= s.ghostThreshold) {
			s.discarded.Add(abs)
			s.coeffs[i], s.dropped[dropped] = 0, i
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

// admitGo copies rows into the shard, from row first on.
func admitGo(s *shard, first int, rows []uint64) {
	copy(s.rows[first*s.stride:], rows)
	for i, at := first, 0; at < len(rows); i, at = i+1, at+s.stride {
		s.coeffs[i], s.hashes[i] = math.Float64frombits(rows[at+coeffWord]), hashOf(rows[at+tagWord])
	}
}

// emitGo fills rows with the shard's terms from row next on, and returns where it stopped.
func emitGo(s *shard, next int, rows []uint64) int {
	for ; len(rows) > 0; next++ {
		if c := s.coeffs[next]; c != 0 {
			copy(rows, s.row(uint32(next)))
			rows[coeffWord], rows = math.Float64bits(c), rows[s.stride:]
		}
	}
	return next
}

// packGo removes the rows whose coefficient is +0, and returns the number of rows left.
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

// turnGo does as heavyGo for the hits, and then replaces each by its product with
// the axis of a quarter turn.
func turnGo(s *shard, st *step, limit int) int {
	n := heavyGo(s, s.hits, limit)
	for _, i := range s.hits {
		s.descend(i, i, st, product(s.row(i), st, st.sin*s.coeffs[i]))
	}
	return n
}

// heavyGo lists as dropped the given rows whose weight is above limit, and returns
// their number. The rows may be that list itself.
func heavyGo(s *shard, rows []uint32, limit int) (n int) {
	for _, i := range rows {
		if program.String(s.row(i)[keyWord:]).Weight() > limit {
			s.dropped[n] = i
			n++
		}
	}
	return n
}
