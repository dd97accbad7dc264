package reduce

import (
	"math"
	"unsafe"
)

// located is struct{Value T; Index int64} with its padding spelt out, so that a
// result's every byte comes from an operand.
type located struct {
	value uint64
	index int64
}

// locKernel keeps the element whose value beats the other's, or else the one
// with the lower index.
func locKernel[T any](beats func(x, y T) bool) Kernel {
	return func(dst, a, b []byte) {
		d, x, y := operands[located](dst, a, b)
		for i := range d {
			p, q := *(*T)(unsafe.Pointer(&x[i].value)), *(*T)(unsafe.Pointer(&y[i].value))
			if beats(q, p) || y[i].index < x[i].index && !beats(p, q) {
				d[i] = y[i]
			} else {
				d[i] = x[i]
			}
		}
	}
}

// beatsMin reports whether min(x, y) is x and not y.
func beatsMin[T float](x, y T) bool {
	if x == y {
		return math.Signbit(float64(x)) && !math.Signbit(float64(y))
	}
	return x < y || x != x && y == y
}

// beatsMax reports whether max(x, y) is x and not y.
func beatsMax[T float](x, y T) bool { return beatsMin(-x, -y) }
