//go:build gorgonia

package gorgonia

import (
	"fmt"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
)

// Both types are one unexported handle and have no constructor from one. This
// fails to compile if that changes.
var _ [2 * unsafe.Sizeof(uintptr(0))]byte = [unsafe.Sizeof(cu.Stream{}) + unsafe.Sizeof(cu.CUContext{})]byte{}

func wrap[T cu.Stream | cu.CUContext](handle uintptr) T { return *(*T)(unsafe.Pointer(&handle)) }

// Context returns the device's context, for cu.SetCurrentContext on a thread of
// your own. Within [cuda.Device.Do] and [Queue] it is already current. Do not
// destroy it.
func Context(d *cuda.Device) cu.CUContext { return wrap[cu.CUContext](d.Context()) }

// Pointer returns the address of b.
func Pointer(b device.Buffer) cu.DevicePtr { return cu.DevicePtr(b.Ptr) }

// Buffer returns the n bytes at p, for copies, kernels and wires. The memory
// stays the caller's to free.
func Buffer(p cu.DevicePtr, n int) device.Buffer { return device.Buffer{Ptr: device.Ptr(p), Len: n} }

// Queue calls f at once, with the context current, to queue work on a GPU's
// stream. That work is ordered with all else on s.
func Queue(s device.Stream, f func(cu.Stream) error) error {
	return s.Foreign("gorgonia", nil, func(handle uintptr) error {
		if handle == 0 {
			return fmt.Errorf("%w: gorgonia.org/cu needs a stream of a GPU", device.ErrUnsupported)
		}
		return f(wrap[cu.Stream](handle))
	})
}

// Stream returns a device stream for s, which must be of d's context. Close the
// result before destroying s.
func Stream(d *cuda.Device, s cu.Stream) (device.Stream, error) {
	return d.AdoptStream(uintptr(unsafe.Pointer(s.C())))
}
