// Package datatype describes the elements of a buffer at run time.
package datatype

import (
	"fmt"
	"hash/fnv"
	"math/bits"
	"sync"

	"github.com/rankwire/rankwire/internal/reduce"
)

// Type identifies a type of element, alike in every process. It holds a size, a scalar
// type if there is one, and a hash of the name of any type that is not just a scalar.
type Type uint64

const (
	scalarShift = 32
	nameShift   = 40
	// uniform marks a compound that is made of nothing but its scalar.
	uniform = 1 << (nameShift - 1)
)

// Bytes is the type that matches every other.
const Bytes = Type(reduce.Uint8)<<scalarShift | 1

// Scalar describes plain numbers of some size.
func Scalar(size int, scalar reduce.Type) Type { return Type(scalar)<<scalarShift | Type(size) }

// Compound describes other elements, and the scalar of the value in each if there is
// one. A size of zero describes a type that cannot travel as bytes.
func Compound(size int, scalar reduce.Type, name string) Type {
	h := fnv.New64a()
	h.Write([]byte(name))
	t := Scalar(size, scalar) | Type(h.Sum64()|1)<<nameShift
	names.Store(t, name)
	return t
}

// Uniform describes arrays and structs that are made of one scalar, with no padding.
func Uniform(size int, scalar reduce.Type, name string) Type {
	t := Compound(size, scalar, name) | uniform
	names.Store(t, name)
	return t
}

// names has those of the compound types that this process has used.
var names sync.Map

// Size is the bytes in one element.
func (t Type) Size() int { return int(uint32(t)) }

// Valid reports whether the elements can travel as bytes.
func (t Type) Valid() bool { return uint32(t) != 0 }

// Count is the elements in some bytes.
func (t Type) Count(bytes int) int {
	if size := uint(t.Size()); size&(size-1) == 0 {
		return bytes >> (bits.TrailingZeros(size) & 63)
	}
	return bytes / t.Size()
}

// Scalar is the type of the elements, or of the value in each. It is invalid for a Uniform type.
func (t Type) Scalar() reduce.Type {
	if t&uniform != 0 {
		return reduce.Invalid
	}
	return reduce.Type(t >> scalarShift)
}

// Field is the scalar of a Uniform type, and invalid for any other.
func (t Type) Field() reduce.Type {
	if t&uniform == 0 {
		return reduce.Invalid
	}
	return reduce.Type((t &^ uniform) >> scalarShift)
}

// Plain reports whether the elements are just scalars.
func (t Type) Plain() bool { return t>>nameShift == 0 }

// Name is the type's name, or its hash if this process has not used the type.
func (t Type) Name() string {
	if t.Plain() {
		return t.Scalar().String()
	}
	if name, ok := names.Load(t); ok {
		return name.(string)
	}
	return fmt.Sprintf("type %06x", uint64(t>>nameShift))
}

func (t Type) String() string {
	if t.Plain() {
		return t.Name()
	}
	return fmt.Sprintf("%d-byte %s", t.Size(), t.Name())
}
