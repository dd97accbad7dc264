package memory

import (
	"bytes"
	"encoding/binary"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// hugePagesAllowed is false where the administrator has turned them off, which
// MADV_COLLAPSE would ignore.
var hugePagesAllowed = sync.OnceValue(func() bool {
	mode, err := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	return err == nil && !bytes.Contains(mode, []byte("[never]"))
})

// makeHuge asks for a huge page, if that makes no page resident that was not. It
// changes no contents, and reports whether the range has one now.
func makeHuge(at uintptr) bool {
	if !hugePagesAllowed() || !resident(at) {
		return false
	}
	_, _, errno := unix.Syscall(unix.SYS_MADVISE, at, HugeBytes, unix.MADV_COLLAPSE)
	return errno == 0
}

// resident reports whether each page in a huge page's range has memory of its own.
// Mincore cannot tell: it counts a page that was only read, and so maps the
// kernel's one page of zeros.
func resident(at uintptr) bool {
	const entryBytes, present, shared, exclusive = 8, 1 << 63, 1 << 61, 1 << 56
	// Raw calls, because this runs within calls that promise not to allocate.
	fd, _, errno := unix.Syscall(unix.SYS_OPENAT, 0, uintptr(unsafe.Pointer(unsafe.StringData("/proc/self/pagemap\x00"))), unix.O_RDONLY|unix.O_CLOEXEC)
	if errno != 0 {
		return false
	}
	defer unix.Close(int(fd))
	var room [HugeBytes / 4096 * entryBytes]byte
	entries := room[:HugeBytes/PageBytes*entryBytes]
	if n, _ := unix.Pread(int(fd), entries, int64(at)/int64(PageBytes)*entryBytes); n != len(entries) {
		return false
	}
	for ; len(entries) > 0; entries = entries[entryBytes:] {
		if bits := binary.NativeEndian.Uint64(entries); bits&present == 0 || bits&(shared|exclusive) == 0 {
			return false
		}
	}
	return true
}
