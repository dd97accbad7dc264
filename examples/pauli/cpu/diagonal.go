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
	ops   []program.Op
	words []int   // the words of a string that the probes read
	bits  []int32 // for each probe in turn: its columns among those of words
	ends  []int32 // by probe: where they end in bits
	cases []diagonalCase
}

// A diagonalCase is a set of rows that an operation scales alike: those whose
// results for its probes are pattern, or any but zero if pattern is 0.
type diagonalCase struct {
	op, firstProbe, probes, pattern int32

	factor float64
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
	*d = diagonal{ops, d.words[:0], d.bits[:0], d.ends[:0], d.cases[:0]}
	for i := range ops {
		c := ops[i].Channel
		if c == nil {
			continue
		}
		d.addFactors(i, c)
		for _, probe := range c.Probes {
			d.addProbe(probe)
		}
	}
}

func (d *diagonal) addFactors(op int, c *program.Channel) {
	add := func(pattern int, factor float64) {
		if factor != 1 {
			d.cases = append(d.cases, diagonalCase{int32(op), int32(len(d.ends)), int32(len(c.Probes)), int32(pattern), factor})
		}
	}
	if isUniform(c) {
		add(0, c.Factors[1])
		return
	}
	for pattern, factor := range c.Factors {
		add(pattern, factor)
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
	masks   []bitColumn // by case
	present []uint32    // the cases that have rows
	coeffs  []float64   // a whole block of them, as the cases change them
}

// fill takes a block of rows up to the masks of the cases.
func (t *transposed) fill(d *diagonal, rows []uint64, stride int) {
	t.columns, t.results = sized(t.columns, 64*len(d.words)), sized(t.results, len(d.ends))
	t.masks, t.present = sized(t.masks, len(d.cases)), sized(t.present, len(d.cases))
	for place, word := range d.words {
		m := (*[64]bitColumn)(t.columns[64*place:])
		gatherWords(m, rows[keyWord+word:], stride)
		transpose(m)
	}
	t.present = t.present[:maskCases(t, d)]
}

// gatherWords puts every stride-th word into m, in the order that transposing it takes.
func gatherWords(m *[64]bitColumn, words []uint64, stride int) {
	at := 0
	for w := range blockWords {
		for r := range m {
			if uint(at) >= uint(len(words)) {
				return
			}
			m[r][w] = words[at]
			at += stride
		}
	}
}

func (s *shard) applyDiagonal(d *diagonal, growth []int64) {
	t := &s.transposed
	for first := 0; first < len(s.coeffs); first += blockRows {
		coeffs := s.coeffs[first:min(first+blockRows, len(s.coeffs))]
		t.fill(d, s.rows[first*s.stride:][:len(coeffs)*s.stride], s.stride)
		t.coeffs = sized(t.coeffs, blockRows)
		scaled := (*[blockRows]float64)(t.coeffs)
		clear(scaled[copy(scaled[:], coeffs):])
		for _, k := range t.present {
			scaleMasked(scaled, &t.masks[k], d.cases[k].factor)
		}
		for r := 0; r < len(coeffs) && s.tape != nil; r++ {
			if coeffs[r] != 0 {
				s.tape.addFactor(uint32(first+r), scaled[r]/coeffs[r])
			}
		}
		for r, c := range scaled[:len(coeffs)] {
			if s.survives(c) {
				coeffs[r] = c
			} else if coeffs[r] != 0 {
				growth[s.firstFailure(d, r, coeffs[r])]--
				s.drop(uint32(first + r))
			}
		}
	}
}

// firstFailure returns the operation that drops row r of the block, and counts what is discarded there.
func (s *shard) firstFailure(d *diagonal, r int, c float64) int {
	// It is the first truncation after the case that takes the term to the threshold.
	t, end := &s.transposed, int32(len(d.ops)-1)
	failed := false
	for _, k := range t.present {
		if t.masks[k][r/64]>>(r%64)&1 == 0 {
			continue
		}
		if d.cases[k].op > end {
			break
		}
		c *= d.cases[k].factor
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
