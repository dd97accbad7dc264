package engine

import (
	"math/bits"

	"github.com/rankwire/rankwire/internal/memory"
)

// relayBytes is the most that a relay holds. A larger buffer has whole huge pages of its own.
const relayBytes = memory.HugeBytes

// relay is a shared buffer into which a rank copies once what many peers are to read. From
// ordinary memory each would have the kernel pin every small page, and all under one lock.
type relay struct {
	shared *sharedBuffers
	buf    []byte
	user   *run // whose sends read it
}

// fill returns a copy of data that lasts until the run is unloaded, or nil if there is no room.
func (y *relay) fill(r *run, data []byte) []byte {
	if y.user != nil || len(data) > len(y.buf) && !y.grow(len(data)) {
		return nil
	}
	y.user = r
	memory.Copy(y.buf, data)
	return y.buf[:len(data)]
}

// grow ignores errors, because the data can go without a relay.
func (y *relay) grow(n int) bool {
	if n > relayBytes || y.shared.closed {
		return false
	}
	_ = y.release()
	y.buf, _ = y.shared.alloc(1 << bits.Len(uint(n-1)))
	return y.buf != nil
}

// release frees the buffer, of which no loan is current.
func (y *relay) release() error {
	buf := y.buf
	if buf == nil {
		return nil
	}
	y.buf = nil
	return y.shared.release(buf, y.shared.direct)
}

// relayFan takes the fanned sends of one span with which a run's steps begin, if they gain from
// the relay, and reports whether it did. It leaves the last of them as the first step.
func (cs *collectives) relayFan(r *run, first *peer, data []byte) bool {
	n := 1
	for n < len(r.steps) && r.steps[n].Fanned && r.steps[n].A == r.steps[0].A {
		n++
	}
	if n == 1 || first.Direct.Registered(data) || cs.heat.Huge(data) {
		return false
	}
	copied := cs.relay.fill(r, data)
	if copied == nil {
		return false
	}
	for _, s := range r.steps[:n] {
		cs.sender.sendOffered(r.comm, cs.peers.get(r.comm.members[s.Peer]), s.Peer, r.tag, r.hash, copied).parent = r
	}
	r.sends, r.steps = r.sends+n, r.steps[n-1:]
	return true
}
