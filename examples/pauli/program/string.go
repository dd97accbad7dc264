package program

import (
	"math/bits"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// A String is a Hermitian Pauli string as bits: the first half of its words
// holds the X bits and the second half the Z bits. Qubit q is bit q%64 of word
// q/64 in each half, and Y has both bits set.
type String []uint64

// At returns the factor on a qubit.
func (s String) At(qubit int) operator.Pauli {
	w, b := qubit/64, qubit%64
	return operator.Pauli(s[w]>>b&1 | s[len(s)/2+w]>>b&1<<1)
}

// flip multiplies a factor into s and ignores the phase.
func (s String) flip(qubit int, p operator.Pauli) {
	w, b := qubit/64, qubit%64
	s[w] ^= uint64(p&1) << b
	s[len(s)/2+w] ^= uint64(p>>1) << b
}

// Weight counts the factors other than the identity.
func (s String) Weight() int {
	half, n := len(s)/2, 0
	for w := range half {
		n += bits.OnesCount64(s[w] | s[half+w])
	}
	return n
}

// Ys counts the Y factors.
func (s String) Ys() int { return s.Crossings(s) }

// Crossings counts the qubits on which s has a Z bit and t an X bit.
func (s String) Crossings(t String) int {
	half, n := len(s)/2, 0
	for w := range half {
		n += bits.OnesCount64(s[half+w] & t[w])
	}
	return n
}

// Anticommutes reports whether st = -ts.
func (s String) Anticommutes(t String) bool {
	return (s.Crossings(t)+t.Crossings(s))&1 != 0
}

// Xor multiplies t into s and ignores the phase.
func (s String) Xor(t String) {
	for w, v := range t {
		s[w] ^= v
	}
}

func (s String) hash() (h uint64) {
	for _, v := range s {
		high, low := bits.Mul64(h^v^0xa0761d6478bd642f, 0x9e3779b97f4a7c15)
		h = high ^ low
	}
	return h
}

// Bits yields the positions of the set bits, counted through all the words.
func (s String) Bits(yield func(int) bool) {
	for w, v := range s {
		for ; v != 0; v &= v - 1 {
			if !yield(64*w + bits.TrailingZeros64(v)) {
				return
			}
		}
	}
}

// Terms is a list of distinct Pauli strings with real coefficients.
type Terms struct {
	Words  int      // words in each half of a String
	Keys   []uint64 // the strings, one after another
	Coeffs []float64
}

// Len returns the number of terms.
func (t Terms) Len() int { return len(t.Coeffs) }

// Key returns the string of term i, without a copy.
func (t Terms) Key(i int) String { return t.Keys[2*t.Words*i : 2*t.Words*(i+1)] }

// Slice returns terms from up to but excluding to, without a copy.
func (t Terms) Slice(from, to int) Terms {
	return Terms{t.Words, t.Keys[2*t.Words*from : 2*t.Words*to], t.Coeffs[from:to]}
}

// Append adds a copy of one term.
func (t *Terms) Append(key String, coeff float64) {
	t.Keys = append(t.Keys, key...)
	t.Coeffs = append(t.Coeffs, coeff)
}

// A termSet is a list of terms that merges equal strings and can look them up.
type termSet struct {
	Terms
	index map[uint64]int // by hash, or by the next free number after it
}

func newTermSet(words int) *termSet { return &termSet{Terms{Words: words}, make(map[uint64]int)} }

// find returns the index of a string, or -1 and the key that it would get.
func (t *termSet) find(s String) (i int, key uint64) {
	for key = s.hash(); ; key++ {
		i, ok := t.index[key]
		if !ok {
			return -1, key
		}
		if slices.Equal(t.Key(i), s) {
			return i, key
		}
	}
}

func (t *termSet) add(s String, coeff float64) {
	i, key := t.find(s)
	if i >= 0 {
		t.Coeffs[i] += coeff
		return
	}
	t.index[key] = t.Len()
	t.Append(s, coeff)
}

func (t *termSet) coeff(s String) float64 {
	if i, _ := t.find(s); i >= 0 {
		return t.Coeffs[i]
	}
	return 0
}
