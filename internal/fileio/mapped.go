package fileio

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/memory"
)

// writeMapped reports whether it has stored a cluster. A full disk is only a fault here, so the
// caller then writes in a way that gives the reason.
func (f *File) writeMapped(a Access) bool {
	// Writing the last byte extends the file. Truncation could cut off what another writer has just added.
	_, end := a.reach()
	var last [1]byte
	a.Data.Pack(last[:], a.Data.Len-1)
	if _, err := f.WriteAt(last[:], end-1); err != nil {
		return false
	}
	skip := a.Base % int64(os.Getpagesize())
	pages, err := unix.Mmap(int(f.Fd()), a.Base-skip, int(end-a.Base+skip), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Munmap(pages) }() // it fails only for what is no mapping
	prefault(pages, int(skip), a)
	picked, _ := a.Where.Over(pages[skip:], a.Unit)
	_, faulted := memory.Try(func() { layout.Copy(picked, a.Data) })
	return !faulted
}

// leastPrefaulted is the bytes whose page faults cost more than a system call.
const leastPrefaulted = 32 << 10

// prefault maps in the stretches where runs lie closely, at half the cost of a fault for each page.
func prefault(pages []byte, skip int, a Access) {
	var stretches [][]byte
	total := 0
	for at := 0; at < a.Where.Size(); {
		c := clusterAt(a.Where, at, closely(a.Unit, mapBytes))
		start := (skip + c.low*a.Unit) &^ (os.Getpagesize() - 1)
		if stretch := pages[start : skip+c.high*a.Unit]; len(stretch) >= leastPrefaulted {
			stretches, total = append(stretches, stretch), total+len(stretch)
		}
		at += c.size
	}
	// A huge page is written to the disk whole, which would fill a sparse file.
	if total >= len(pages)/4 {
		preferHugePages(pages)
	}
	for _, stretch := range stretches {
		populate(stretch)
	}
}
