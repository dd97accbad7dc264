package abi

import (
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

// Status is the address of an MPI_Status or of an array of them, or 0 if it is ignored.
type Status Address

// Receipt is what a status says, with the engine's values for wildcards and for MPI_PROC_NULL.
type Receipt struct {
	Source, Tag, Bytes int
	Cancelled          bool
}

// Empty is the receipt of a call that received nothing.
var Empty = Receipt{Source: engine.AnySource, Tag: engine.AnyTag}

// statusLayout has offsets in bytes. The count of bytes is 64 bits long, and MPICH keeps
// the cancelled flag in the lowest bit of its upper half.
type statusLayout struct{ size, source, tag, err, count, cancelled int }

var (
	statusLayouts = [...]statusLayout{
		table.Standard: {size: 32, source: 0, tag: 4, err: 8, count: 16, cancelled: 12},
		table.MPICH:    {size: 20, source: 8, tag: 12, err: 16, count: 0, cancelled: 4},
		table.OpenMPI:  {size: 24, source: 0, tag: 4, err: 8, count: 16, cancelled: 12},
	}
	statusFields statusLayout
	statusIgnore = Named("MPI_STATUS_IGNORE")
)

// StatusBytes is the size of an MPI_Status.
func StatusBytes() int { return statusFields.size }

// Status returns an argument that is a status or an array of them.
func (c *Call) Status(i int) Status {
	if c.Address(i).Is(statusIgnore) {
		return 0
	}
	return Status(c.Args[i])
}

// At returns an element of an array.
func (s Status) At(i int) Status {
	if s == 0 {
		return 0
	}
	return s + Status(i*statusFields.size)
}

func (s Status) field(offset int) *int32 {
	if s == 0 {
		panic(nullStatus)
	}
	return (*int32)(unsafe.Add(Address(s).Pointer(), offset))
}

// Source, Tag and Code return the public fields, which hold the ABI's own values.
func (s Status) Source() *int32 { return s.field(statusFields.source) }
func (s Status) Tag() *int32    { return s.field(statusFields.tag) }
func (s Status) Code() *int32   { return s.field(statusFields.err) }

// Set fills in all but the error code, unless the status is ignored.
func (s Status) Set(r Receipt) {
	if s != 0 {
		s.set(r)
	}
}

func (s Status) set(r Receipt) {
	*s.Source(), *s.Tag() = int32(Rank(r.Source).C()), int32(Tag(r.Tag).C())
	s.SetCount(r.Bytes, r.Cancelled)
}

// SetCount sets the private fields.
func (s Status) SetCount(bytes int, cancelled bool) {
	high, flag := int32(bytes>>32), int32(0)
	if cancelled {
		flag = 1
	}
	if Current == table.MPICH {
		high = high<<1 | flag
	} else {
		*s.field(statusFields.cancelled) = flag
	}
	*s.field(statusFields.count), *s.field(statusFields.count + 4) = int32(bytes), high
}

// Bytes returns how many were moved.
func (s Status) Bytes() int {
	high := int(uint32(*s.field(statusFields.count + 4)))
	if Current == table.MPICH {
		high >>= 1
	}
	return high<<32 | int(uint32(*s.field(statusFields.count)))
}

// Cancelled reports whether the request was.
func (s Status) Cancelled() bool { return *s.field(statusFields.cancelled)&1 != 0 }
