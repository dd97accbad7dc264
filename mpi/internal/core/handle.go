package core

import (
	"unsafe"

	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Handle is an argument that has not been checked, because it may not be significant.
type Handle[T Handled] struct {
	Table *Table[T]
	Word  abi.Word
}

// Get returns the object, and refuses a bad handle.
func (h Handle[T]) Get() T { return h.Table.Get(h.Word) }

// GetOrNil is Get, but returns nil for the null handle.
func (h Handle[T]) GetOrNil() T { return h.Table.GetOrNil(h.Word) }

// Ref is the address of a handle, or of an array of them.
type Ref[T Handled] struct {
	Table   *Table[T]
	Address abi.Address
	// Language says whether the handles are C's, or Fortran's integers.
	Language abi.Language
}

// At returns the address of an element.
func (r Ref[T]) At(i int) Ref[T] {
	if r.Address == 0 {
		panic(abi.NullHandles)
	}
	if r.Language == abi.Fortran || r.narrow() {
		r.Address += abi.Address(4 * i)
	} else {
		r.Address += abi.Address(8 * i)
	}
	return r
}

// Memory returns that of the first n handles of an array of C.
func (r Ref[T]) Memory(n int) []uint32 {
	if n > 0 && !r.narrow() {
		n *= 2
	}
	return unsafe.Slice((*uint32)(r.Address.Pointer()), n)
}

func (r Ref[T]) narrow() bool { return r.Table.mask>>32 == 0 }

// Word returns the handle.
func (r Ref[T]) Word() abi.Word {
	if r.Language == abi.Fortran {
		return r.Table.integers.Handle(*(*int32)(r.Address.Pointer()))
	}
	if r.narrow() {
		return abi.Word(*(*uint32)(r.Address.Pointer()))
	}
	return *(*abi.Word)(r.Address.Pointer())
}

// Get returns the object, and refuses a bad handle.
func (r Ref[T]) Get() T { return r.Table.Get(r.Word()) }

// GetOrNil is Get, but returns nil for the null handle.
func (r Ref[T]) GetOrNil() T { return r.Table.GetOrNil(r.Word()) }

// Set stores the handle of an object that is in the table, or the null handle for nil.
func (r Ref[T]) Set(object T) {
	var none T
	if object == none {
		r.SetNull()
	} else {
		r.store(object.Base().Handle)
	}
}

// SetNew adds an object to the table, and stores its handle.
func (r Ref[T]) SetNew(object T) { r.Set(r.Table.Add(object)) }

// SetNull stores the null handle.
func (r Ref[T]) SetNull() { r.store(r.Table.null) }

func (r Ref[T]) store(handle abi.Word) {
	switch {
	case r.Language == abi.Fortran:
		*(*int32)(r.Address.Pointer()) = r.Table.integers.Integer(handle)
	case r.narrow():
		*(*uint32)(r.Address.Pointer()) = uint32(handle)
	default:
		*(*abi.Word)(r.Address.Pointer()) = handle
	}
}
