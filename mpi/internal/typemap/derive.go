package typemap

import (
	"fmt"

	"github.com/rankwire/rankwire/internal/layout"
)

func negative(what string, n int) error {
	return fmt.Errorf("%w: the %s is %d", ErrCount, what, n)
}

// Dup is a derived type that is just like old.
func Dup(old *Type) *Type {
	t, _ := rebounded(old, func(*builder) {}) // what one element needs has been computed before
	return t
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
	b.append(consecutive(old, 1), 0)
	change(b)
	return b.finish(func() *layout.Layout { return old.one })
}
