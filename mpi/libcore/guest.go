//go:build linux && cgo

package main

// Go's runtime is a guest in a C program, and must leave that program's signals as they were.
//
// Left alone, the runtime would turn the program's crashes into dumps of goroutines, swallow its
// SIGPIPE, take the signals that it blocks in order to wait for them, move its handlers to a small
// stack, and be corrupted by any handler that it installs later. So:
//
//   - The linker sends the runtime's calls of sigaction and pthread_create to the C files here.
//   - The runtime gets only the faults of its own code; see signals.c.
//   - Its threads block all other signals, and the program's threads keep their masks.
//   - A thread that calls in first gets stacks on which any handler has room; see threads.c.
//
// The last needs a runtime that does not shrink stacks. Nor may it preempt goroutines with SIGURG, because
// a handler that the program installs later would get those, and PETSc's aborts. Package build arranges both.

// #cgo LDFLAGS: -Wl,--wrap=sigaction -Wl,--wrap=pthread_create
import "C"

import (
	"runtime/debug"

	"github.com/rankwire/rankwire/mpi/internal/core"
)

// handlerRoom is the stack that a signal handler may use when it interrupts Go code.
type handlerRoom [3 << 19]byte

// rankwire_prepare_goroutine prepares the one that serves the calling thread, which is one of so many. It
// enlarges its stack: a handler without SA_ONSTACK runs below whatever it interrupts, where Go keeps nothing.
//
//export rankwire_prepare_goroutine
func rankwire_prepare_goroutine(threads C.int) {
	reserve(nil)
	debug.SetPanicOnFault(true) // a bad buffer is the program's fault
	core.ExpectThreads(int(threads))
}

// reserve has a large frame, and touches none of it. The room is that of an argument,
// because the compiler would put so large a variable on the heap.
//
//go:noinline
func reserve(room *handlerRoom) {
	if room != nil {
		occupy(*room)
	}
}

//go:noinline
func occupy(handlerRoom) {}
