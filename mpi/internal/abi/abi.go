// Package abi reads and writes C's side of an MPI call: its arguments, constants, statuses and
// callbacks. A process has one ABI, which [Choose] sets before any call.
package abi

import (
	"math"
	"unsafe"

	"github.com/rankwire/rankwire/mpi/internal/table"
)

// Current is the program's ABI.
var Current table.ABI

// Word is a C argument or result as it travels in a register.
type Word uintptr

// Address is a C pointer that may be null, a sentinel or garbage. Go's runtime would crash on
// finding such a value in a pointer, so it becomes one only where it is used.
type Address uintptr

// FirstPage ends the addresses that are no memory: null, and the sentinels of some ABIs.
const FirstPage = 4096

// Pointer converts an address that is null or real.
func (a Address) Pointer() unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&a)) }

// Bytes returns n bytes of C's memory.
func (a Address) Bytes(n int) []byte {
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(a.Pointer()), n)
}

// Is reports whether the address is a sentinel such as MPI_IN_PLACE.
func (a Address) Is(sentinel *Constant) bool { return a == Address(sentinel.Value) }

// Store writes a pointer at the address, as through a void* that stands for a void**.
func (a Address) Store(pointer Address) {
	if a == 0 {
		Refuse(ErrArg, "the pointer for the result is null")
	}
	*(*Address)(a.Pointer()) = pointer
}

// AddressOf returns the address of Go's memory, which the caller keeps alive and on the heap.
func AddressOf[T any](p *T) Address { return Address(unsafe.Pointer(p)) }

// Constant is a row of the table, with its value in the program's ABI.
type Constant struct {
	table.Constant
	Value int
}

// Missing is the Value of a constant that the ABI lacks. It equals no argument.
const Missing = math.MinInt64

// Constants lists them in the table's order.
var Constants = func() (all []*Constant) {
	for _, c := range table.Constants() {
		all = append(all, &Constant{Constant: c})
	}
	return all
}()

// Named returns a constant, for a package-level variable. Its Value is set later, by [Choose].
func Named(name string) *Constant {
	for _, c := range Constants {
		if c.Name == name {
			return c
		}
	}
	panic("the table has no constant " + name)
}

// The constants that most packages need.
var (
	Undefined = Named("MPI_UNDEFINED")
	InPlace   = Named("MPI_IN_PLACE")
)

// Choose sets the ABI. Symbolic has the values of its [table.ABI.Symbolic] constants.
func Choose(a table.ABI, symbolic []Word) {
	Current, statusFields = a, statusLayouts[a]
	loaded := map[table.Value]int{}
	for i, c := range a.Symbolic() {
		loaded[c.Values[a]] = int(symbolic[i])
	}
	for _, c := range Constants {
		switch v := c.Values[a]; {
		case v.Absent():
			c.Value = Missing
		case v.Symbol() != "":
			c.Value = loaded[v]
		default:
			c.Value, _ = v.Number()
		}
	}
	if a == table.OpenMPI {
		listOpenMPIHandles()
	}
}
