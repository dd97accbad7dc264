package memory

import "runtime/debug"

// Memory that comes from a C program may be unmapped, or shorter than the program says.

// OnFault, if set, ends the process because a goroutine of [Guarded] has touched such memory. It is
// set before there are any.
var OnFault func(address uintptr)

// FaultAddress returns the address behind a panic that a memory fault has caused.
func FaultAddress(recovered any) (address uintptr, found bool) {
	fault, found := recovered.(interface{ Addr() uintptr })
	if !found {
		return 0, false
	}
	return fault.Addr(), true
}

// Try runs a function, and returns the address at which it has faulted, if it has.
func Try(touch func()) (address uintptr, faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		value := recover()
		if address, faulted = FaultAddress(value); value != nil && !faulted {
			panic(value)
		}
	}()
	touch()
	return 0, false
}

// Guarded runs the body of a goroutine that touches the program's buffers.
func Guarded(body func()) {
	if OnFault == nil {
		body()
	} else if address, faulted := Try(body); faulted {
		OnFault(address)
	}
}

// Provoke touches each page of a buffer at which a system call has failed with EFAULT, so that
// the fault is reported as that of a copy would be.
//
//go:noinline
func Provoke(b []byte, write bool) (sum byte) {
	for at := 0; at < len(b); at += PageBytes - int(Address(b[at:]))&(PageBytes-1) {
		sum += b[at]
		if write {
			b[at] = sum
		}
	}
	return sum
}
