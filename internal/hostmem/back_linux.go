package hostmem

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// back maps a new file in place of some pages, and returns its descriptor.
func back(pages []byte, name string) (int, error) {
	descriptor, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return 0, err
	}
	var limit unix.Rlimit
	err = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	if err == nil && uint64(descriptor) > limit.Cur/2 { // the rest are the program's
		err = unix.EMFILE
	}
	if err == nil {
		err = unix.Ftruncate(descriptor, int64(len(pages)))
	}
	if err == nil {
		_, err = unix.MmapPtr(descriptor, 0, unsafe.Pointer(&pages[0]), uintptr(len(pages)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_FIXED)
	}
	if err != nil {
		unix.Close(descriptor)
	}
	return descriptor, err
}
