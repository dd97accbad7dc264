package fileio

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// lock waits for a range of bytes. It is the only lock of this File until unlock.
func (f *File) lock(write bool, low, high int64) error {
	request := unix.Flock_t{Type: unix.F_RDLCK, Whence: io.SeekStart, Start: low, Len: high - low}
	if write {
		request.Type = unix.F_WRLCK
	}
	f.locker.Lock()
	for {
		err := unix.FcntlFlock(f.Fd(), waitForLock, &request)
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			f.locker.Unlock()
			return &os.PathError{Op: "lock", Path: f.Name(), Err: err}
		}
	}
}

func (f *File) unlock() {
	_ = unix.FcntlFlock(f.Fd(), waitForLock, &unix.Flock_t{Type: unix.F_UNLCK}) // closing the file also unlocks it
	f.locker.Unlock()
}

// Lockable returns why the file system has no locks, or nil.
func (f *File) Lockable() error {
	if err := unix.FcntlFlock(f.Fd(), unix.F_GETLK, &unix.Flock_t{Type: unix.F_RDLCK, Len: 1}); err != nil {
		return &os.PathError{Op: "lock", Path: f.Name(), Err: err}
	}
	return nil
}
