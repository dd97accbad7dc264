package pack

import (
	"hash/crc32"
	"time"

	"github.com/rankwire/rankwire/internal/memory"
)

// streamBytes is the size of a step from which its destination is written past
// the CPU's caches: it would not stay in them, and fetching it first would halve
// the rate.
const streamBytes = 1 << 20

// trialBytes is the smallest copy that is worth timing.
const trialBytes = 64 << 10

// storePlan times the kinds of store into shared slots. A phase outlasts a ring of slots.
var storePlan = memory.StorePlan{Streamed: 8, Ordinary: 8, Cycle: 256, Settle: 4, Keep: 4, Margin: 1.2}

// A Host copies on the CPU. It is for one goroutine at a time.
type Host struct {
	Buffers [][]byte // the cache
	// Shared says that another core reads what is gathered.
	Shared bool

	stores    memory.StoreTrial
	streaming bool // the kind of store that gathers now
	heat      memory.Heat
	scratch   [batchLen]int
}

// Copy moves the bytes of t's packed form that start at from and fill packed.
func (h *Host) Copy(t *Table, from int, packed []byte) {
	if h.Shared && t.direction == Gather && len(packed) >= trialBytes {
		h.streaming = h.stores.StreamsNext(&storePlan)
		defer func(start time.Time, n int) { h.stores.Record(&storePlan, time.Since(start), n) }(time.Now(), len(packed))
	}
	h.heat.Note(packed)
	for b := range t.batches(from, from+len(packed), &h.scratch) {
		n := b.width * len(b.offsets)
		h.heat.Sample(&h.Buffers[b.buffer][b.offsets[0]], n)
		if t.direction == Gather {
			gather(packed[:n], h.Buffers[b.buffer], b.offsets, b.width, h.streaming)
		} else {
			scatter(h.Buffers[b.buffer], packed[:n], b.offsets, b.width, t.bytes >= streamBytes)
		}
		packed = packed[n:]
	}
}

// Sum returns a checksum of packed.
func (*Host) Sum(packed []byte) uint64 {
	return uint64(crc32.Checksum(packed, crc32.MakeTable(crc32.Castagnoli)))
}

func gatherPortable(packed, cache []byte, offsets []int, width int) {
	for i, at := range offsets {
		copy(packed[i*width:][:width], cache[at:at+width:len(cache)])
	}
}

func scatterPortable(cache, packed []byte, offsets []int, width int) {
	for i, at := range offsets {
		copy(cache[at:at+width:len(cache)], packed[i*width:][:width])
	}
}
