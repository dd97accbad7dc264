package cpu

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages asks for huge pages, which make both the first touch and the
// scattered writes of a deal several times cheaper. A refusal costs only speed.
func adviseHugePages(slab []uint64) {
	const hugePage = 2 << 20
	if size := 8 * len(slab); size >= 2*hugePage {
		start := unsafe.Pointer(&slab[0])
		skip := int(-uintptr(start) & uintptr(os.Getpagesize()-1))
		_ = unix.Madvise(unsafe.Slice((*byte)(start), size)[skip:], unix.MADV_HUGEPAGE)
	}
}
