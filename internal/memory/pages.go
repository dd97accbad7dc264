package memory

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// PageBytes is the size of an ordinary page.
var PageBytes = os.Getpagesize()

// Address returns where a slice starts.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Overlap reports whether two slices share a byte.
func Overlap(a, b []byte) bool {
	return max(Address(a), Address(b)) < min(Address(a)+uintptr(len(a)), Address(b)+uintptr(len(b)))
}

// WholePages returns the pages that lie wholly inside b.
func WholePages(b []byte) []byte {
	b = b[min(int(-Address(b))&(PageBytes-1), len(b)):]
	return b[:len(b)&^(PageBytes-1)]
}

// Alignment is that of a mapping of n bytes: one that huge pages can back, if it is
// large enough for them.
func Alignment(n int) int {
	if n >= HugeBytes {
		return HugeBytes
	}
	return PageBytes
}

// Renew replaces whole pages of a mapping with zeroed private ones.
func Renew(pages []byte) error { return remap(pages, unix.PROT_READ|unix.PROT_WRITE) }

func remap(pages []byte, protection int) error {
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(unsafe.SliceData(pages)), uintptr(len(pages)), protection, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED)
	return err
}
