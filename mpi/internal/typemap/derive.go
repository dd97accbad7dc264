package typemap

import (
	"fmt"

	"github.com/rankwire/rankwire/internal/layout"
)

func negative(what string, n int) error {
	return fmt.Errorf("%w: the %s is %d", ErrCount, what, n)
}

// strided is count copies of old, the first at an offset and each further one stride on.
func strided(old *Type, offset, count, stride int) (*Type, error) {
	if count < 0 {
		return nil, negative("count", count)
	}
	b := newBuilder()
	b.append(old, offset, count, stride)
	return b.finish(func() *layout.Layout { return repeat(old.one, offset, count, stride) })
}

// Contiguous is count elements of old.
func Contiguous(count int, old *Type) (*Type, error) { return strided(old, 0, count, old.extent) }

// Dup is a derived type that is just like old.
func Dup(old *Type) *Type {
	t, _ := Contiguous(1, old) // what one element needs has been computed before
	return t
}

// Vector is count blocks of some length, whose starts are stride elements apart.
func Vector(count, length, stride int, old *Type) (*Type, error) {
	var c checked
	bytes := c.mul(stride, old.extent)
	if c.overflow && count > 1 {
		return nil, ErrOverflow
	}
	return HVector(count, length, bytes, old)
}

// HVector is a Vector whose stride is in bytes.
func HVector(count, length, stride int, old *Type) (*Type, error) {
	if length < 0 {
		return nil, negative("block length", length)
	}
	row, err := Contiguous(length, old)
	if err != nil {
		return nil, err
	}
	return strided(row, 0, count, stride)
}

// Indexed is blocks of some lengths at as many displacements, which count in elements.
func Indexed(lengths, displacements []int, old *Type) (*Type, error) {
	return indexed(func(i int) int { return lengths[i] }, displacements, old.extent, old)
}

// HIndexed is an Indexed whose displacements are in bytes.
func HIndexed(lengths, displacements []int, old *Type) (*Type, error) {
	return indexed(func(i int) int { return lengths[i] }, displacements, 1, old)
}

// IndexedBlock is an Indexed whose blocks have one length.
func IndexedBlock(length int, displacements []int, old *Type) (*Type, error) {
	return indexed(func(int) int { return length }, displacements, old.extent, old)
}

// HIndexedBlock is an HIndexed whose blocks have one length.
func HIndexedBlock(length int, displacements []int, old *Type) (*Type, error) {
	return indexed(func(int) int { return length }, displacements, 1, old)
}

func indexed(length func(i int) int, displacements []int, unit int, old *Type) (*Type, error) {
	b := newBuilder()
	b.t.noteBasic(old, 0)
	return listed(b, len(displacements), func(i int) block {
		return block{old, length(i), b.mul(displacements[i], unit)}
	}, false)
}

// Struct is an HIndexed with a type for each block. Its extent is padded as a C struct's is,
// unless MPI_UB or Resized has set an upper bound.
func Struct(lengths, displacements []int, types []*Type) (*Type, error) {
	return listed(newBuilder(), len(types), func(i int) block {
		return block{types[i], lengths[i], displacements[i]}
	}, true)
}

// Resized is old with other bounds. They prevail over data in the types that are made of it.
func Resized(old *Type, lb, extent int) (*Type, error) {
	return rebounded(old, func(b *builder) {
		b.t.lb, b.t.ub = bound{lb, byMarker}, bound{b.add(lb, extent), byMarker}
	})
}

// Padded is old with its extent padded as a Struct's is. The standard pads every type.
func Padded(old *Type) (*Type, error) {
	if old.extent%old.align == 0 || old.ub.origin != byData {
		return old, nil
	}
	return rebounded(old, (*builder).pad)
}

// Unmarked is old with bounds that do not prevail over data in the types that are made of it.
func Unmarked(old *Type) (*Type, error) {
	if old.lb.origin != byMarker && old.ub.origin != byMarker {
		return old, nil
	}
	return rebounded(old, func(b *builder) { b.t.lb.origin, b.t.ub.origin = byData, byData })
}

func rebounded(old *Type, change func(*builder)) (*Type, error) {
	b := newBuilder()
	b.append(old, 0, 1, 0)
	change(b)
	return b.finish(func() *layout.Layout { return old.one })
}
