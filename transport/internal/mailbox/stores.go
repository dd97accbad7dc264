package mailbox

import (
	"sync/atomic"
	"time"

	"github.com/rankwire/rankwire/internal/memory"
)

// stores chooses how a writer fills its queue, whose reader may have every line
// in its cache. Now and then a piece is a sample, which both ends time. Neither time
// is enough alone: streaming stores spare the writer, and send the reader to memory.
type stores struct {
	memory.StoreTrial
	fixed   bool           // no trial is needed
	fetched *atomic.Uint32 // the reader's nanoseconds for the last sample, or 0
	written int            // bytes since that sample
	took    time.Duration  // to write it
	size    int
	touched byte // keeps the reader's loads from being optimised away
}

// sampleBytes is more than the ring or the cells hold, so one sample has been read before the next is written.
const sampleBytes = 4 * maxBulk

// newStores holds no trial on a processor whose string copy does not fetch the lines that it overwrites.
// That copy wins within a die and between dies, and the samples would cost up to a tenth.
func newStores(fetched *atomic.Uint32) stores {
	return stores{fixed: memory.GoodStrings, fetched: fetched}
}

// samples seldom times streaming, whose cost hardly changes. In the ring on Zen 3, ordinary stores
// cost a third as much within a die, and twice as much between dies.
var samples = memory.StorePlan{Streamed: 1, Ordinary: 7, Cycle: 8, Keep: 2, Margin: 1.25}

var epoch = time.Now()

// copy fills the place of a piece above claimBytes, and reports whether it is a sample.
func (s *stores) copy(dst, piece []byte) (sample bool) {
	if s.fixed {
		memory.Copy(dst, piece)
		return false
	}
	s.written += len(piece)
	if s.written < sampleBytes {
		store(dst, piece, s.Streaming())
		return false
	}
	if fetched := s.fetched.Swap(0); fetched != 0 {
		s.Record(&samples, s.took+time.Duration(fetched), s.size)
	}
	began := time.Since(epoch)
	store(dst, piece, s.StreamsNext(&samples))
	s.written, s.took, s.size = 0, time.Since(epoch)-began, len(piece)
	return true
}

// fetch is the reader's part in a sample. It only brings the lines into its cache, because
// what is then done with them varies.
func (s *stores) fetch(piece []byte) {
	began, sum := time.Since(epoch), byte(0)
	for at := 0; at < len(piece); at += slotBytes {
		sum += piece[at]
	}
	s.touched = sum
	s.fetched.Store(uint32(min(time.Since(epoch)-began, time.Second)) + 1)
}

func store(dst, piece []byte, streaming bool) {
	if streaming {
		memory.Stream(dst, piece)
	} else {
		memory.Copy(dst, piece)
	}
}
