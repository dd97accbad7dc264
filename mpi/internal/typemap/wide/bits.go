// Package wide has the floating-point numbers of 16 bytes, which Go lacks: IEEE 754 binary128,
// and the extended format of the x87. Results round to nearest, ties to even.
package wide

import (
	"encoding/binary"
	"math/bits"
)

// Bits is 16 bytes, as a little-endian processor stores them.
type Bits struct{ Low, High uint64 }

// Load reads the first 16 bytes of b.
func Load(b []byte) Bits {
	return Bits{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:])}
}

// Store writes the first 16 bytes of b.
func (x Bits) Store(b []byte) {
	binary.LittleEndian.PutUint64(b, x.Low)
	binary.LittleEndian.PutUint64(b[8:], x.High)
}

func (x Bits) less(y Bits) bool { return x.High < y.High || x.High == y.High && x.Low < y.Low }

func (x Bits) add(y Bits) Bits {
	low, carry := bits.Add64(x.Low, y.Low, 0)
	return Bits{low, x.High + y.High + carry}
}

func (x Bits) sub(y Bits) Bits {
	low, borrow := bits.Sub64(x.Low, y.Low, 0)
	return Bits{low, x.High - y.High - borrow}
}

// mul returns the upper half of the product, with its lowest bit set if the lower half is not zero.
func (x Bits) mul(y Bits) Bits {
	product := func(a, b uint64) Bits {
		high, low := bits.Mul64(a, b)
		return Bits{low, high}
	}
	lowest, p, q := product(x.Low, y.Low), product(x.Low, y.High), product(x.High, y.Low)
	middle := Bits{Low: lowest.High}.add(Bits{Low: p.Low}).add(Bits{Low: q.Low})
	upper := product(x.High, y.High).add(Bits{Low: p.High}).add(Bits{Low: q.High}).add(Bits{Low: middle.High})
	if lowest.Low|middle.Low != 0 {
		upper.Low |= 1
	}
	return upper
}

func (x Bits) leadingZeros() int {
	if x.High == 0 {
		return 64 + bits.LeadingZeros64(x.Low)
	}
	return bits.LeadingZeros64(x.High)
}

func (x Bits) left(n int) Bits {
	if n >= 64 {
		return Bits{0, x.Low << (n - 64)}
	}
	return Bits{x.Low << n, x.High<<n | x.Low>>(64-n)}
}

func (x Bits) right(n int) Bits {
	if n >= 64 {
		return Bits{x.High >> (n - 64), 0}
	}
	return Bits{x.Low>>n | x.High<<(64-n), x.High >> n}
}

// rightSticky shifts, and sets the lowest bit if any set bit is lost.
func (x Bits) rightSticky(n int) Bits {
	shifted := x.right(n)
	if shifted.left(n) != x {
		shifted.Low |= 1
	}
	return shifted
}

// rightRounded divides by a power of two below 2^128, to nearest, ties to even.
func (x Bits) rightRounded(n int) Bits {
	one := Bits{Low: 1}
	kept := x.right(n)
	lost, half := x.sub(kept.left(n)), one.left(n-1)
	if half.less(lost) || lost == half && kept.Low&1 != 0 {
		return kept.add(one)
	}
	return kept
}
