package memory

import (
	"slices"
	"time"
)

// A StoreTrial chooses how to fill memory that another core reads. Ordinary stores must
// take each line back from that core, which is cheap if the two share a cache and several
// times dearer if not. Streaming stores go around the caches, at the same middling cost
// wherever the reader is.
//
// Which is better differs between processors, and changes when a rank or a virtual core
// moves, so the writer times both again and again. The zero value favours ordinary stores.
type StoreTrial struct {
	streaming bool
	turn      int // within the cycle
	// The latest costs of each kind, in nanoseconds a byte, newest first.
	streamed, ordinary [4]float32
}

// A StorePlan is a trial's cycle of copies: a phase with streaming stores, a phase with
// ordinary ones, and the rest with whichever won.
type StorePlan struct {
	Streamed, Ordinary, Cycle int // the lengths of the phases and of the whole
	// Settle is how many copies at the start of a phase do not count, because they still
	// find the caches as the other kind left them.
	Settle int
	// Keep is how many costs of each kind are remembered, from 1 to 4. An interruption only
	// ever adds to a cost, so the lowest counts.
	Keep int
	// Margin is the factor by which streaming must win, since it sends the reader to memory.
	Margin float32
}

// Streaming reports whether streaming stores have won.
func (t *StoreTrial) Streaming() bool { return t.streaming }

// StreamsNext reports whether the cycle's next copy is to use streaming stores.
func (t *StoreTrial) StreamsNext(p *StorePlan) bool {
	return t.turn < p.Streamed || t.turn >= p.Streamed+p.Ordinary && t.streaming
}

// Record counts that copy, of n bytes.
func (t *StoreTrial) Record(p *StorePlan, took time.Duration, n int) {
	cost := float32(took+1) / float32(n)
	switch {
	case t.turn >= p.Settle && t.turn < p.Streamed:
		remember(t.streamed[:p.Keep], cost)
	case t.turn >= p.Streamed+p.Settle && t.turn < p.Streamed+p.Ordinary:
		remember(t.ordinary[:p.Keep], cost)
	}
	t.turn = (t.turn + 1) % p.Cycle
	t.streaming = slices.Min(t.ordinary[:p.Keep]) > p.Margin*slices.Min(t.streamed[:p.Keep])
}

// remember puts a cost first. The first ever also fills the empty places.
func remember(costs []float32, cost float32) {
	copy(costs[1:], costs)
	for i := range costs {
		if i == 0 || costs[i] == 0 {
			costs[i] = cost
		}
	}
}
