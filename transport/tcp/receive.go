package tcp

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rankwire/rankwire/transport"
)

const (
	// firstRead is small, because a large frame may be next and its payload
	// should go to a window. Once a read fills it, the whole inbox is used.
	firstRead = 8 << 10
	inboxSize = 128 << 10

	// afterWindow is how much is read beyond a window, to get the next header
	// with the same call.
	afterWindow = 256

	// pollBudget keeps one busy link from starving the others.
	pollBudget = 1 << 20
)

var errHungUp = errors.New("the peer closed the connection")

// Poll implements [transport.Transport].
func (t *Transport) Poll(sink transport.Sink) bool {
	t.adopt()
	moved := len(t.unread) > 0
	if moved {
		t.unread, t.spare = t.spare[:0], t.unread
		for _, l := range t.spare {
			l.unread = false
			t.receive(l, sink)
		}
	}
	switch {
	case len(t.open) == 0:
		return moved
	case len(t.open) == 1 && t.open[0].cheapToRead():
		return t.receive(t.open[0], sink) || moved
	}
	for _, peer := range t.poller.ready() {
		moved = t.receive(t.links[peer], sink) || moved
	}
	return moved
}

// cheapToRead reports whether a read that finds nothing costs no more than asking
// the poller. Under TLS it allocates, and in mid-frame it contends for the socket
// with the packets that are arriving.
func (l *link) cheapToRead() bool { return l.pipe == pipe(l.socket) && l.parser.Left() == 0 }

func (t *Transport) revisit(l *link) {
	if !l.unread {
		l.unread = true
		t.unread = append(t.unread, l)
	}
}

// receive delivers what has arrived on l, and reports whether anything had.
func (t *Transport) receive(l *link, sink transport.Sink) bool {
	if l.ended {
		return false
	}
	if l.pipe == nil {
		t.end(l, sink, l.cause)
		return true
	}
	if t.inbox == nil {
		t.inbox = make([]byte, inboxSize)
	}
	for total := 0; total < pollBudget; {
		window, inbox := t.targets(l, sink, total == 0)
		n, more, err := l.pipe.read(window, inbox)
		total += n
		if n > 0 {
			direct := min(n, len(window))
			_ = l.parser.Feed(sink, l.peer, window[:direct]) // holds no header to refuse
			if bad := l.parser.Feed(sink, l.peer, inbox[:n-direct]); bad != nil {
				err = bad
			}
		}
		if err != nil {
			t.end(l, sink, err)
			return true
		}
		if !more {
			return total > 0
		}
	}
	t.revisit(l)
	return true
}

// targets returns where the next read from l goes.
func (t *Transport) targets(l *link, sink transport.Sink, first bool) (window, inbox []byte) {
	left := l.parser.Left()
	if left > firstRead/2 {
		window = sink.Window(l.peer)
		if len(window) > 0 {
			return window[:min(left, len(window))], t.inbox[:afterWindow]
		}
	} else if first {
		return nil, t.inbox[:firstRead]
	}
	return nil, t.inbox
}

// end closes l and reports it.
func (t *Transport) end(l *link, sink transport.Sink, cause error) {
	if l.socket != nil {
		if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
			cause = errHungUp
		}
		cause = fmt.Errorf("tcp link to %s: %w", l.socket.remote, cause)
		t.poller.remove(l.socket.fd)
		l.socket.close()
		t.open = slices.DeleteFunc(t.open, func(other *link) bool { return other == l })
	}
	l.fail(cause)
	l.ended = true
	sink.Broken(l.peer, cause)
}
