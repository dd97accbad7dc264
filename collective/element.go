package collective

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/gotype"
	"github.com/rankwire/rankwire/internal/reduce"
)

// Half-precision elements, with a Float32 method each. Reductions compute in
// float32 and round after every step.
type (
	// Float16 is an IEEE 754 binary16 number.
	Float16 = reduce.Float16
	// BFloat16 is the upper half of a float32.
	BFloat16 = reduce.BFloat16
)

// NewFloat16 rounds to the nearest Float16.
func NewFloat16(v float32) Float16 { return reduce.NewFloat16(v) }

// NewBFloat16 rounds to the nearest BFloat16.
func NewBFloat16(v float32) BFloat16 { return reduce.NewBFloat16(v) }

// Real is the integer and floating-point types, with the half-precision ones.
type Real interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr | ~float32 | ~float64
}

// Located is the element of [MinLoc] and [MaxLoc]: a value and where it is.
type Located[T Real] struct {
	Value T
	Index int64
}

func (Located[T]) located() {}

var scalars = [reflect.Complex128 + 1]reduce.Type{
	reflect.Bool: reduce.Bool,
	reflect.Int:  reduce.Int64, reflect.Int8: reduce.Int8, reflect.Int16: reduce.Int16,
	reflect.Int32: reduce.Int32, reflect.Int64: reduce.Int64,
	reflect.Uint: reduce.Uint64, reflect.Uint8: reduce.Uint8, reflect.Uint16: reduce.Uint16,
	reflect.Uint32: reduce.Uint32, reflect.Uint64: reduce.Uint64, reflect.Uintptr: reduce.Uint64,
	reflect.Float32: reduce.Float32, reflect.Float64: reduce.Float64,
	reflect.Complex64: reduce.Complex64, reflect.Complex128: reduce.Complex128,
}

// compounds remembers the types that had to be inspected.
var compounds sync.Map

// typeOf describes T, with no size if T cannot travel as bytes.
func typeOf[T any]() datatype.Type {
	switch any((*T)(nil)).(type) { // the commonest, without reflection
	case *float64:
		return datatype.Scalar(8, reduce.Float64)
	case *float32:
		return datatype.Scalar(4, reduce.Float32)
	case *int, *int64:
		return datatype.Scalar(8, reduce.Int64)
	case *byte:
		return datatype.Bytes
	}
	return describe(reflect.TypeFor[T](), unsafe.Sizeof(*new(T)))
}

func describe(t reflect.Type, size uintptr) datatype.Type {
	if scalar := scalarOf(t); scalar != reduce.Invalid {
		return datatype.Scalar(int(size), scalar)
	}
	if known, ok := compounds.Load(t); ok {
		return known.(datatype.Type)
	}
	described := datatype.Compound(0, reduce.Invalid, t.String())
	if size > 0 && size < 1<<32 && gotype.PointerFree(t) {
		scalar := reduce.Invalid
		if isLocated(t) {
			scalar = scalarOf(t.Field(0).Type)
		}
		described = datatype.Compound(int(size), scalar, t.String())
		if field := fieldOf(t); scalar == reduce.Invalid && field != reduce.Invalid {
			described = datatype.Uniform(int(size), field, t.String())
		}
	}
	compounds.Store(t, described)
	return described
}

// fieldOf returns the one scalar that a type is made of, with no padding, if there is one.
func fieldOf(t reflect.Type) reduce.Type {
	switch t.Kind() {
	case reflect.Array:
		return fieldOf(t.Elem())
	case reflect.Struct:
		scalar, size := reduce.Invalid, uintptr(0)
		for i := range t.NumField() {
			field := t.Field(i).Type
			if i > 0 && fieldOf(field) != scalar {
				return reduce.Invalid
			}
			scalar, size = fieldOf(field), size+field.Size()
		}
		if size != t.Size() || isLocated(t) {
			return reduce.Invalid
		}
		return scalar
	}
	return scalarOf(t)
}

func isLocated(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[interface{ located() }]()) && t.PkgPath() == reflect.TypeFor[Comm]().PkgPath()
}

func scalarOf(t reflect.Type) reduce.Type {
	kind := t.Kind()
	switch {
	case kind > reflect.Complex128:
		return reduce.Invalid
	case kind != reflect.Uint16:
	case t == reflect.TypeFor[Float16]():
		return reduce.Float16Type
	case t == reflect.TypeFor[BFloat16]():
		return reduce.BFloat16Type
	}
	return scalars[kind]
}

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(*new(T))))
}

func elementsOf[T any](b []byte) []T {
	if len(b) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/int(unsafe.Sizeof(*new(T))))
}

func bufferOf[T any](s []T) call.Buffer {
	return call.Buffer{Data: unsafe.Pointer(unsafe.SliceData(s)), Len: len(s)}
}
