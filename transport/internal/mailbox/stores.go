package mailbox

import (
	"time"

	"github.com/rankwire/rankwire/internal/memory"
)

// stores chooses how a writer fills its queue, whose reader has every line of the last lap
// in its cache. It times one piece now and then.
type stores struct {
	memory.StoreTrial
	written int // bytes since the last sample
}

const (
	// claimBytes is the largest piece whose lines the writer can take back ahead of time.
	// Such pieces always get ordinary stores.
	claimBytes  = 4 << 10
	sampleBytes = 512 << 10
)

// samples seldom times streaming, whose cost hardly changes. On an EPYC, ordinary stores
// cost twice as much within a die, and six times as much between dies.
var samples = memory.StorePlan{Streamed: 1, Ordinary: 7, Cycle: 8, Keep: 2, Margin: 3.5}

var epoch = time.Now()

func (s *stores) copy(dst, piece []byte) {
	if len(piece) <= claimBytes {
		memory.Copy(dst, piece)
		return
	}
	s.written += len(piece)
	if s.written < sampleBytes {
		store(dst, piece, s.Streaming())
		return
	}
	s.written = 0
	began := time.Since(epoch)
	store(dst, piece, s.StreamsNext(&samples))
	s.Record(&samples, time.Since(epoch)-began, len(piece))
}

func store(dst, piece []byte, streaming bool) {
	if streaming {
		memory.Stream(dst, piece)
	} else {
		memory.Copy(dst, piece)
	}
}
