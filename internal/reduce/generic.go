package reduce

import (
	"math"
	"unsafe"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type float interface{ float32 | float64 }

func genericKernels() table {
	return table{
		Bool: {
			And: and[uint8], Or: or[uint8], Xor: xor[uint8],
			LogicalAnd: logicalAnd[uint8], LogicalOr: logicalOr[uint8], LogicalXor: logicalXor[uint8],
		},
		Int8:         integerKernels[int8](),
		Int16:        integerKernels[int16](),
		Int32:        integerKernels[int32](),
		Int64:        integerKernels[int64](),
		Uint8:        integerKernels[uint8](),
		Uint16:       integerKernels[uint16](),
		Uint32:       integerKernels[uint32](),
		Uint64:       integerKernels[uint64](),
		Float16Type:  halfKernels[Float16](),
		BFloat16Type: halfKernels[BFloat16](),
		Float32:      floatKernels[float32](),
		Float64:      floatKernels[float64](),
		Complex64:    {Sum: floatSum[float32], Prod: complexProd[float32]},
		Complex128:   {Sum: floatSum[float64], Prod: complexProd[float64]},
	}
}

func integerKernels[T integer]() [opCount]Kernel {
	return [opCount]Kernel{
		Sum: sum[T], Prod: prod[T], Min: least[T], Max: greatest[T],
		And: and[T], Or: or[T], Xor: xor[T],
		LogicalAnd: logicalAnd[T], LogicalOr: logicalOr[T], LogicalXor: logicalXor[T],
		MinLoc: locKernel(func(x, y T) bool { return x < y }),
		MaxLoc: locKernel(func(x, y T) bool { return x > y }),
	}
}

func floatKernels[T float]() [opCount]Kernel {
	return [opCount]Kernel{
		Sum: floatSum[T], Prod: floatProd[T], Min: floatMin[T], Max: floatMax[T],
		MinLoc: locKernel(beatsMin[T]), MaxLoc: locKernel(beatsMax[T]),
	}
}

// operands views a kernel's arguments as slices of T. It panics if a or b is
// shorter than dst.
func operands[T any](dst, a, b []byte) (d, x, y []T) {
	n := uintptr(len(dst)) / unsafe.Sizeof(*new(T))
	if len(a) < len(dst) || len(b) < len(dst) {
		panic("reduce: an operand is shorter than the result")
	}
	if n == 0 {
		return nil, nil, nil // an empty slice points at no T, which -race would report
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(dst))), n),
		unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(a))), n),
		unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}

// each is small enough to be inlined, and op with it.
func each[T any](d, x, y []T, op func(x, y T) T) {
	for i := range d {
		d[i] = op(x[i], y[i])
	}
}

func sum[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return x + y })
}

func prod[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return x * y })
}

func least[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return min(x, y) })
}

func greatest[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return max(x, y) })
}

func and[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return x & y })
}

func or[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return x | y })
}

func xor[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return x ^ y })
}

func logicalAnd[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return truth(x) & truth(y) })
}

func logicalOr[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return truth(x | y) })
}

func logicalXor[T integer](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return truth(x) ^ truth(y) })
}

func floatSum[T float](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return canonical(x + y) })
}

func floatProd[T float](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return canonical(x * y) })
}

func floatMin[T float](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return canonical(min(x, y)) })
}

func floatMax[T float](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	each(d, x, y, func(x, y T) T { return canonical(max(x, y)) })
}

// complexProd multiplies in float64, as Go does. The conversions around the
// products forbid fused multiply-adds, which only some processors would use.
func complexProd[T float](dst, a, b []byte) {
	d, x, y := operands[[2]T](dst, a, b)
	for i := range d {
		p, q, r, s := float64(x[i][0]), float64(x[i][1]), float64(y[i][0]), float64(y[i][1])
		d[i] = [2]T{canonical(T(float64(p*r) - float64(q*s))), canonical(T(float64(p*s) + float64(q*r)))}
	}
}

func truth[T integer](x T) T {
	if x != 0 {
		return 1
	}
	return 0
}

// canonical replaces any NaN with the one that has every bit set.
func canonical[T float](x T) T {
	if x != x {
		return T(math.Float64frombits(math.MaxUint64))
	}
	return x
}
