package main

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func copyFromSelf() error {
	buf := make([]byte, 2)
	_, err := unix.ProcessVMReadv(os.Getpid(), []unix.Iovec{{Base: &buf[0], Len: 1}}, []unix.RemoteIovec{{Base: uintptr(unsafe.Pointer(&buf[1])), Len: 1}}, 0)
	return os.NewSyscallError("process_vm_readv", err)
}
