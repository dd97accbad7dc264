package tcp

import (
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/internal/stream"
)

const (
	// copyLimit is the largest payload that is always copied next to its header.
	// A larger one is written from where it lies, unless it can share a write.
	copyLimit = 8 << 10

	// holdLimit is how many bytes a link collects before it writes them. With one
	// more small frame they still fit the kernel's largest packet, of 64 KiB.
	holdLimit = 55 << 10
)

// pipe is a connection's stream of bytes, with or without TLS. Nothing blocks.
type pipe interface {
	// read fills p and then q with what has arrived. If more is false, the
	// poller will report any bytes that remain.
	read(p, q []byte) (n int, more bool, err error)

	// write takes what it can of p and then q. If done is false, some bytes
	// were not taken or have not left.
	write(p, q []byte) (n int, done bool, err error)
}

// link is both directions of the connection with one peer.
type link struct {
	peer   int
	socket *socket // nil until connected
	pipe   pipe
	parser stream.Parser

	held    []byte // taken, and not yet written
	stalled bool   // the last write left something behind
	burst   bool   // has begun a frame since the last Flush
	used    bool   // is in Transport.used
	unread  bool   // is in Transport.unread
	cause   error  // why frames are discarded
	ended   bool   // Broken has been reported
}

// fail makes l discard frames.
func (l *link) fail(cause error) {
	if l.cause == nil {
		l.cause, l.held, l.stalled = cause, nil, false
	}
}

// Begin implements [transport.Transport].
func (t *Transport) Begin(to int, h *transport.Header, payload []byte) (int, bool) {
	l := t.links[to]
	if l == nil || l.pipe == nil {
		l = t.link(to)
		t.connector.request(to)
	}
	if len(l.held) >= holdLimit {
		t.write(l, nil)
		if len(l.held) >= holdLimit {
			return 0, false
		}
	}
	if l.cause != nil {
		return len(payload), true
	}
	first := !l.burst
	l.burst = true
	t.use(l)
	l.held = stream.AppendHeader(l.held, h)
	if len(payload) > copyLimit && (first || len(l.held)+len(payload) > holdLimit) {
		return t.write(l, payload), true
	}
	l.held = append(l.held, payload...)
	if first {
		t.write(l, nil)
	}
	return len(payload), true
}

// Continue implements [transport.Transport].
func (t *Transport) Continue(to int, rest []byte) int {
	t.use(t.links[to])
	return t.write(t.links[to], rest)
}

// Flush implements [transport.Transport].
func (t *Transport) Flush() bool {
	if len(t.used) == 0 {
		return true
	}
	t.adopt()
	left := t.used[:0]
	for _, l := range t.used {
		if len(l.held) > 0 || l.stalled {
			t.write(l, nil)
		}
		l.burst = false
		l.used = l.stalled
		if l.used {
			left = append(left, l)
		}
	}
	t.used = left
	return len(left) == 0
}

func (t *Transport) use(l *link) {
	if !l.used {
		l.used = true
		t.used = append(t.used, l)
	}
}

// write sends the held bytes and then payload, and returns how much of payload
// was taken.
func (t *Transport) write(l *link, payload []byte) int {
	if l.cause != nil {
		return len(payload)
	}
	if l.pipe == nil {
		l.stalled = true
		return 0
	}
	n, done, err := l.pipe.write(l.held, payload)
	if err != nil {
		// Reading reports the failure, after what did arrive.
		l.fail(err)
		l.socket.closeWrite()
		return len(payload)
	}
	l.stalled = !done
	if l.stalled && t.bell.Armed() && t.poller.armWrite(l.socket.fd) != nil {
		t.bell.Ring()
	}
	fromHeld := min(n, len(l.held))
	if fromHeld > 0 {
		l.held = l.held[:copy(l.held, l.held[fromHeld:])]
	}
	return n - fromHeld
}
