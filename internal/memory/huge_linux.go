package memory

import (
	"bytes"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// hugePagesAllowed is false where the administrator has turned them off, which
// MADV_COLLAPSE would ignore.
var hugePagesAllowed = sync.OnceValue(func() bool {
	mode, err := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	return err == nil && !bytes.Contains(mode, []byte("[never]"))
})

// makeHuge asks for a huge page. It changes no contents, and may be refused.
func makeHuge(at uintptr) {
	if hugePagesAllowed() {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, at, HugeBytes, unix.MADV_COLLAPSE)
	}
}
