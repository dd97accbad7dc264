package typemap

import "math/bits"

// signature is a polynomial hash of a sequence, modulo a prime, and the radix raised to its length.
type signature struct{ hash, power uint64 }

const (
	modulus = 1<<61 - 1
	radix   = 0x1b873593cc9e2d51
)

var noElements = signature{power: 1}

// mulAdd is a*b+c modulo the modulus, for operands below it.
func mulAdd(a, b, c uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return (high<<3 | low>>61 + low&modulus + c) % modulus
}

// then is the signature of one sequence followed by another.
func (s signature) then(next signature) signature {
	return signature{mulAdd(s.hash, next.power, next.hash), mulAdd(s.power, next.power, 0)}
}

func (s signature) times(count int) signature {
	all := noElements
	for ; count > 0; count >>= 1 {
		if count&1 != 0 {
			all = all.then(s)
		}
		if count > 1 {
			s = s.then(s)
		}
	}
	return all
}

// Signature is a hash of the sequence of basic types in count elements. It is equal whenever
// MPI's type signatures are, and zero for no data.
//
// It also takes as equal what programs mix without harm: integers of one size, floating-point
// numbers of one format, and a complex number and two real ones.
func (t *Type) Signature(count int) uint64 { return t.signature().times(count).hash }

func (t *Type) signature() signature {
	s := t.scalar.signature() // empty for any but a scalar
	for _, p := range t.parts {
		s = s.then(p.of.signature().times(p.count))
	}
	return s
}

func (s scalar) signature() signature {
	class := s.class
	if class.integral() {
		class = signed
	}
	return signature{uint64(class)<<8 | uint64(s.width), radix}.times(s.numbers)
}
