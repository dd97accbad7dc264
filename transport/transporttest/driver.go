package transporttest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/rankwire/rankwire/transport"
)

// patience is how long a rank sleeps before its wake-up counts as lost.
const patience = 30 * time.Second

var pattern = sync.OnceValue(func() []byte {
	p := make([]byte, transport.MaxPayload+1<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
})

// frame is what the seq-th frame on a link holds, if it has size bytes.
func frame(from, to, seq, size int) (transport.Header, []byte) {
	mix := uint64(from+1)*0x9e3779b97f4a7c15 + uint64(to+1)*0xc2b2ae3d27d4eb4f + uint64(seq)*0x165667b19e3779f9
	h := transport.Header{Context: mix, Check: ^mix ^ uint64(size), Tag: uint32(seq), Len: uint32(size), Kind: uint32(mix >> 32)}
	return h, pattern()[mix>>48:][:size]
}

// peer is a driver's account of both links with one rank.
type peer struct {
	queue  []int // the size of every frame ever posted
	sent   int   // frames wholly taken
	open   bool  // queue[sent] has begun
	offset int   // and this much of it was taken

	received int    // frames wholly delivered
	expected []byte // the rest of the open frame
	landing  []byte // memory offered as its window
	broken   error
}

// driver plays the engine's part for one rank, and checks all that it sees.
type driver struct {
	t         testing.TB
	tr        transport.Transport
	rank      int
	peers     []peer
	bell      chan struct{}
	header    transport.Header
	scratch   []byte
	windows   bool           // offer windows
	onFrame   func(from int) // runs inside the sink
	mayBreak  bool
	flushed   bool
	violation error
}

func newDrivers(t testing.TB, all []transport.Transport) []*driver {
	drivers := make([]*driver, len(all))
	for rank, tr := range all {
		drivers[rank] = &driver{
			t: t, tr: tr, rank: rank, peers: make([]peer, len(all)),
			bell: make(chan struct{}, 1), flushed: true,
		}
	}
	return drivers
}

// together runs body for every driver at once.
func together(drivers []*driver, body func(d *driver)) {
	var group sync.WaitGroup
	for _, d := range drivers {
		group.Go(func() { body(d) })
	}
	group.Wait()
}

func (d *driver) failf(format string, args ...any) {
	if d.violation == nil {
		d.violation = fmt.Errorf(format, args...)
		d.t.Errorf("rank %d: %v", d.rank, d.violation)
	}
}

func (d *driver) post(to int, sizes ...int) {
	d.peers[to].queue = append(d.peers[to].queue, sizes...)
}

// push offers posted frames until the link refuses. It spoils each header and
// payload after the call, to expose a transport that keeps them.
func (d *driver) push(to int) (moved bool) {
	for p := &d.peers[to]; p.sent < len(p.queue); p.sent++ {
		h, payload := frame(d.rank, to, p.sent, p.queue[p.sent])
		d.header, d.scratch = h, append(d.scratch[:0], payload[p.offset:]...)
		var n int
		if p.open {
			n = d.tr.Continue(to, d.scratch)
		} else {
			n, p.open = d.tr.Begin(to, &d.header, d.scratch)
			moved = moved || p.open
		}
		if n < 0 || n > len(d.scratch) || n > 0 && !p.open {
			d.failf("took %d of %d bytes, ok %v", n, len(d.scratch), p.open)
			return false
		}
		d.header, d.flushed = transport.Header{}, false
		clear(d.scratch[:n])
		p.offset += n
		if !p.open || p.offset < len(payload) {
			return moved || n > 0
		}
		p.open, p.offset, moved = false, 0, true
	}
	return moved
}

func (d *driver) step() bool {
	moved := d.tr.Poll(d)
	for to := range d.peers {
		moved = d.push(to) || moved
	}
	d.flushed = d.tr.Flush()
	return moved
}

// drained reports whether every posted frame has left.
func (d *driver) drained() bool {
	for i := range d.peers {
		if p := &d.peers[i]; p.sent < len(p.queue) {
			return false
		}
	}
	return d.flushed
}

// within drives the transport until done, or until it has slept for the given
// time. It never spins, so every wait depends on the bell.
func (d *driver) within(sleep time.Duration, done func() bool) bool {
	defer d.tr.Disarm()
	for d.violation == nil && !done() {
		if d.step() || done() {
			continue
		}
		d.tr.Arm(d.bell)
		if !d.step() && !done() {
			select {
			case <-d.bell:
			case <-time.After(sleep):
				return false
			}
		}
		d.tr.Disarm()
	}
	return true
}

func (d *driver) until(what string, done func() bool) {
	if !d.within(patience, done) {
		d.failf("the bell did not ring while waiting for %s", what)
	}
}

// finish sends all that was posted, and receives from a peer up to a total of
// the given number of frames.
func (d *driver) finish(from, frames int) {
	d.until("frames", func() bool { return d.drained() && d.peers[from].received >= frames })
}

func (d *driver) Begin(from int, h *transport.Header, piece []byte) {
	p := &d.peers[from]
	want, payload := frame(from, d.rank, p.received, int(min(h.Len, transport.MaxPayload)))
	switch {
	case p.broken != nil:
		d.failf("a frame from %d follows Broken", from)
	case len(p.expected) > 0:
		d.failf("a frame from %d begins %d bytes before the last one ends", from, len(p.expected))
	case *h != want:
		d.failf("header from %d is %+v, want %+v", from, *h, want)
	default:
		p.expected = payload
		d.take(from, piece)
	}
}

func (d *driver) Continue(from int, piece []byte) {
	if len(d.peers[from].expected) == 0 {
		d.failf("a piece from %d belongs to no frame", from)
		return
	}
	d.take(from, piece)
}

func (d *driver) take(from int, piece []byte) {
	p := &d.peers[from]
	if !bytes.HasPrefix(p.expected, piece) {
		d.failf("frame %d from %d has wrong bytes, %d before its end", p.received, from, len(p.expected))
		return
	}
	p.expected = p.expected[len(piece):]
	if len(p.expected) > 0 {
		return
	}
	if len(p.landing) > 0 && p.landing[len(p.landing)-1] != guard {
		d.failf("frame %d from %d overran its window", p.received, from)
	}
	p.received++
	if d.onFrame != nil {
		d.onFrame(from)
	}
}

// guard is the byte that follows every window.
const guard = 0xa5

func (d *driver) Window(from int) []byte {
	p := &d.peers[from]
	if len(p.expected) == 0 {
		d.failf("asked for a window from %d with no frame open", from)
	}
	if !d.windows || p.received%5 == 4 {
		return nil
	}
	if p.landing == nil {
		p.landing = make([]byte, transport.MaxPayload+1)
		p.landing[transport.MaxPayload] = guard
	}
	return p.landing[transport.MaxPayload-len(p.expected) : transport.MaxPayload]
}

func (d *driver) Broken(from int, cause error) {
	p := &d.peers[from]
	if !d.mayBreak || p.broken != nil || cause == nil {
		d.failf("unexpected Broken(%d, %v)", from, cause)
	}
	p.broken = cause
}
