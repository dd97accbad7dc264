package shm

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/memory"
)

// heap backs this rank's shared buffers with its region of the file, and maps the
// other ranks' regions.
type heap struct {
	file    *os.File
	me      int
	buffers []*buffer // by ascending address
	free    extents
	// suspect has the extents of released buffers that a peer may still store into.
	// They are used again only when the region has no other room.
	suspect []extent

	// windows maps the start of each rank's region. A larger window is added when
	// the last is too small; slices of the earlier ones stay valid.
	windows  [][][]byte
	mappings [][]byte // around the windows
}

// buffer is a registered buffer.
type buffer struct {
	memory []byte
	offset int  // in the region
	viewed bool // peers hold lasting views of it
	// detached says that some of its pages have left the file, to escape a stopped
	// writer. It is ordinary memory from then on.
	detached bool
}

func newHeap(file *os.File, me, ranks int) heap {
	return heap{file: file, me: me, windows: make([][][]byte, ranks), free: extents{{0, regionBytes}}}
}

func regionAt(rank int) int { return (rank + 1) * regionBytes }

// view maps n bytes of another rank's region.
func (h *heap) view(rank, at, n int) ([]byte, error) {
	w := h.windows[rank]
	if len(w) == 0 || len(w[len(w)-1]) < at+n {
		larger, err := h.mapWindow(regionAt(rank), max(memory.HugeBytes, 1<<bits.Len(uint(at+n-1))))
		if err != nil {
			return nil, err
		}
		w = append(w, larger)
		h.windows[rank] = w
	}
	return w[len(w)-1][at : at+n : at+n], nil
}

// mapWindow maps part of the file where huge pages can back it.
func (h *heap) mapWindow(at, n int) ([]byte, error) {
	mapping, err := unix.Mmap(-1, 0, n+memory.HugeBytes, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	h.mappings = append(h.mappings, mapping)
	window := mapping[-memory.Address(mapping)%memory.HugeBytes:][:n]
	return window, h.mapOver(window, at)
}

func (h *heap) mapOver(pages []byte, at int) error {
	_, err := unix.MmapPtr(int(h.file.Fd()), int64(at), unsafe.Pointer(&pages[0]), uintptr(len(pages)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_FIXED)
	return err
}

// search returns the index of the first buffer that ends after the start of buf.
func (h *heap) search(buf []byte) int {
	i, _ := slices.BinarySearchFunc(h.buffers, memory.Address(buf), func(b *buffer, at uintptr) int {
		return cmp.Compare(memory.Address(b.memory)+uintptr(len(b.memory))-1, at)
	})
	return i
}

// find returns the registered buffer in which buf starts, or nil.
func (h *heap) find(buf []byte) *buffer {
	if len(h.buffers) == 0 {
		return nil
	}
	if i := h.search(buf); i < len(h.buffers) && memory.Address(h.buffers[i].memory) <= memory.Address(buf) {
		return h.buffers[i]
	}
	return nil
}

// Register implements [transport.Direct].
func (t *Transport) Register(buf []byte) error {
	h := &t.heap
	at, ok := h.take(len(buf))
	if !ok {
		return errors.New("this host has less memory than that")
	}
	start := regionAt(h.me) + at
	err := discard(h.file, start, len(buf)) // a suspect extent may hold late stores
	if err == nil {
		err = reserve(h.file, start, len(buf))
	}
	if err == nil {
		err = h.mapOver(buf, start)
	}
	if err != nil {
		h.free.give(extent{at, len(buf)})
		return errors.Join(fmt.Errorf("shared memory: %w", err), discard(h.file, start, len(buf)))
	}
	h.buffers = slices.Insert(h.buffers, h.search(buf), &buffer{memory: buf, offset: at})
	return nil
}

// take finds room for n bytes in this rank's region.
func (h *heap) take(n int) (at int, ok bool) {
	if n > physicalBytes() {
		return 0, false
	}
	if at, ok = h.free.take(n); ok {
		return at, true
	}
	for _, e := range h.suspect {
		h.free.give(e)
	}
	h.suspect = nil
	return h.free.take(n)
}

// Unregister implements [transport.Direct].
func (t *Transport) Unregister(buf []byte) {
	h := &t.heap
	i := h.search(buf)
	b := h.buffers[i]
	h.buffers = slices.Delete(h.buffers, i, i+1)
	_ = discard(h.file, regionAt(h.me)+b.offset, len(buf)) // Register tries again, and reports
	if e := (extent{b.offset, len(buf)}); b.viewed || b.detached {
		h.suspect = append(h.suspect, e)
	} else {
		h.free.give(e)
	}
}

// Registered implements [transport.Direct].
func (t *Transport) Registered(buf []byte) bool {
	b := t.heap.find(buf)
	return b != nil && !b.detached
}

// detach puts private pages in place of the whole pages of buf, so that a peer's
// stores into the file no longer reach it. It refuses if that would cut off views.
func (h *heap) detach(buf []byte) bool {
	b := h.find(buf)
	if b.viewed {
		return false
	}
	b.detached = true
	return memory.Renew(memory.WholePages(buf)) == nil
}

func (h *heap) close() (err error) {
	for _, m := range h.mappings {
		err = errors.Join(err, unix.Munmap(m))
	}
	h.windows, h.mappings, h.buffers = nil, nil, nil
	return err
}
