package wide

// Extended is an 80-bit number of the x87, and six bytes of padding that mean nothing. It has
// the exponent of a Quad, and a significand of 64 bits that spells out its leading one.
type Extended Bits

const (
	extendedSign = 1 << 15
	leadingOne   = 1 << 63
	// extraBits is how many more bits of fraction a Quad has.
	extraBits = fractionBits - 63
)

// Quad is x exactly.
func (x Extended) Quad() Quad {
	signAndExponent := Bits{Low: x.High & 0xffff}.left(fractionBits)
	return Quad(Bits{Low: x.Low &^ leadingOne}.left(extraBits).add(signAndExponent))
}

// Extended is x rounded.
func (x Quad) Extended() Extended {
	sign := x.sign() >> 48
	if x.IsNaN() {
		return Extended{^uint64(0), sign | maxExponent}
	}
	rounded := x.magnitude().rightRounded(extraBits)
	exponent := rounded.right(63).Low
	significand := rounded.Low &^ leadingOne
	if exponent > 0 {
		significand |= leadingOne
	}
	return Extended{significand, sign | exponent}
}

// IsNaN reports whether x is not a number.
func (x Extended) IsNaN() bool { return x.Quad().IsNaN() }

// Neg is -x.
func (x Extended) Neg() Extended { return Extended{x.Low, x.High ^ extendedSign} }

// Less is x < y.
func (x Extended) Less(y Extended) bool { return x.Quad().Less(y.Quad()) }

// Add is x + y.
func (x Extended) Add(y Extended) Extended { return addExtended(x, y) }

// Mul is x * y.
func (x Extended) Mul(y Extended) Extended { return mulExtended(x, y) }
