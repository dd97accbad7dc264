package shm

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/memory"
)

// heap hands out this rank's region of the file as shared buffers, and maps the
// other ranks' regions.
type heap struct {
	file *os.File
	me   int
	// windows maps the start of each rank's region. A larger window is added when
	// the last is too small; slices of the earlier ones stay valid.
	windows [][][]byte
	rooms   [][]byte    // the mappings around them
	free    []extent    // ascending, and never adjacent
	used    map[int]int // lengths by offset
}

type extent struct{ at, n int }

func newHeap(file *os.File, me, ranks int) heap {
	return heap{file: file, me: me, windows: make([][][]byte, ranks), free: []extent{{0, regionBytes}}, used: map[int]int{}}
}

func regionAt(rank int) int { return (rank + 1) * regionBytes }

func (h *heap) slice(rank, at, n int) ([]byte, error) {
	w := h.windows[rank]
	if len(w) == 0 || len(w[len(w)-1]) < at+n {
		larger, err := h.mapAligned(regionAt(rank), max(64<<20, 1<<bits.Len(uint(at+n-1))))
		if err != nil {
			return nil, err
		}
		w = append(w, larger)
		h.windows[rank] = w
	}
	return w[len(w)-1][at : at+n : at+n], nil
}

// mapAligned maps part of the file where huge pages can back it.
func (h *heap) mapAligned(at, n int) ([]byte, error) {
	room, err := unix.Mmap(-1, 0, n+memory.HugeBytes, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	h.rooms = append(h.rooms, room)
	window := room[-address(room)%memory.HugeBytes:][:n]
	_, err = unix.MmapPtr(int(h.file.Fd()), int64(at), unsafe.Pointer(&window[0]), uintptr(n), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_FIXED)
	return window, err
}

// offset finds buf in this rank's region.
func (h *heap) offset(buf []byte) (int, bool) {
	if h.windows == nil {
		return 0, false
	}
	for _, w := range h.windows[h.me] {
		if at := address(buf) - address(w); at < uintptr(len(w)) {
			return int(at), true
		}
	}
	return 0, false
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Alloc implements [transport.Direct].
func (t *Transport) Alloc(n int) ([]byte, error) {
	h := &t.heap
	i := slices.IndexFunc(h.free, func(e extent) bool { return e.n >= n })
	if i < 0 || n > physicalBytes() {
		return nil, fmt.Errorf("%d bytes of shared memory are more than this host has", n)
	}
	at, size := h.free[i].at, pages(n)
	buf, err := h.slice(h.me, at, n)
	if err == nil { // a write after Release may have left something there
		err = discard(h.file, regionAt(h.me)+at, size)
	}
	if err == nil {
		err = reserve(h.file, regionAt(h.me)+at, size)
	}
	if err != nil {
		return nil, fmt.Errorf("allocate %d bytes of shared memory: %w", n, err)
	}
	if h.free[i] = (extent{at + size, h.free[i].n - size}); h.free[i].n == 0 {
		h.free = slices.Delete(h.free, i, i+1)
	}
	h.used[at] = size
	return buf, nil
}

// Release implements [transport.Direct].
func (t *Transport) Release(buf []byte) bool {
	h := &t.heap
	at, ok := h.offset(buf)
	size := h.used[at]
	if !ok || size == 0 {
		return false
	}
	delete(h.used, at)
	if discard(h.file, regionAt(h.me)+at, size) != nil {
		return true // not zeroed, so never handed out again
	}
	i, _ := slices.BinarySearchFunc(h.free, at, func(e extent, at int) int { return e.at - at })
	h.free = slices.Insert(h.free, i, extent{at, size})
	for _, left := range []int{i, i - 1} {
		if left >= 0 && left+1 < len(h.free) && h.free[left].at+h.free[left].n == h.free[left+1].at {
			h.free[left].n += h.free[left+1].n
			h.free = slices.Delete(h.free, left+1, left+2)
		}
	}
	return true
}

// Mapped implements [transport.Direct].
func (t *Transport) Mapped(buf []byte) bool {
	_, ok := t.heap.offset(buf)
	return ok
}

func (h *heap) close() (err error) {
	for _, w := range h.rooms {
		err = errors.Join(err, unix.Munmap(w))
	}
	h.windows, h.rooms = nil, nil
	return err
}
