package device

import (
	"fmt"
	"unsafe"
)

// Ptr is a device address. It is never a Go pointer.
type Ptr uint64

// A Buffer is a range of device addresses. It owns nothing.
type Buffer struct {
	Ptr Ptr
	Len int // in bytes
}

// Slice returns the n bytes at offset off. Like slicing, it panics if they are
// not all within b.
func (b Buffer) Slice(off, n int) Buffer {
	if off < 0 || n < 0 || off > b.Len || n > b.Len-off {
		panic(fmt.Sprintf("device: %d bytes at offset %d are outside a buffer of %d", n, off, b.Len))
	}
	return Buffer{b.Ptr + Ptr(off), n}
}

// End returns the first address after b.
func (b Buffer) End() Ptr { return b.Ptr + Ptr(b.Len) }

// Contains reports whether all of c lies within b.
func (b Buffer) Contains(c Buffer) bool {
	return c.Len >= 0 && b.Ptr <= c.Ptr && c.Ptr <= b.End() && Ptr(c.Len) <= b.End()-c.Ptr
}

// Overlaps reports whether b and c share a byte.
func (b Buffer) Overlaps(c Buffer) bool {
	return max(b.Ptr, c.Ptr) < min(b.End(), c.End())
}

func (b Buffer) String() string { return fmt.Sprintf("%#x+%d", uint64(b.Ptr), b.Len) }

// Mapped returns the addresses at which kernels and copies reach p, which must
// be part of what [Device.AllocPinned] returned.
func Mapped(p []byte) Buffer {
	if len(p) == 0 {
		return Buffer{}
	}
	return Buffer{Ptr(uintptr(unsafe.Pointer(&p[0]))), len(p)}
}

// Bytes returns the memory of s, whose elements must hold no pointers.
func Bytes[T any](s []T) []byte {
	var elem T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(elem)))
}

// View returns the whole elements that p holds. T must hold no pointers, and p
// must be aligned for it.
func View[T any](p []byte) []T {
	var elem T
	n := len(p) / int(unsafe.Sizeof(elem))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&p[0])), n)
}
