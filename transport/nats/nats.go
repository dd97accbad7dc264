// Package nats carries frames between ranks through a NATS server, for jobs
// whose ranks can reach nothing else.
//
// NATS may lose, repeat or delay a message, as when a cluster loses a server. So
// each link is a numbered stream of bytes: the sender cuts it into messages that
// fit the server's limit, keeps them until they are acknowledged, and sends them
// again after a gap. Credits bound what a link holds at both ends and in the
// server. Every message is encrypted and authenticated with a key from the job's
// secret, so the server's other users can neither read frames nor forge them.
//
// The NATS client works on goroutines of its own. A caller with nothing to do
// should therefore arm the bell and sleep: spinning on Poll starves them.
package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/runclock"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/internal/stream"
)

// Config says where a rank's messages go. Timeout and Extend are optional.
type Config struct {
	// Conn is the rank's connection. It may be shared, and Close leaves it open.
	Conn *nats.Conn

	// Prefix starts the job's subjects. The transport uses Prefix.data.>.
	Prefix string

	// Secret is the same on all ranks of the job. It is never sent.
	Secret []byte

	// Timeout is how long a peer may owe an acknowledgement before its link is
	// broken. Zero means two minutes. A peer that is only slow to poll still
	// acknowledges, and time for which this process is stopped does not count.
	Timeout time.Duration

	// Extend, if set, is asked when Timeout has passed, and grants as much again by
	// returning true.
	Extend func() bool
}

const (
	// A rank's links share windowBudget, half of what a server holds by default
	// for one client.
	windowBudget = 32 << 20
	minWindow    = 32 << 10
	maxWindow    = 2 << 20

	// minMessage is the lowest server limit that leaves useful room.
	minMessage = 256
)

// Transport is one rank's links through NATS. It implements
// [transport.Transport].
type Transport struct {
	conn         *nats.Conn
	subscription *nats.Subscription
	rank         int
	cards        []card
	key          stream.Key
	window       int // bytes that a link may have unconsumed
	timeout      time.Duration
	extend       func() bool
	bell         stream.Bell
	kick         chan struct{} // wakes the pump
	flushed      chan struct{} // closed once the pump has sent all, after Close
	polling      []*link       // swapped with readable

	mu       sync.Mutex
	links    []*link // by peer; nil until used
	busy     []*link // those with work for the pump, now or later
	readable []*link // those with something for Poll
	closed   bool
}

// card is how a rank is reached.
type card struct {
	Subject    string `msgpack:"subject"`
	MaxMessage int64  `msgpack:"max_message"` // of its server
}

// Open subscribes and exchanges subjects. It is collective over m, and if one
// rank cannot subscribe, all ranks return its reason.
func Open(ctx context.Context, m transport.Meeting, cfg Config) (*Transport, error) {
	t := &Transport{
		conn: cfg.Conn, rank: m.Rank(), timeout: cmp.Or(cfg.Timeout, 2*time.Minute), extend: cfg.Extend,
		window: min(max(windowBudget/m.Size(), minWindow), maxWindow),
		kick:   make(chan struct{}, 1), flushed: make(chan struct{}),
		links: make([]*link, m.Size()),
	}
	t.mu.Lock() // early messages wait for the key
	defer t.mu.Unlock()
	mine, err := t.subscribe(ctx, cfg.Prefix)
	t.cards, t.key, err = stream.Meet(ctx, m, "nats", cfg.Secret, mine, err)
	if err != nil {
		t.closed = true
		_ = t.subscription.Unsubscribe() // an error if there is none
		return nil, fmt.Errorf("open nats transport: %w", err)
	}
	go t.pump()
	return t, nil
}

