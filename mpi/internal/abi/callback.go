package abi

// C has the few things that need cgo. The core's main package fills it in.
var C = struct {
	Call func(function Address, args [MaxCallbackArgs]uintptr) Word
	// Flush writes out what C's stdio has buffered.
	Flush func()
	// Thread identifies the calling thread.
	Thread func() uintptr
	// Newcomer points to a word that is zero for as long as the process cannot have the CUDA driver.
	Newcomer *uintptr
	// OnDevice asks that driver, if it is loaded, whether only a GPU can reach an address.
	OnDevice func(Address) (device, driverLoaded bool)
}{Newcomer: new(uintptr)}

// MaxCallbackArgs is the most arguments that a function of the program takes.
const MaxCallbackArgs = 8

// Callback calls a function of the program. An argument written as uintptr(unsafe.Pointer(p))
// stays where it is until the function returns.
//
//go:uintptrescapes
func Callback(function Address, args ...uintptr) Word {
	var all [MaxCallbackArgs]uintptr
	copy(all[:], args)
	return C.Call(function, all)
}
