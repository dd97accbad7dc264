//go:build !linux

package fileio

import (
	"errors"

	"golang.org/x/sys/unix"
)

const waitForLock = unix.F_SETLKW

// Local reports whether the file is known to be on a file system on which [Map] is safe.
func (f *File) Local() bool { return false }

func (f *File) reserve(int64) error { return errors.ErrUnsupported }

func preferHugePages([]byte) {}
func populate([]byte)        {}
