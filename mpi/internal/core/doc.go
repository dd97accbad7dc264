// Package core has MPI's objects, and takes each call from the C layer to the Go function that
// serves it. The functions themselves are in the packages beside this one, by chapter of the standard.
//
// # The path of a call
//
// The C layer (package shim) knows no types. It stores a call's arguments as words, with the
// function's index in package table, and calls [Dispatch]. Generated code decodes the words in the
// program's ABI (package abi) and calls an ordinary Go function. An error goes to the error handler of
// the call's communicator, window or file.
//
// The only calls that may not come this far are polls that have just found
// nothing; see [FoundNothing].
//
// # Adding a function
//
// Write a Go function whose parameters follow the C function's, name the C functions that it serves in
// a directive, and run go generate in its package. A large-count form (_c) is bound with its function.
//
//	//mpi:call MPI_Bcast MPI_Ibcast MPI_Bcast_init
//	func bcast(buf core.Buffer, root abi.Rank, c *core.Comm, form core.Form) error
//
// The directive //mpi:anytime is the same for a function that works before MPI_Init and after
// MPI_Finalize. A function returns an error, or nothing, or an abi.Word that is its C result.
// The generator checks each parameter against the table:
//
//	Go                      C
//	int, bool               any integer; true is not zero
//	abi.Rank, abi.Tag       int, with the wildcards and MPI_PROC_NULL translated
//	string                  const char*, not null
//	abi.Address             any pointer, unchecked; it has methods for text
//	abi.Word                anything, unchecked
//	abi.Out                 a pointer to one integer of any type, not null
//	abi.Ints                an array of integers of any type, checked as it is used
//	abi.Status              MPI_Status*, which may be ignored
//	*Comm, *Datatype ...    a valid handle; only an *Info may be null, and is then nil
//	Handle[*Comm] ...       a handle, unchecked
//	Ref[*Comm] ...          a pointer to a handle, not null, or an array of handles
//	Buffer                  a pointer, a count and a committed datatype, checked
//	RawBuffer               the same, unchecked: it may be MPI_IN_PLACE, or not be significant
//	Form                    the rest: nothing, a status, a request, or an info and a request
//	*Object                 a valid handle of any kind
//	*abi.Call, abi.Language nothing
//
// A type T with handles has a [Table] called Ts in its own package.
//
// # Errors
//
// A function checks its arguments before it has any effect, and calls [abi.Refuse] for a bad one. That
// leaves the communicator usable, as MPI's programs expect, whereas the engine revokes it. Later errors
// are returned: those of the engine as they are, and others from [abi.Errorf].
//
// # Threads
//
// The program's threads call in concurrently under MPI_THREAD_MULTIPLE. A goroutine of [Go] may use
// the engine and make objects, but only the program's threads count references and touch requests.
package core
