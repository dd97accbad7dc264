package cpu

import (
	"math"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/program"
)

// A diagonal is a run of whole gates that only scale terms: the noise of a layer of
// Clifford gates, say. It tests hundreds of strings, too many for labels. So rows are
// transposed a block at a time, and one word operation tests 64 of them.
//
// Factors are at most 1 in size, so a term that is above the threshold at the end was
// so throughout. The others go through the gates again, one by one. Coefficients and
// tallies are therefore exactly those of the single operations.
type diagonal struct {
	ops     []program.Op
	words   []int   // the words of a string that the probes read
	bits    []int32 // for each probe in turn: its columns among those of words
	ends    []int32 // by probe: where they end in bits
	cases   []diagonalCase
	factors []float64 // by case
}

// A diagonalCase is a set of rows that an operation scales alike: those whose
// results for its probes are pattern, or any but zero if pattern is 0.
type diagonalCase struct {
	op, firstProbe, probes, pattern int32
}

// widestCases is the most probes of a channel whose factors differ.
const widestCases = 4

func isUniform(c *program.Channel) bool {
	return !slices.ContainsFunc(c.Factors[1:], func(f float64) bool { return f != c.Factors[1] })
}

// diagonalLength returns how many of ops make a diagonal with more than few probes, or 0.
func diagonalLength(ops []program.Op, few int) (n int) {
	probes := 0
	for i := range ops {
		switch op := &ops[i]; {
		case op.Kind == program.Truncate && probes > few:
			n = i + 1
		case op.Kind == program.Truncate:
		case op.Kind == program.Scale && (len(op.Channel.Probes) <= widestCases || isUniform(op.Channel)):
			probes += len(op.Channel.Probes)
		default:
			return n
		}
	}
	return n
}

func (d *diagonal) reset(ops []program.Op) {
	*d = diagonal{ops, d.words[:0], d.bits[:0], d.ends[:0], d.cases[:0], d.factors[:0]}
	for i := range ops {
		c := ops[i].Channel
		if c == nil {
			continue
		}
		uniform := isUniform(c)
		for pattern, factor := range c.Factors {
			if uniform && pattern == 0 {
				factor = c.Factors[1]
			} else if uniform {
				break
			}
			if factor != 1 {
				d.cases = append(d.cases, diagonalCase{int32(i), int32(len(d.ends)), int32(len(c.Probes)), int32(pattern)})
				d.factors = append(d.factors, factor)
			}
		}
		for _, probe := range c.Probes {
			d.addProbe(probe)
		}
	}
}

func (d *diagonal) addProbe(probe program.String) {
	for bit := range probe.Bits {
		word := (bit/64 + len(probe)/2) % len(probe) // an X bit meets a Z bit, and the reverse
		place := slices.Index(d.words, word)
		if place < 0 {
			place, d.words = len(d.words), append(d.words, word)
		}
		d.bits = append(d.bits, int32(64*place+bit%64))
	}
	d.ends = append(d.ends, int32(len(d.bits)))
}

// A bitColumn holds one bit of each row of a block.
type bitColumn = [blockWords]uint64

const (
	blockWords = 4
	blockRows  = 64 * blockWords
)

// transposed is a block of rows on its way through a diagonal. The assembly reads its fields.
type transposed struct {
	columns []bitColumn // by bit of the words that are read
	results []bitColumn // by probe: the rows that anticommute with it
	masks   []uint64    // a bitColumn for each case
	present []uint64    // scratch: the cases that scale any of 32 rows
}

// fill takes a block of rows up to the masks of the cases.
func (t *transposed) fill(d *diagonal, rows []uint64, stride int) {
	t.columns, t.results = sized(t.columns, 64*len(d.words)), sized(t.results, len(d.ends))
	t.masks = sized(t.masks, blockWords*(len(d.cases)+1))
	t.present = sized(t.present, len(d.cases))
	for place, word := range d.words {
		m := (*[64]bitColumn)(t.columns[64*place:])
		for w, at := 0, uint(keyWord+word); w < blockWords; w++ {
			for r := 0; r < 64 && at < uint(len(rows)); r, at = r+1, at+uint(stride) {
				m[r][w] = rows[at]
			}
		}
		transpose(m)
	}
	maskCases(t, d)
}

func (s *shard) applyDiagonal(d *diagonal, growth []int64) {
	var coeffs [64]float64
	for first := 0; first < len(s.labels); first += 64 {
		rows := s.rows[first*s.stride:]
		if first%blockRows == 0 {
			s.transposed.fill(d, rows[:min(len(rows), blockRows*s.stride)], s.stride)
		}
		masks, n := s.transposed.masks[first%blockRows/64:], min(64, len(s.labels)-first)
		for r := range n {
			coeffs[r] = math.Float64frombits(rows[r*s.stride+coeffWord])
		}
		scaleMasked(&coeffs, masks, d.factors, s.transposed.present)
		for r, c := range coeffs[:n] {
			coeff := &rows[r*s.stride+coeffWord]
			old := *coeff
			*coeff = math.Float64bits(c) & uint64(int64(old|-old)>>63) // a hole stays +0
			if s.tape != nil && old != 0 {
				s.tape.addFactor(uint32(first+r), c/math.Float64frombits(old))
			}
			if old != 0 && math.Abs(c) <= s.limits.Threshold && !s.survives(c) {
				growth[s.firstFailure(d, masks, r, math.Float64frombits(old))]--
				s.drop(uint32(first + r))
			}
		}
	}
}

// firstFailure returns the operation that drops the term in bit r of the masks,
// and counts what is discarded there.
func (s *shard) firstFailure(d *diagonal, masks []uint64, r int, c float64) int {
	// It is the first truncation after the case that takes the term to the threshold.
	end := int32(len(d.ops) - 1)
	failed := false
	for k, factor := range d.factors {
		if masks[k*blockWords]>>(r&63)&1 == 0 {
			continue
		}
		if d.cases[k].op > end {
			break
		}
		c *= factor
		if !failed && !s.survives(c) {
			failed = true
			end = d.cases[k].op
			for d.ops[end].Kind != program.Truncate {
				end++
			}
		}
	}
	s.discarded.Add(math.Abs(c))
	return int(end)
}
