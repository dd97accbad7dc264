// Package memory has the processor-level primitives of moving bytes between
// cores: copies, prefetches and the store that publishes them.
package memory

// Copy copies src to the start of dst. They must not overlap.
func Copy(dst, src []byte) {
	if len(src) < vectorBytes {
		copy(dst, src)
		return
	}
	copyLarge(dst[:len(src)], src, false)
}

// Stream is Copy around the caches, for a destination that another core holds
// or that no cache could.
func Stream(dst, src []byte) {
	if len(src) < vectorBytes {
		copy(dst, src)
		return
	}
	copyLarge(dst[:len(src)], src, true)
}

// vectorBytes is where the built-in copy turns to string instructions, which
// some processors run slowly at some distances between the buffers.
const vectorBytes = 2048
