package ranktest

import (
	"context"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/transport"
)

// Kill ends the calling rank as SIGKILL would, and does not return. ctx is the
// body's. With goroutines, the caller's deferred functions still run.
func Kill(ctx context.Context) { rankOf(ctx).kill() }

// Pause freezes the calling rank for d, heartbeats included, as SIGSTOP would.
// With goroutines, those that the body started keep running.
func Pause(ctx context.Context, d time.Duration) { rankOf(ctx).pause(d) }

// Delay holds back each frame that the calling rank sends over the network by d,
// from now on. Zero ends that. It needs [Hosts], or [Transport] "tcp" or "nats".
func Delay(ctx context.Context, d time.Duration) { rankOf(ctx).faulty().delay.Store(int64(d)) }

// CutOff silently drops all the calling rank's network traffic from now on,
// heartbeats included, as a pulled cable would. The job notices after its
// HeartbeatTimeout. It needs [Hosts], or [Transport] "tcp" or "nats".
func CutOff(ctx context.Context) { rankOf(ctx).faulty().cut.Store(true) }

func (r *rank) faulty() *network {
	if !r.network.used.Load() {
		panic(`ranktest: this rank uses no network; add Hosts(n) or Transport("tcp")`)
	}
	return r.network
}

// A network is the state of one rank's pretend cable.
type network struct {
	used   atomic.Bool
	cut    atomic.Bool
	delay  atomic.Int64                  // a time.Duration
	frozen atomic.Pointer[chan struct{}] // closed at the end of the pause
}

// pause freezes the cable and the caller, and ends the caller if killed ends first.
func (n *network) pause(killed context.Context, d time.Duration) {
	thawed := make(chan struct{})
	defer close(thawed)
	n.frozen.Store(&thawed)
	select {
	case <-time.After(d):
	case <-killed.Done():
		runtime.Goexit()
	}
}

// tap is the NATS option that routes the connection through the cable.
func (n *network) tap(o *nats.Options) error {
	if server := o.InProcessServer; server != nil {
		o.InProcessServer = tapper{n, server}
	} else {
		o.CustomDialer = tapper{network: n}
	}
	return nil
}

type tapper struct {
	*network
	server nats.InProcessConnProvider
}

func (t tapper) InProcessConn() (net.Conn, error) {
	conn, err := t.server.InProcessConn()
	return tappedConn{conn, t.network}, err
}

func (t tapper) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	return tappedConn{conn, t.network}, nil
}

type tappedConn struct {
	net.Conn
	*network
}

func (c tappedConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.cut.Load() {
			return n, err
		}
	}
}

func (c tappedConn) Write(p []byte) (int, error) {
	if thawed := c.frozen.Load(); thawed != nil {
		<-*thawed
	}
	if c.cut.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (n *network) wrap(t transport.Transport) transport.Transport {
	n.used.Store(true)
	return &tappedTransport{Transport: t, network: n, due: map[int]time.Time{}}
}

type tappedTransport struct {
	transport.Transport
	*network
	due   map[int]time.Time // when the frame held back for each peer may go
	alarm *time.Timer
}

func (t *tappedTransport) Traits() transport.Traits { return transport.TraitsOf(t.Transport) }

func (t *tappedTransport) Begin(to int, h *transport.Header, payload []byte) (int, bool) {
	if t.cut.Load() {
		return 0, false
	}
	due, held := t.due[to]
	if delay := time.Duration(t.delay.Load()); !held && delay > 0 {
		due = time.Now().Add(delay)
		t.due[to] = due
	}
	if time.Now().Before(due) {
		return 0, false
	}
	n, ok := t.Transport.Begin(to, h, payload)
	if ok {
		delete(t.due, to)
	}
	return n, ok
}

func (t *tappedTransport) Continue(to int, rest []byte) int {
	if t.cut.Load() {
		return 0
	}
	return t.Transport.Continue(to, rest)
}

func (t *tappedTransport) Flush() bool { return !t.cut.Load() && t.Transport.Flush() }

func (t *tappedTransport) Poll(sink transport.Sink) bool {
	return !t.cut.Load() && t.Transport.Poll(sink)
}

func (t *tappedTransport) Arm(bell chan<- struct{}) {
	if t.cut.Load() {
		return
	}
	t.Transport.Arm(bell)
	if len(t.due) > 0 {
		if t.alarm != nil {
			t.alarm.Stop()
		}
		t.alarm = time.AfterFunc(time.Millisecond, func() {
			select {
			case bell <- struct{}{}:
			default:
			}
		})
	}
}
