//go:build linux && cgo

// Command libcore is the Go core of the MPI library, for -buildmode=c-shared. The C layer of each ABI
// loads it.
package main

/*
#include <pthread.h>
#include <stdio.h>

#include "driver.h"
#include "guest.h"
#include "polls.h"
*/
import "C"

import (
	"slices"
	"unsafe"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	_ "github.com/rankwire/rankwire/mpi/internal/all"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/fortran"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

// This compiles only if C and Go agree on the size.
var _ [unsafe.Sizeof(abi.Polls{})]byte = [C.sizeof_struct_polls]byte{}

//export rankwire_mpi_prepare
func rankwire_mpi_prepare(number C.int, symbolic unsafe.Pointer) {
	abi.C.Call = callBack
	abi.C.Flush = func() { C.fflush(nil) }
	abi.C.Thread = func() uintptr { return uintptr(C.pthread_self()) }
	abi.C.Newcomer = (*uintptr)(unsafe.Pointer(C.rankwire_newcomer()))
	abi.C.OnDevice = onDevice
	core.Polls = (*abi.Polls)(unsafe.Pointer(&C.rankwire_polls))
	C.rankwire_abort_id = C.int(slices.IndexFunc(abi.Functions, func(f abi.Function) bool { return f.Name == "MPI_Abort" }))
	a := table.ABI(number)
	core.Prepare(a, unsafe.Slice((*abi.Word)(symbolic), len(a.Symbolic())))
}

//export rankwire_mpi_dispatch
func rankwire_mpi_dispatch(call C.uintptr_t) C.uintptr_t {
	c := (*abi.Call)(abi.Address(call).Pointer())
	if c.Language == abi.Fortran {
		return C.uintptr_t(fortran.Dispatch(c))
	}
	return C.uintptr_t(core.Dispatch(c))
}

func callBack(function abi.Address, args [abi.MaxCallbackArgs]uintptr) abi.Word {
	word := func(i int) C.uintptr_t { return C.uintptr_t(args[i]) }
	return abi.Word(C.rankwire_call_back(C.uintptr_t(function), word(0), word(1), word(2), word(3), word(4), word(5), word(6), word(7)))
}

func onDevice(address abi.Address) (device, driverLoaded bool) {
	place := C.rankwire_place_of(C.uintptr_t(address))
	return place == C.RANKWIRE_DEVICE, place != C.RANKWIRE_NO_DRIVER
}

func main() {}