func (t *Transport) subscribe(ctx context.Context, prefix string) (card, error) {
	if t.conn == nil {
		return card{}, errors.New("no connection to a NATS server")
	}
	if ok, _ := regexp.MatchString(`^[\w-]+(\.[\w-]+)*$`, prefix); !ok || len(prefix) > 1000 {
		return card{}, fmt.Errorf("subject prefix %q is not up to 1000 letters, digits, '-' and '_' between dots", prefix)
	}
	mine := card{Subject: fmt.Sprintf("%s.data.%d", prefix, t.rank), MaxMessage: t.conn.MaxPayload()}
	if mine.MaxMessage < minMessage {
		return card{}, fmt.Errorf("the server's max_payload is %d bytes; at least %d are needed", mine.MaxMessage, minMessage)
	}
	var err error
	if t.subscription, err = t.conn.Subscribe(mine.Subject, t.receive); err != nil {
		return card{}, err
	}
	// Credits keep the job's own traffic within this limit.
	if err := t.subscription.SetPendingLimits(-1, 2*max(windowBudget, t.window*len(t.links))); err != nil {
		return card{}, err
	}
	ctx, cancel := runclock.WithExtensibleTimeout(ctx, t.timeout, t.extend)
	defer cancel()
	if err := t.flush(ctx); err != nil {
		return card{}, fmt.Errorf("subscribe: %w", cmp.Or(context.Cause(ctx), err))
	}
	return mine, nil
}

// flush waits until the server has taken all that was sent, or ctx ends.
func (t *Transport) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 365*24*time.Hour) // the library insists on a deadline
	defer cancel()
	return t.conn.FlushWithContext(ctx)
}

// Name returns "nats".
func (t *Transport) Name() string { return "nats" }

// Begin implements [transport.Transport].
func (t *Transport) Begin(to int, h *transport.Header, payload []byte) (int, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.link(to)
	if l.cause == nil {
		l.refused = l.room(t.window) < stream.HeaderSize
		if l.refused {
			t.schedule(l) // to ask again if the credit is lost
			return 0, false
		}
		l.unacked.Write(stream.AppendHeader(l.unacked.AvailableBuffer(), h))
	}
	return t.take(l, payload), true
}

// Continue implements [transport.Transport].
func (t *Transport) Continue(to int, rest []byte) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.take(t.links[to], rest)
}

func (t *Transport) take(l *link, data []byte) int {
	if l.cause != nil {
		return len(data)
	}
	n := min(len(data), l.room(t.window))
	l.unacked.Write(data[:n])
	l.refused = n < len(data)
	t.schedule(l)
	return n
}

// Flush returns true: whatever was taken is sent without the caller's help.
func (t *Transport) Flush() bool { return true }

// Poll implements [transport.Transport].
func (t *Transport) Poll(sink transport.Sink) bool {
	t.mu.Lock()
	t.readable, t.polling = t.polling[:0], t.readable
	t.mu.Unlock()
	for _, l := range t.polling {
		t.deliver(l, sink)
	}
	return len(t.polling) > 0
}

// deliver hands l's arrivals to sink, which may send and so runs unlocked.
func (t *Transport) deliver(l *link, sink transport.Sink) {
	t.mu.Lock()
	l.inbox, l.delivering = l.delivering[:0], l.inbox
	l.readable = false
	cause := l.cause
	t.mu.Unlock()
	if l.ended {
		return
	}
	total := 0
	for _, data := range l.delivering {
		total += len(data)
		if err := l.parser.Feed(sink, l.peer, data); err != nil {
			cause = err
			break
		}
	}
	clear(l.delivering)

	t.mu.Lock()
	l.consumed += uint64(total)
	if cause != nil {
		t.fail(l, cause)
	} else if l.consumed-l.credited >= uint64(t.window/4) {
		l.ackNow = true
		t.schedule(l)
	}
	t.mu.Unlock()
	l.ended = cause != nil
	if l.ended {
		sink.Broken(l.peer, fmt.Errorf("nats link to rank %d: %w", l.peer, cause))
	}
}

// Arm implements [transport.Transport].
func (t *Transport) Arm(bell chan<- struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bell.Arm(bell)
	if len(t.readable) > 0 {
		t.bell.Ring()
	}
}

// Disarm implements [transport.Transport].
func (t *Transport) Disarm() { t.bell.Disarm() }

// Close hands all that was taken to the server, and waits a moment at most for
// that. While the connection stays open, what the server then loses is still
// sent again for a few seconds.
func (t *Transport) Close() error {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.wake()
	timer := runclock.NewTimer(closeWait)
	defer timer.Stop()
	select {
	case <-t.flushed:
	case <-timer.C:
	}
	return nil
}
