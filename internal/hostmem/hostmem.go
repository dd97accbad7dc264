// Package hostmem lets the processes of a host map each other's buffers where no transport
// does it. Each buffer is backed by a file in memory that has no name in any directory, so
// nothing is left behind after a kill.
package hostmem

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/memory"
)

// Handle is what another process needs to map part of a buffer. The zero Handle is none.
type Handle struct {
	Process, Descriptor, Offset int64
	// Token is in the file's name. It tells the file from whatever else has those numbers,
	// as in another container.
	Token uint64
}

func (h Handle) name() string { return fmt.Sprintf("rankwire-%016x", h.Token) }

// Table is one rank's buffers, and its views of others'. The zero value is empty.
type Table struct {
	buffers map[uintptr]buffer
	views   [][]byte
}

type buffer struct {
	pages  []byte
	handle Handle
}

// Back makes untouched pages mappable. Where the system refuses, they stay private, and get
// no Handle.
func (t *Table) Back(pages []byte) {
	h := Handle{Process: int64(os.Getpid()), Token: rand.Uint64()}
	descriptor, err := back(pages, h.name())
	if err != nil {
		return
	}
	h.Descriptor = int64(descriptor)
	if t.buffers == nil {
		t.buffers = map[uintptr]buffer{}
	}
	t.buffers[memory.Address(pages)] = buffer{pages, h}
}

// Forget follows Back, before the pages are unmapped. Views of them stay valid.
func (t *Table) Forget(pages []byte) {
	if b, ok := t.buffers[memory.Address(pages)]; ok {
		unix.Close(int(b.handle.Descriptor))
		delete(t.buffers, memory.Address(pages))
	}
}

// Handle returns the handle of part of a buffer, or none.
func (t *Table) Handle(part []byte) Handle {
	for start, b := range t.buffers {
		if memory.Overlap(b.pages, part) {
			b.handle.Offset = int64(memory.Address(part) - start)
			return b.handle
		}
	}
	return Handle{}
}

// Map returns n bytes of another rank's buffer, which stay mapped until Unmap or Close.
func (t *Table) Map(h Handle, n int) ([]byte, error) {
	if h == (Handle{}) {
		return nil, errors.New("it is not from Alloc, or the system cannot share it")
	}
	path := fmt.Sprintf("/proc/%d/fd/%d", h.Process, h.Descriptor)
	if target, _ := os.Readlink(path); target != "/memfd:"+h.name()+" (deleted)" {
		return nil, errors.New("its process cannot be seen from this one")
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	skip := int(h.Offset) % memory.PageBytes
	view, err := unix.Mmap(int(file.Fd()), h.Offset-int64(skip), skip+n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	t.views = append(t.views, view)
	return view[skip:], nil
}

// Unmap ends a result of Map.
func (t *Table) Unmap(view []byte) {
	if i := slices.IndexFunc(t.views, func(pages []byte) bool { return memory.Overlap(pages, view) }); i >= 0 {
		_ = unix.Munmap(t.views[i]) // it fails only for what is no mapping
		t.views = slices.Delete(t.views, i, i+1)
	}
}

// Close forgets the buffers and unmaps the views.
func (t *Table) Close() (err error) {
	for _, b := range t.buffers {
		t.Forget(b.pages)
	}
	for _, view := range t.views {
		err = errors.Join(err, unix.Munmap(view))
	}
	t.views = nil
	return err
}
