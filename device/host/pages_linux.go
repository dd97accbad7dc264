package host

import "golang.org/x/sys/unix"

// preferHugePages spares poisoning most of its page faults. It is only advice.
func preferHugePages(p []byte) { _ = unix.Madvise(p, unix.MADV_HUGEPAGE) }
