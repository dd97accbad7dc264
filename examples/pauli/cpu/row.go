package cpu

import (
	"math"
	"math/rand/v2"

	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/stage"
)

// A term is stored as a row of words: coefficient, tag, then the string's bits.
//
// The row stands for r·i^y·X^x·Z^z, where r is the stored coefficient and y is
// the parity of its Y factors. That is the Hermitian string up to a sign, and in
// this form the sign of a product with a fixed axis is linear in the row's bits.
//
// Everything in the tag is linear too, so that a new term's tag is its parent's
// XOR a constant. Bit 0 is y, and bits 1 to 31 are a hash that finds partners.
// The upper half holds the latest label (see labeler).
const (
	coeffWord = 0
	tagWord   = 1
	keyWord   = 2
)

// hashOf returns the hash in a tag. Unlike y, it is linear in the string alone.
func hashOf(tag uint64) uint32 { return uint32(tag) >> 1 }

// A layout converts between terms and rows.
type layout struct {
	words   int // in each half of a string
	stride  int // in a row
	columns []uint32
}

func newLayout(words int) layout {
	l := layout{words: words, stride: keyWord + 2*words, columns: make([]uint32, 128*words)}
	source := rand.NewPCG(3, 4)
	for i := range l.columns {
		l.columns[i] = uint32(source.Uint64()) &^ 1
	}
	return l
}

// tag returns the lower half of a string's tag.
func (l *layout) tag(s program.String) uint64 {
	return uint64(stage.Hash(l.columns, s)) | uint64(s.Ys()&1)
}

// storedSign converts between Hermitian and stored coefficients, either way.
func storedSign(s program.String) float64 { return float64(1 - s.Ys()&2) }

func (l *layout) encode(row []uint64, s program.String, coeff float64) {
	row[coeffWord], row[tagWord] = math.Float64bits(coeff*storedSign(s)), l.tag(s)
	copy(row[keyWord:], s)
}

func (l *layout) decode(dst *program.Terms, row []uint64) {
	s := program.String(row[keyWord:l.stride])
	dst.Append(s, math.Float64frombits(row[coeffWord])*storedSign(s))
}
