package pack

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	line = 64
	// Hardware prefetching cannot guess the next piece, so the loops fetch the
	// one that is about this many bytes ahead.
	prefetchBytes = 4096
	// widestPrefetched is the widest piece that is worth fetching whole.
	widestPrefetched = 16 << 10
)

func gather(packed, cache []byte, offsets []int, width int) {
	if _, ok := vectorizable(cache, offsets, width); !ok {
		gatherPortable(packed, cache, offsets, width)
		return
	}
	gatherLines(&packed[0], &cache[0], &offsets[0], len(offsets), width, ahead(width))
}

func scatter(cache, packed []byte, offsets []int, width int, stream bool) {
	switch aligned, ok := vectorizable(cache, offsets, width); {
	case !ok:
		scatterPortable(cache, packed, offsets, width)
	case aligned && stream:
		streamLines(&cache[0], &packed[0], &offsets[0], len(offsets), width)
	default:
		scatterLines(&cache[0], &packed[0], &offsets[0], len(offsets), width, ahead(width))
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

func ahead(width int) int {
	if width > widestPrefetched {
		return 0
	}
	return (prefetchBytes + width - 1) / width
}

//go:noescape
func gatherLines(packed, cache *byte, offsets *int, count, width, ahead int)

//go:noescape
func scatterLines(cache, packed *byte, offsets *int, count, width, ahead int)

//go:noescape
func streamLines(cache, packed *byte, offsets *int, count, width int)
