package typemap

import (
	"math/bits"
	"unsafe"

	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/mpi/internal/typemap/wide"
)

// at is the T at an offset of some bytes, which need not be aligned.
func at[T any](b []byte, offset int) *T {
	return (*T)(unsafe.Pointer(unsafe.SliceData(b[offset:][:unsafe.Sizeof(*new(T))])))
}

func elementwise[T any](op func(x, y T) T) reduce.Kernel {
	return func(dst, a, b []byte) {
		for i := 0; i < len(dst); i += int(unsafe.Sizeof(*new(T))) {
			*at[T](dst, i) = op(*at[T](a, i), *at[T](b, i))
		}
	}
}

// choosing keeps the operand that beats the other.
func choosing[T any](beats func(x, y T) bool) reduce.Kernel {
	return elementwise(func(x, y T) T {
		if beats(y, x) {
			return y
		}
		return x
	})
}

// int128 is an INTEGER(16) or a LOGICAL(16).
type int128 struct {
	low  uint64
	high int64
}

func (x int128) less(y int128) bool { return x.high < y.high || x.high == y.high && x.low < y.low }

func int128Kernel(op reduce.Op) reduce.Kernel {
	switch op {
	case reduce.Sum:
		return elementwise(func(x, y int128) int128 {
			low, carry := bits.Add64(x.low, y.low, 0)
			return int128{low, x.high + y.high + int64(carry)}
		})
	case reduce.Prod:
		return elementwise(func(x, y int128) int128 {
			high, low := bits.Mul64(x.low, y.low)
			return int128{low, int64(high) + x.high*int64(y.low) + int64(x.low)*y.high}
		})
	case reduce.Min:
		return choosing(int128.less)
	case reduce.Max:
		return choosing(func(x, y int128) bool { return y.less(x) })
	case reduce.And, reduce.Or, reduce.Xor:
		return reduce.Lookup(reduce.Uint64, op)
	}
	return logicalKernel(op, int128{low: 1}, func(x int128) bool { return x != int128{} })
}

// logicalKernel gives one for true, and zero for false.
func logicalKernel[T any](op reduce.Op, one T, isTrue func(T) bool) reduce.Kernel {
	var holds func(p, q bool) bool
	switch op {
	case reduce.LogicalAnd:
		holds = func(p, q bool) bool { return p && q }
	case reduce.LogicalOr:
		holds = func(p, q bool) bool { return p || q }
	case reduce.LogicalXor:
		holds = func(p, q bool) bool { return p != q }
	default:
		return nil
	}
	return elementwise(func(x, y T) (zero T) {
		if holds(isTrue(x), isTrue(y)) {
			return one
		}
		return zero
	})
}

// wideFloat is a floating-point number of 16 bytes.
type wideFloat[T any] interface {
	Add(T) T
	Mul(T) T
	Neg() T
	Less(T) bool
	IsNaN() bool
}

// wideBelow and wideAbove let a NaN win, as package reduce does.
func wideBelow[T wideFloat[T]](x, y T) bool { return x.Less(y) || x.IsNaN() && !y.IsNaN() }
func wideAbove[T wideFloat[T]](x, y T) bool { return y.Less(x) || x.IsNaN() && !y.IsNaN() }

func wideKernel[T wideFloat[T]](op reduce.Op, numbers int) reduce.Kernel {
	switch {
	case op == reduce.Sum:
		return elementwise(T.Add)
	case op == reduce.Prod && numbers == 2:
		return elementwise(func(x, y [2]T) [2]T {
			return [2]T{x[0].Mul(y[0]).Add(x[1].Mul(y[1]).Neg()), x[0].Mul(y[1]).Add(x[1].Mul(y[0]))}
		})
	case op == reduce.Prod:
		return elementwise(T.Mul)
	case op == reduce.Min && numbers == 1:
		return choosing(wideBelow[T])
	case op == reduce.Max && numbers == 1:
		return choosing(wideAbove[T])
	}
	return nil
}

func halfComplexKernel(op reduce.Op) reduce.Kernel {
	switch op {
	case reduce.Sum:
		return reduce.Lookup(reduce.Float16Type, op)
	case reduce.Prod:
		return elementwise(func(x, y [2]reduce.Float16) [2]reduce.Float16 {
			z := complex(x[0].Float32(), x[1].Float32()) * complex(y[0].Float32(), y[1].Float32())
			return [2]reduce.Float16{reduce.NewFloat16(real(z)), reduce.NewFloat16(imag(z))}
		})
	}
	return nil
}

type number interface {
	int16 | int32 | int64 | float32 | float64
}

func below[T number](x, y T) bool { return x < y || x != x && y == y }
func above[T number](x, y T) bool { return x > y || x != x && y == y }

func locationKernel(pair *Type, highest bool) reduce.Kernel {
	switch pair.name {
	case "MPI_SHORT_INT":
		return locating[int16, int32](highest, below, above)
	case "MPI_2INT", "MPI_2INTEGER":
		return locating[int32, int32](highest, below, above)
	case "MPI_LONG_INT":
		return locating[int64, int32](highest, below, above)
	case "MPI_FLOAT_INT":
		return locating[float32, int32](highest, below, above)
	case "MPI_DOUBLE_INT":
		return locating[float64, int32](highest, below, above)
	case "MPI_2REAL":
		return locating[float32, float32](highest, below, above)
	case "MPI_2DOUBLE_PRECISION":
		return locating[float64, float64](highest, below, above)
	case "MPI_LONG_DOUBLE_INT":
		if longDoubleClass == extended {
			return locating[wide.Extended, int32](highest, wideBelow, wideAbove)
		}
		return locating[wide.Quad, int32](highest, wideBelow, wideAbove)
	}
	return nil
}

// locating keeps the packed pair whose value beats the other's, or else the one with the lower index.
func locating[V any, I number](highest bool, below, above func(x, y V) bool) reduce.Kernel {
	beats := below
	if highest {
		beats = above
	}
	return func(dst, a, b []byte) {
		valueSize, indexSize := int(unsafe.Sizeof(*new(V))), int(unsafe.Sizeof(*new(I)))
		for i := 0; i < len(dst); i += valueSize + indexSize {
			value, index := *at[V](a, i), *at[I](a, i+valueSize)
			other, otherIndex := *at[V](b, i), *at[I](b, i+valueSize)
			if beats(other, value) || otherIndex < index && !beats(value, other) {
				value, index = other, otherIndex
			}
			*at[V](dst, i) = value
			*at[I](dst, i+valueSize) = index
		}
	}
}
