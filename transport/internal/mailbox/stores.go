package mailbox

import (
	"time"

	"github.com/rankwire/rankwire/internal/memory"
)

// stores chooses how a writer fills its queue. The reader has every line of the last lap in
// its cache. Ordinary stores must take each line back, which is cheap if the two cores share a
// cache and several times dearer if not. Streaming stores go around the caches, at the same
// middling cost wherever the reader is.
//
// Which is better differs between processors, and changes when a rank or a virtual core
// moves. So the writer now and then times a piece with each.
type stores struct {
	streaming bool
	written   int // bytes since the last sample
	samples   uint
	// The latest costs of each kind, in picoseconds a byte. An interruption only ever adds to
	// a cost, so the lower of two counts.
	cached, streamed [2]int64
}

const (
	// claimBytes is the largest piece whose lines the writer can take back ahead of time.
	// Such pieces always get ordinary stores.
	claimBytes  = 4 << 10
	sampleBytes = 512 << 10
)

var epoch = time.Now()

func (s *stores) copy(dst, piece []byte) {
	if len(piece) <= claimBytes {
		memory.Copy(dst, piece)
		return
	}
	s.written += len(piece)
	if s.written < sampleBytes {
		store(dst, piece, s.streaming)
		return
	}
	began := time.Since(epoch)
	store(dst, piece, s.samplesStreaming())
	s.record(1000 * (time.Since(epoch) - began).Nanoseconds() / int64(len(piece)))
}

func store(dst, piece []byte, streaming bool) {
	if streaming {
		memory.Stream(dst, piece)
	} else {
		memory.Copy(dst, piece)
	}
}

// samplesStreaming says which kind the next sample times. The cost of streaming hardly changes.
func (s *stores) samplesStreaming() bool { return s.samples%8 == 0 }

func (s *stores) record(cost int64) {
	costs := &s.cached
	if s.samplesStreaming() {
		costs = &s.streamed
	}
	costs[0], costs[1] = cost, costs[0]
	if costs[1] == 0 {
		costs[1] = cost
	}
	s.written = 0
	s.samples++
	// Streaming also makes the reader go to memory, so it must win by far. On an EPYC, ordinary
	// stores cost twice as much within a die, and six times as much between dies.
	s.streaming = 2*min(s.cached[0], s.cached[1]) > 7*min(s.streamed[0], s.streamed[1])
}
