// Package reduce holds the element-wise kernels behind reductions.
//
// Every kernel has a generic Go form, and the common ones a vector form that
// gives the same bits. Processors disagree about the sign and payload of a NaN,
// so arithmetic, Min and Max always return the NaN with every bit set.
package reduce

// Type is the type of an element.
type Type uint8

// The element types.
const (
	Invalid Type = iota
	Bool
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16Type
	BFloat16Type
	Float32
	Float64
	Complex64
	Complex128
	typeCount
)

var types = [typeCount]struct {
	name string
	size int
}{
	{"invalid", 0}, {"bool", 1},
	{"int8", 1}, {"int16", 2}, {"int32", 4}, {"int64", 8},
	{"uint8", 1}, {"uint16", 2}, {"uint32", 4}, {"uint64", 8},
	{"float16", 2}, {"bfloat16", 2}, {"float32", 4}, {"float64", 8},
	{"complex64", 8}, {"complex128", 16},
}

// Size returns the bytes in one element, or 0 for an invalid type.
func (t Type) Size() int {
	if t >= typeCount {
		return 0
	}
	return types[t].size
}

func (t Type) String() string {
	if t >= typeCount {
		t = Invalid
	}
	return types[t].name
}

// Op is a reduction operator.
type Op uint8

// The operators. Integers wrap around. Min and Max follow Go's built-ins: a NaN
// wins, and -0 is less than +0. The logical operators take any non-zero element
// as true and give 0 or 1. MinLoc and MaxLoc work on 16-byte elements,
// struct{Value T; Index int64}; they order values as Min and Max do, and break
// ties by the lower index.
const (
	Sum Op = iota + 1
	Prod
	Min
	Max
	And
	Or
	Xor
	LogicalAnd
	LogicalOr
	LogicalXor
	MinLoc
	MaxLoc
	opCount
)

var opNames = [opCount]string{
	"invalid", "Sum", "Prod", "Min", "Max", "And", "Or", "Xor",
	"LogicalAnd", "LogicalOr", "LogicalXor", "MinLoc", "MaxLoc",
}

func (op Op) String() string {
	if op >= opCount {
		op = 0
	}
	return opNames[op]
}

// Kernel sets dst[i] = a[i] op b[i]. The slices have equal lengths and any
// alignment; dst may be exactly a or b, but may not overlap them otherwise. A
// Kernel does not allocate.
type Kernel func(dst, a, b []byte)

type table [typeCount][opCount]Kernel

var kernels = accelerate(genericKernels())

// Lookup returns the kernel for op on t, or nil where that is undefined.
func Lookup(t Type, op Op) Kernel {
	if t >= typeCount || op >= opCount {
		return nil
	}
	return kernels[t][op]
}
