package wide

import (
	"math/big"
	"math/rand/v2"
	"runtime"
	"testing"
)

// exact is x as a number of unlimited range.
func exact(x Quad) *big.Float {
	exponent := int(x.High >> 48 & maxExponent)
	significand := new(big.Int).SetUint64(x.High & (1<<48 - 1))
	significand.Lsh(significand, 64).Or(significand, new(big.Int).SetUint64(x.Low))
	if exponent > 0 {
		significand.SetBit(significand, fractionBits, 1)
	}
	f := new(big.Float).SetInt(significand)
	f.SetMantExp(f, max(exponent, 1)-bias-fractionBits)
	if exponent == maxExponent {
		f.SetInf(false)
	}
	if x.sign() != 0 {
		f.Neg(f)
	}
	return f
}

// rounded is f in a format of some precision that has a Quad's exponent.
func rounded(f *big.Float, precision uint) *big.Float {
	magnitude, smallestNormal := new(big.Float).Abs(f), exact(Quad{High: 1 << 48})
	r := new(big.Float).SetPrec(precision).Set(magnitude)
	if magnitude.Cmp(smallestNormal) < 0 {
		r.Sub(r.Add(magnitude, smallestNormal), smallestNormal)
	}
	if r.MantExp(nil) > bias+1 {
		r.SetInf(false)
	}
	if f.Signbit() {
		r.Neg(r)
	}
	return r
}

// random favours the ends of the range, close exponents and long runs of like bits, which make ties.
func random(r *rand.Rand) Quad {
	word := func() uint64 {
		return []uint64{0, ^uint64(0), 1 << r.IntN(64), ^uint64(0) << r.IntN(64), r.Uint64()}[r.IntN(5)]
	}
	exponent := []int{0, r.IntN(3), r.IntN(120), bias - r.IntN(120), bias + r.IntN(3), maxExponent - 1 - r.IntN(3)}[r.IntN(6)]
	return Quad{word(), r.Uint64()&signBit | uint64(exponent)<<48 | word()>>16}
}

func TestArithmeticRoundsCorrectly(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	check := func(what string, x, y, got Quad, want *big.Float, precision uint) {
		if want = rounded(want, precision); got.IsNaN() || exact(got).Cmp(want) != 0 || exact(got).Signbit() != want.Signbit() {
			t.Fatalf("%s of %x and %x is %x, want %s", what, x, y, got, want.Text('p', 0))
		}
	}
	result := func() *big.Float { return new(big.Float).SetPrec(1 << 16) }
	for range 10000 {
		x, y := random(r), random(r)
		check("the sum", x, y, x.Add(y), result().Add(exact(x), exact(y)), 113)
		check("the product", x, y, x.Mul(y), result().Mul(exact(x), exact(y)), 113)
		check("the extended form", x, x, x.Extended().Quad(), exact(x), 64)
		if x.Less(y) != (exact(x).Cmp(exact(y)) < 0) {
			t.Fatalf("%x < %x is %v", x, y, x.Less(y))
		}
		p, q := x.Extended(), y.Extended()
		if x, y = p.Quad(), q.Quad(); runtime.GOARCH == "amd64" && !exact(x).IsInf() && !exact(y).IsInf() {
			check("the extended sum", x, y, p.Add(q).Quad(), result().Add(exact(x), exact(y)), 64)
			check("the extended product", x, y, p.Mul(q).Quad(), result().Mul(exact(x), exact(y)), 64)
		}
	}
}

func TestInfinitiesAndNaNs(t *testing.T) {
	inf, one := Quad(infinity), Quad{High: bias << 48}
	for i, x := range []Quad{inf.Add(inf.Neg()), inf.Mul(Quad{}), one.Add(quadNaN), Quad{}.Mul(quadNaN), quadNaN.Extended().Quad()} {
		if !x.IsNaN() || x.Less(one) || one.Less(x) {
			t.Errorf("result %d is %x, want a NaN", i, x)
		}
	}
	for i, x := range []Quad{inf.Add(inf), one.Neg().Add(inf), one.Neg().Mul(inf.Neg()), inf.Extended().Quad()} {
		if x != inf {
			t.Errorf("result %d is %x, want infinity", i, x)
		}
	}
}
