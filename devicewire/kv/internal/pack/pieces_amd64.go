package pack

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

const line = 64

func gather(packed, cache []byte, offsets []int, width int, stream bool) {
	if _, ok := vectorizable(cache, offsets, width); ok {
		stream = stream && uintptr(unsafe.Pointer(&packed[0]))%line == 0
		gatherLines(&packed[0], &cache[0], &offsets[0], len(offsets), width, stream)
	} else {
		gatherPortable(packed, cache, offsets, width)
	}
}

func scatter(cache, packed []byte, offsets []int, width int, stream bool) {
	if aligned, ok := vectorizable(cache, offsets, width); ok && aligned && stream {
		streamLines(&cache[0], &packed[0], &offsets[0], len(offsets), width)
	} else {
		scatterPortable(cache, packed, offsets, width)
	}
}

// vectorizable reports whether the pieces start on cache lines, and whether the
// assembly loops, which check no bounds, may copy them.
func vectorizable(cache []byte, offsets []int, width int) (aligned, ok bool) {
	if !cpu.X86.HasAVX2 || width%line != 0 || width > len(cache) {
		return false, false
	}
	bits, last := uint(uintptr(unsafe.Pointer(&cache[0]))), uint(0)
	for _, at := range offsets {
		bits, last = bits|uint(at), max(last, uint(at))
	}
	return bits%line == 0, last <= uint(len(cache)-width)
}

// gatherLines prefetches the pieces ahead, which hardware cannot guess.
//
//go:noescape
func gatherLines(packed, cache *byte, offsets *int, count, width int, stream bool)

// streamLines writes past the CPU's caches.
//
//go:noescape
func streamLines(cache, packed *byte, offsets *int, count, width int)
