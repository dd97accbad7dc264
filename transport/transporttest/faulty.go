package transporttest

import (
	"errors"
	"sync/atomic"

	"github.com/rankwire/rankwire/transport"
)

// ErrInjected is the cause that a [Faulty] transport reports.
var ErrInjected = errors.New("injected link failure")

// Faulty is a transport whose links with one peer break at a chosen operation.
type Faulty struct {
	transport.Transport
	left     int // operations until the failure
	victim   int // the peer cut off, or -1
	reported bool
	failed   atomic.Bool
	bell     chan<- struct{}
	filter   filter
}

// FailAt wraps t so that its nth operation fails, counting from 1. An operation
// is a Begin or Continue that takes something; refusals do not count. Its bytes
// are lost, the next Poll reports that peer as Broken with [ErrInjected], and
// nothing more passes either way. The peer is not told.
func FailAt(t transport.Transport, n int) *Faulty {
	f := &Faulty{Transport: t, left: n, victim: -1}
	f.filter.owner = f
	return f
}

// Traits implements [transport.Described].
func (f *Faulty) Traits() transport.Traits { return transport.TraitsOf(f.Transport) }

// Failed reports whether the failure has happened. A test that tries n = 1, 2,
// and so on has covered every step once this stays false. Any goroutine may
// call it.
func (f *Faulty) Failed() bool { return f.failed.Load() }

// cut reports whether an operation towards a peer is lost.
func (f *Faulty) cut(to int) bool {
	if f.left == 1 {
		f.left, f.victim = 0, to
		f.failed.Store(true)
		f.ring()
	}
	return to == f.victim
}

func (f *Faulty) ring() {
	select {
	case f.bell <- struct{}{}:
	default:
	}
}

// Begin implements [transport.Transport].
func (f *Faulty) Begin(to int, h *transport.Header, payload []byte) (int, bool) {
	if f.cut(to) {
		return len(payload), true
	}
	n, ok := f.Transport.Begin(to, h, payload)
	if ok {
		f.left--
	}
	return n, ok
}

// Continue implements [transport.Transport].
func (f *Faulty) Continue(to int, rest []byte) int {
	if f.cut(to) {
		return len(rest)
	}
	n := f.Transport.Continue(to, rest)
	if n > 0 {
		f.left--
	}
	return n
}

// Poll implements [transport.Transport].
func (f *Faulty) Poll(sink transport.Sink) bool {
	f.filter.sink = sink
	if f.victim >= 0 && !f.reported {
		f.reported = true
		sink.Broken(f.victim, ErrInjected)
		return true
	}
	return f.Transport.Poll(&f.filter)
}

// Arm implements [transport.Transport].
func (f *Faulty) Arm(bell chan<- struct{}) {
	f.Transport.Arm(bell)
	f.bell = bell
	if f.victim >= 0 && !f.reported {
		f.ring()
	}
}

// filter hides the victim from the sink.
type filter struct {
	owner *Faulty
	sink  transport.Sink
}

func (f *filter) Begin(from int, h *transport.Header, piece []byte) {
	if from != f.owner.victim {
		f.sink.Begin(from, h, piece)
	}
}

func (f *filter) Continue(from int, piece []byte) {
	if from != f.owner.victim {
		f.sink.Continue(from, piece)
	}
}

func (f *filter) Window(from int) []byte {
	if from == f.owner.victim {
		return nil
	}
	return f.sink.Window(from)
}

func (f *filter) Broken(peer int, cause error) {
	if peer != f.owner.victim {
		f.sink.Broken(peer, cause)
	}
}
