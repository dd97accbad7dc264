package core

import (
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Buffer is Count items of a datatype at an address.
type Buffer struct {
	Address abi.Address
	Count   int
	Type    *Datatype
}

// NewBuffer checks its arguments.
func NewBuffer(address abi.Address, count int, t *Datatype) Buffer {
	b := Buffer{address, count, t}
	if uint(count|t.Size()|t.Extent()) >= 1<<31 || !t.Committed || int(address) < abi.FirstPage || mayHaveDriver() {
		b.checkUnusual()
	}
	return b
}

func (b Buffer) checkUnusual() {
	b.Type.Usable()
	if b.Count < 0 {
		abi.Refuse(abi.ErrCount, "the count %d is negative", b.Count)
	}
	switch {
	case !b.Type.Fits(b.Count):
		abi.Refuse(abi.ErrCount, "%d items of %d bytes, %d apart, are more than any memory", b.Count, b.Type.Size(), b.Type.Extent())
	case b.Bytes() == 0:
	case b.Address.Is(abi.InPlace):
		abi.Refuse(abi.ErrBuffer, "MPI_IN_PLACE is not allowed for this buffer")
	case int(b.Address)+b.Type.TrueLB() < abi.FirstPage:
		abi.Refuse(abi.ErrBuffer, "a buffer of %d bytes is a null pointer", b.Bytes())
	default:
		b.wantHostMemory()
	}
}

// Bytes is the size of the packed form.
func (b Buffer) Bytes() int { return b.Count * b.Type.Size() }

// Region returns the buffer's memory.
func (b Buffer) Region() layout.Region {
	if b.Bytes() == 0 {
		return layout.Region{}
	}
	return b.Type.Region(b.Address.Pointer(), b.Count)
}

// Locate sets an empty region to the buffer's memory. A small call is quicker so than by copying the
// result of Region, whose wide loads wait for the narrow stores before them.
func (b Buffer) Locate(r *layout.Region) {
	switch n := b.Bytes(); {
	case n == 0:
	case b.Type.Dense():
		r.Memory, r.Len = b.Type.Run(b.Address.Pointer(), b.Count), n
	default:
		*r = b.Region()
	}
}

// RawBuffer is a buffer's arguments as they came.
type RawBuffer struct {
	Address abi.Address
	Count   int
	Type    abi.Word
}

// InPlace reports whether the address is MPI_IN_PLACE.
func (r RawBuffer) InPlace() bool { return r.Address.Is(abi.InPlace) }

// Check returns the buffer, and refuses bad arguments. As in MPICH, an empty one needs no datatype.
func (r RawBuffer) Check() Buffer {
	if r.Count == 0 && Datatypes.Narrow(r.Type) == Datatypes.Null() {
		return Buffer{Type: Datatypes.Named(byteType)}
	}
	return NewBuffer(r.Address, r.Count, Datatypes.Get(r.Type))
}

var byteType = abi.Named("MPI_BYTE")
