// Package clib opens C libraries at run time.
//
// The loader keeps the text of its last error per thread, and purego asks for it
// in a second call. So both calls here hold their goroutine to one thread.
package clib

import (
	"runtime"

	"github.com/ebitengine/purego"
)

// A Library is a loaded shared library. It is never unloaded.
type Library uintptr

// Process stands for all that is loaded globally, the C library included.
const Process = Library(purego.RTLD_DEFAULT)

// Open loads a library. Mode is purego.RTLD_GLOBAL or purego.RTLD_LOCAL.
func Open(path string, mode int) (Library, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|mode)
	return Library(handle), err
}

// Symbol returns the address of a function.
func (l Library) Symbol(name string) (uintptr, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return purego.Dlsym(uintptr(l), name)
}
