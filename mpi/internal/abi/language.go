package abi

import (
	"runtime"
	"unsafe"
)

// Language is that of a caller, or of a function of the program.
type Language uint32

// The languages.
const (
	LanguageC Language = iota
	// Fortran passes every argument by reference, and returns an error code through one more.
	Fortran
)

// Call calls a function of the program that returns an error code. The arguments already have
// the language's form.
//
//go:uintptrescapes
func (l Language) Call(function Address, args ...uintptr) Word {
	if l == LanguageC {
		return Callback(function, args...)
	}
	var pinner runtime.Pinner // which also keeps it off the stack
	defer pinner.Unpin()
	code := new(int32)
	pinner.Pin(code)
	Callback(function, append(args, uintptr(unsafe.Pointer(code)))...)
	return Word(*code)
}

// Handle returns the form of a handle that the language's functions take.
func (l Language) Handle(kind string, handle Word) Word {
	if l == Fortran {
		return Word(uint32(IntegersOf(kind).Integer(handle)))
	}
	return handle
}
