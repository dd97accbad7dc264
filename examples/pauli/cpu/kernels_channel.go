package cpu

import (
	"math"
	"math/bits"
)

// This file holds the inner loops of channels in Go. They define what the assembly does.

// scaleGo multiplies each hit by the factor that its label selects, and keeps its old
// coefficient in own. It marks those that commute with the first probe. It lists as
// dropped those that end at or below the threshold, and returns their number.
func scaleGo(s *shard, st *step, factors []float64) (small int) {
	for k, i := range s.hits {
		coeff := &s.rows[int(i)*s.stride+coeffWord]
		s.own[k], s.marks[k] = math.Float64frombits(*coeff), ^s.labels[i]>>st.slot&1
		c := s.own[k] * factors[s.labels[i]&st.slots>>(st.slot&31)]
		*coeff = math.Float64bits(c)
		if math.Abs(c) <= s.limits.Threshold {
			s.dropped[small] = i
			small++
		}
	}
	return small
}

// screenGo replaces the marks of the sources, and forgoes the new terms of those
// that get none. A source above limit must make its term.
func screenGo(s *shard, st *step, limit float64) {
	x, f := &s.index, &st.fate
	for _, k := range s.sources {
		tag := uint32(s.row(s.hits[k])[tagWord])
		s.marks[k] = 0
		if x.mayHave(tag ^ uint32(st.change[tagWord])) {
			s.marks[k] |= mayReceive
		}
		if math.Abs(s.own[k]) > limit || f.hasRivals && (x.mayHave(tag^f.rivals[0]) || x.mayHave(tag^f.rivals[1])) {
			s.marks[k] |= mustMake
		}
		if s.marks[k] == 0 {
			s.forgo(st, k)
		}
	}
}

// maskCasesGo takes a block from its columns to the masks of the cases.
func maskCasesGo(t *transposed, d *diagonal) {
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
		*(*bitColumn)(t.masks[k*blockWords:]) = bitColumn{a ^ invert, b ^ invert, c ^ invert, e ^ invert}
	}
}

// scaleMaskedGo multiplies coeffs[r] by each factor whose mask has bit r, in order.
// The masks lie blockWords words apart.
func scaleMaskedGo(coeffs *[64]float64, masks []uint64, factors []float64) {
	for k, factor := range factors {
		for m := masks[k*blockWords]; m != 0; m &= m - 1 {
			coeffs[bits.TrailingZeros64(m)&63] *= factor
		}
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
