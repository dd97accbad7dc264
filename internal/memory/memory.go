// Package memory has the processor-level primitives of moving bytes between
// cores: copies, prefetches, the store that publishes them, and the pages under them.
package memory

// Copy copies src to the start of dst. They must not overlap.
func Copy(dst, src []byte) { Move(dst, src, 0) }

// Stream is Copy around the caches, for a destination that another core holds.
func Stream(dst, src []byte) { Move(dst, src, CacheBytes) }

// Move is Stream for a part of more data than the caches hold, and otherwise Copy.
func Move(dst, src []byte, total int) {
	if len(src) < vectorBytes {
		copy(dst, src)
		return
	}
	copyLarge(dst[:len(src)], src, total >= CacheBytes)
}

// CacheBytes is where a result and its source no longer fit in a last-level cache. Below it,
// streaming stores take up to twice as long as ordinary ones.
const CacheBytes = 12 << 20

// vectorBytes is where the built-in copy turns to string instructions, which only
// some processors run well, and those not at every distance between the buffers.
const vectorBytes = 2048
