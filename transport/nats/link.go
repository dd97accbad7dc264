package nats

import (
	"bytes"
	"crypto/cipher"
	"time"

	"github.com/rankwire/rankwire/transport/internal/stream"
)

const (
	// A sender that has heard nothing asks after firstProbe, and then at
	// doubling intervals up to lastProbe.
	firstProbe = 100 * time.Millisecond
	lastProbe  = 2 * time.Second
)

// link is the protocol state for both directions with one peer. Positions count
// the bytes of a direction's stream.
//
// A receiver accepts only the next bytes. On seeing later ones it reports a gap,
// and the sender goes back to what was acknowledged and starts a new epoch. A
// report names the epoch that it saw, so the many reports of one loss cause one
// repeat. A silent receiver is only probed, which shows it any gap and costs a
// paused rank no memory.
type link struct {
	peer       int
	seal, open cipher.AEAD
	counter    uint64 // messages sealed

	unacked bytes.Buffer // the outgoing stream from acked on
	acked   uint64       // the peer has all before this
	next    uint64       // where the next message starts
	credit  uint64       // the peer has consumed all before this
	epoch   uint32
	refused bool // the caller is waiting for room
	// The wait is summed from the intervals between probes, not read from a clock, so
	// that a stop of this process counts for one interval at most.
	waited  time.Duration // since the last sign of progress
	probeAt time.Time     // zero unless waiting
	backoff time.Duration

	inbox     [][]byte // received and not consumed
	received  uint64
	consumed  uint64
	confirmed uint64 // received, as last reported
	credited  uint64 // consumed, as last reported
	gap       uint32 // the epoch to report, or 0
	ackNow    bool

	busy, readable bool  // is in that list of the Transport
	cause          error // why the link has failed

	// Only the caller touches these.
	parser     stream.Parser
	delivering [][]byte
	ended      bool
}

func (l *link) end() uint64 { return l.acked + uint64(l.unacked.Len()) }

// room returns how many more bytes the link may take.
func (l *link) room(window int) int { return window - int(l.end()-l.credit) }

// waiting reports whether the sender needs to hear from the peer.
func (l *link) waiting() bool { return l.unacked.Len() > 0 || l.refused }

// accept applies a message from the peer, and reports whether the caller has
// something new to do. It keeps data.
func (l *link) accept(e envelope, data []byte) (news bool) {
	if e.received > l.acked && e.received <= l.end() {
		l.unacked.Next(int(e.received - l.acked))
		l.acked, l.next = e.received, max(l.next, e.received)
		l.waited, l.probeAt = 0, time.Time{}
	} else if l.unacked.Len() == 0 {
		l.waited = 0 // the peer is there, and only slow to poll
	}
	if e.consumed > l.credit && e.consumed <= l.acked {
		news = l.refused
		l.credit, l.refused = e.consumed, false
	}
	if e.gap == l.epoch {
		l.next = l.acked
		l.epoch++
	}

	switch end := e.position + uint64(len(data)); {
	case e.position > l.received:
		l.gap, l.ackNow = max(l.gap, e.epoch), true
	case end > l.received:
		l.inbox = append(l.inbox, data[l.received-e.position:])
		l.received, news = end, true
	}
	l.ackNow = l.ackNow || e.probe
	return news
}

// outgoing returns the link's next message, if one is due. The data is valid
// until l changes. A tick sends an acknowledgement that has found no data to
// travel with.
func (l *link) outgoing(maxData int, now time.Time, tick bool) (e envelope, data []byte, due bool) {
	data = l.unacked.Bytes()[l.next-l.acked:]
	data = data[:min(len(data), maxData)]
	e = envelope{position: l.next, received: l.received, consumed: l.consumed, epoch: l.epoch, gap: l.gap}
	switch {
	case !l.waiting():
		l.waited, l.probeAt = 0, time.Time{}
	case l.probeAt.IsZero():
		l.backoff, l.probeAt = firstProbe, now.Add(firstProbe)
	case now.After(l.probeAt):
		l.waited += l.backoff
		l.backoff = min(2*l.backoff, lastProbe)
		l.probeAt, e.probe = now.Add(l.backoff), true
	}
	due = len(data) > 0 || e.probe || l.ackNow || tick && l.received > l.confirmed
	if due {
		l.next += uint64(len(data))
		l.confirmed, l.credited, l.gap, l.ackNow = l.received, l.consumed, 0, false
	}
	return e, data, due
}
