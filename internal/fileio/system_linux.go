package fileio

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// These locks belong to the open file, so they survive the closing of another descriptor.
const waitForLock = unix.F_OFD_SETLKW

// Local reports whether the file is on a file system of this host, on which [Map] is safe.
func (f *File) Local() bool {
	var system unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &system) != nil {
		return false
	}
	switch system.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return true
	}
	return false
}

// reserve sets space aside for the first bytes of the file, and extends it to them.
func (f *File) reserve(size int64) error {
	for {
		err := unix.Fallocate(int(f.Fd()), 0, 0, size)
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &os.PathError{Op: "allocate", Path: f.Name(), Err: err}
		}
	}
}

// These two are advice. Without it the stores fault the pages in.

func preferHugePages(pages []byte) { _ = unix.Madvise(pages, unix.MADV_HUGEPAGE) }
func populate(pages []byte)        { _ = unix.Madvise(pages, unix.MADV_POPULATE_WRITE) }
