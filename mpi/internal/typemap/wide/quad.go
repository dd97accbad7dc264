package wide

// Quad is an IEEE 754 binary128 number. Arithmetic gives the NaN with every bit set.
type Quad Bits

const (
	signBit      = 1 << 63
	fractionBits = 112
	bias         = 16383
	maxExponent  = 0x7fff
	// spareBits lie below the significand of an unpacked number, whose leading bit is the highest.
	spareBits = 127 - fractionBits
)

var (
	infinity = Bits{High: maxExponent << (fractionBits - 64)}
	quadNaN  = Quad{^uint64(0), ^uint64(0)}
)

func (x Quad) magnitude() Bits { return Bits{x.Low, x.High &^ signBit} }
func (x Quad) sign() uint64    { return x.High & signBit }

func withSign(magnitude Bits, sign uint64) Quad { return Quad{magnitude.Low, magnitude.High | sign} }

// IsNaN reports whether x is not a number.
func (x Quad) IsNaN() bool { return infinity.less(x.magnitude()) }

// IsZero reports whether x is zero of either sign.
func (x Quad) IsZero() bool { return x.magnitude() == Bits{} }

// Neg is -x.
func (x Quad) Neg() Quad { return Quad{x.Low, x.High ^ signBit} }

// Less is x < y.
func (x Quad) Less(y Quad) bool {
	switch {
	case x.IsNaN() || y.IsNaN() || x.IsZero() && y.IsZero():
		return false
	case x.sign() != y.sign():
		return x.sign() != 0
	case x.sign() != 0:
		return y.magnitude().less(x.magnitude())
	}
	return x.magnitude().less(y.magnitude())
}

// unpack returns a finite magnitude as significand * 2^(exponent-bias-127), with the highest
// bit of the significand set unless it is zero.
func (x Quad) unpack() (significand Bits, exponent int) {
	significand, exponent = Bits(x).left(spareBits), int(x.magnitude().High>>(fractionBits-64))
	significand.High &^= signBit
	if exponent > 0 {
		significand.High |= signBit
		return significand, exponent
	}
	zeros := significand.leadingZeros()
	return significand.left(zeros), 1 - zeros
}

// pack rounds significand * 2^(exponent-bias-127).
func pack(sign uint64, significand Bits, exponent int) Quad {
	zeros := significand.leadingZeros()
	significand, exponent = significand.left(zeros), exponent-zeros
	switch {
	case zeros == 128:
		return Quad{High: sign}
	case exponent >= maxExponent:
		return withSign(infinity, sign)
	case exponent < 1:
		significand, exponent = significand.rightSticky(1-exponent), 1
	}
	// The leading bit adds one to the exponent, and a carry out of the rounding another.
	return withSign(significand.rightRounded(spareBits).add(Bits{Low: uint64(exponent - 1)}.left(fractionBits)), sign)
}

// Add is x + y.
func (x Quad) Add(y Quad) Quad {
	if x.magnitude().less(y.magnitude()) {
		x, y = y, x
	}
	switch {
	case x.IsNaN() || x.magnitude() == infinity && y == x.Neg():
		return quadNaN
	case y == x.Neg():
		return Quad{}
	case x.magnitude() == infinity || y.IsZero():
		return x
	}
	larger, exponent := x.unpack()
	smaller, smallerExponent := y.unpack()
	// One bit of room at the top takes the carry.
	larger, smaller = larger.right(1), smaller.rightSticky(1+exponent-smallerExponent)
	if x.sign() == y.sign() {
		return pack(x.sign(), larger.add(smaller), exponent+1)
	}
	return pack(x.sign(), larger.sub(smaller), exponent+1)
}

// Mul is x * y.
func (x Quad) Mul(y Quad) Quad {
	if x.magnitude().less(y.magnitude()) {
		x, y = y, x
	}
	sign := x.sign() ^ y.sign()
	switch {
	case x.IsNaN() || x.magnitude() == infinity && y.IsZero():
		return quadNaN
	case x.magnitude() == infinity:
		return withSign(infinity, sign)
	}
	p, pExponent := x.unpack()
	q, qExponent := y.unpack()
	return pack(sign, p.mul(q), pExponent+qExponent-bias+1)
}
