package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/runclock"
)

const (
	// The pump's clock runs only while some link is busy.
	tickTime = 20 * time.Millisecond

	closeWait  = 2 * time.Second // for the server to take the last messages
	lingerTime = 5 * time.Second // for peers to acknowledge them
)

// link returns the link with a peer. It and the next three need t.mu.
func (t *Transport) link(peer int) *link {
	if t.links[peer] == nil {
		t.links[peer] = &link{peer: peer, epoch: 1, seal: newCipher(t.key, t.rank, peer), open: newCipher(t.key, peer, t.rank)}
	}
	return t.links[peer]
}

// schedule tells the pump of a change in l.
func (t *Transport) schedule(l *link) {
	idle := len(t.busy) == 0
	if !l.busy {
		l.busy = true
		t.busy = append(t.busy, l)
	}
	if idle || l.ackNow || l.next < l.end() {
		t.wake()
	}
}

// notify tells the caller of a change in l.
func (t *Transport) notify(l *link) {
	if !l.readable {
		l.readable = true
		t.readable = append(t.readable, l)
	}
	t.bell.Ring()
}

func (t *Transport) fail(l *link, cause error) {
	if l.cause == nil {
		l.cause, l.refused = cause, false
		l.unacked.Reset()
		t.notify(l)
	}
}

func (t *Transport) wake() {
	select {
	case t.kick <- struct{}{}:
	default:
	}
}

// receive runs on the subscription's goroutine. It drops whatever is not sealed
// by a rank of this job.
func (t *Transport) receive(m *nats.Msg) {
	from, ok := sender(m.Data)
	if !ok || from >= len(t.links) || from == t.rank {
		return
	}
	t.mu.Lock()
	l := t.link(from)
	t.mu.Unlock()
	e, data, ok := unseal(l.open, m.Data)
	if !ok {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.cause != nil {
		return
	}
	if l.accept(e, data) {
		t.notify(l)
	}
	t.schedule(l)
	if t.closed {
		t.wake()
	}
}

// pump publishes, because publishing can block and a transport's methods may
// not. Frames taken while it is at work leave together.
func (t *Transport) pump() {
	defer t.subscription.Unsubscribe() //nolint:errcheck // fails only if the connection is closed
	p := publisher{Transport: t}
	lost := t.conn.StatusChanged(nats.CLOSED)
	defer t.conn.RemoveStatusListener(lost)
	clock := time.NewTimer(0)
	defer clock.Stop()
	ticking := true
	var sinceClose *runclock.Clock
	for {
		tick := false
		select {
		case <-t.kick:
		case <-lost:
			lost = nil
		case <-clock.C:
			tick, ticking = true, false
		}
		busy, closed := p.drain(tick)
		if closed && sinceClose == nil {
			if busy {
				t.flushLast()
			}
			sinceClose = runclock.Start()
			defer sinceClose.Stop()
			close(t.flushed)
		}
		if closed && (!busy || sinceClose.Now() > lingerTime) {
			return
		}
		if busy && !ticking {
			clock.Reset(tickTime)
			ticking = true
		}
	}
}

func (t *Transport) flushLast() {
	ctx, cancel := runclock.WithTimeout(context.Background(), closeWait)
	defer cancel()
	_ = t.flush(ctx) // nobody is left to tell
}

// publisher is the pump's own state.
type publisher struct {
	*Transport
	turn    []*link
	message []byte
	refusal error // the last error from Publish
}

// drain sends until nothing is due, a message from each link in turn. It reports
// whether any link is still busy, and whether all this came after Close.
func (p *publisher) drain(tick bool) (busy, closed bool) {
	down := p.conn.IsClosed()
	p.mu.Lock()
	defer p.mu.Unlock()
	if down && !p.closed {
		for peer := range p.links {
			if peer != p.rank {
				p.fail(p.link(peer), nats.ErrConnectionClosed)
			}
		}
	}
	for sent := !down; sent; {
		sent, closed = false, p.closed
		p.turn = append(p.turn[:0], p.busy...)
		for _, l := range p.turn {
			sent = p.send(l, tick || closed) || sent
		}
		tick = false
	}
	p.busy = slices.DeleteFunc(p.busy, func(l *link) bool {
		l.busy = !down && l.cause == nil && (l.waiting() || l.received > l.confirmed)
		return !l.busy
	})
	return len(p.busy) > 0, p.closed
}

// send publishes l's next message, if one is due, and unlocks p.mu meanwhile.
func (p *publisher) send(l *link, tick bool) bool {
	if l.cause != nil {
		return false
	}
	limit := max(minMessage, min(p.cards[p.rank].MaxMessage, p.cards[l.peer].MaxMessage))
	e, data, due := l.outgoing(min(int(limit)-overhead, maxData), time.Now(), tick)
	if !due {
		return false
	}
	if e.probe && l.waited > p.timeout+l.backoff/2 { // one more probe follows the limit, in case this rank was stopped
		l.waited = 0
		if p.extend == nil || !p.extend() {
			p.fail(l, cmp.Or(p.refusal, fmt.Errorf("no acknowledgement in %v: the peer is gone, or the server drops messages to %s", p.timeout, p.cards[l.peer].Subject)))
			return false
		}
	}
	l.counter++
	p.message = compose(slices.Grow(p.message[:0], overhead+len(data)), p.rank, l.counter, e, data)
	p.mu.Unlock()
	err := p.conn.Publish(p.cards[l.peer].Subject, seal(l.seal, p.message))
	p.mu.Lock()
	// Other errors come from a connection that is being replaced, and count as a lost message.
	p.refusal = err
	if errors.Is(err, nats.ErrMaxPayload) {
		p.fail(l, err)
	}
	return true
}
