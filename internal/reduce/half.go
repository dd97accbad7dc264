package reduce

import (
	"math"

	"github.com/x448/float16"
)

// Float16 is an IEEE 754 binary16 number.
type Float16 uint16

// NewFloat16 rounds f to the nearest Float16, ties to even.
func NewFloat16(f float32) Float16 { return Float16(float16.Fromfloat32(f)) }

// Float32 returns h exactly.
func (h Float16) Float32() float32 { return float16.Float16(h).Float32() }

func (Float16) nearest(f float32) Float16 { return NewFloat16(f) }

// BFloat16 is the upper half of a float32: the same range, with 8 bits of
// precision.
type BFloat16 uint16

// NewBFloat16 rounds f to the nearest BFloat16, ties to even.
func NewBFloat16(f float32) BFloat16 {
	bits := math.Float32bits(f)
	if f != f {
		return BFloat16(bits>>16 | 0x40) // the quiet bit keeps it a NaN
	}
	return BFloat16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float32 returns h exactly.
func (h BFloat16) Float32() float32 { return math.Float32frombits(uint32(h) << 16) }

func (BFloat16) nearest(f float32) BFloat16 { return NewBFloat16(f) }

type half[H any] interface {
	~uint16
	Float32() float32
	nearest(float32) H
}

// halfKernel computes in float32, which has enough bits that rounding twice
// gives the correctly rounded result.
func halfKernel[H half[H]](op func(x, y float32) float32) Kernel {
	return func(dst, a, b []byte) {
		d, x, y := operands[H](dst, a, b)
		for i := range d {
			if r := op(x[i].Float32(), y[i].Float32()); r == r {
				d[i] = d[i].nearest(r)
			} else {
				d[i] = 0xffff
			}
		}
	}
}

func halfKernels[H half[H]]() [opCount]Kernel {
	return [opCount]Kernel{
		Sum:    halfKernel[H](func(x, y float32) float32 { return x + y }),
		Prod:   halfKernel[H](func(x, y float32) float32 { return x * y }),
		Min:    halfKernel[H](func(x, y float32) float32 { return min(x, y) }),
		Max:    halfKernel[H](func(x, y float32) float32 { return max(x, y) }),
		MinLoc: locKernel(func(x, y H) bool { return beatsMin(x.Float32(), y.Float32()) }),
		MaxLoc: locKernel(func(x, y H) bool { return beatsMax(x.Float32(), y.Float32()) }),
	}
}
