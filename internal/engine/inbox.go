package engine

import (
	"fmt"

	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/transport"
)

// inbox is the engine as its transports see it. It joins the pieces of each frame, and
// hands the frame to the part that deals with its kind.
type inbox struct{ e *Engine }

// arriving is a frame that comes in pieces. They go to a receive, or else into held, or
// else nowhere.
type arriving struct {
	left   int
	op     *op
	at     int // in the op's buffer, or in held
	header transport.Header
	held   []byte
	window *Window // of which held is a piece, if the frame is a Put
}

// Begin implements [transport.Sink].
func (in *inbox) Begin(from int, h *transport.Header, piece []byte) {
	e := in.e
	p := e.peers.get(from)
	var o *op
	at, whole, hold := 0, len(piece) == int(h.Len), true
	switch frame.KindOf(h) {
	case frame.KindEager:
		if whole || p.dead == nil { // a dead rank may never send the rest
			var expected bool
			o, expected = e.receiver.beginEager(p, frame.MessageOf(h), int(h.Len))
			hold = !expected
		}
	case frame.KindData:
		data := frame.DataOf(h)
		o, at, hold = e.ops.unfinished(data.Recv), data.Offset, false
	case frame.KindAccess:
		if w, landing := e.targets.landing(h); w != nil && !whole {
			p.arriving.window, p.arriving.held = w, landing
			hold = false
		}
	}
	switch {
	case !whole:
		p.arriving.op, p.arriving.at, p.arriving.left = o, at, int(h.Len)
		if hold {
			p.arriving.header, p.arriving.held = *h, e.receiver.buffers.Get(int(h.Len))
		}
		in.Continue(from, piece)
	case o != nil:
		o.absorb(at, piece)
	case !hold:
	case frame.KindOf(h) == frame.KindEager:
		data := e.receiver.buffers.Get(len(piece))
		copy(data, piece)
		e.receiver.arrived(p, frame.MessageOf(h), data, false)
	default:
		in.dispatch(p, h, piece)
	}
}

// Continue implements [transport.Sink].
func (in *inbox) Continue(from int, piece []byte) {
	p := in.e.peers.byRank[from]
	a := &p.arriving
	o, at := a.op, a.at
	a.at += len(piece)
	a.left -= len(piece)
	if a.left == 0 {
		a.op = nil
	}
	switch {
	case o != nil:
		o.absorb(at, piece)
	case a.held != nil:
		place(a.held[at:], piece)
		if a.left == 0 {
			in.completeHeld(p)
		}
	}
}

func (in *inbox) completeHeld(p *peer) {
	h, data := &p.arriving.header, p.arriving.held
	p.arriving.held = nil
	if p.arriving.window != nil {
		p.arriving.window = nil
		return
	}
	if frame.KindOf(h) == frame.KindEager {
		in.e.receiver.arrived(p, frame.MessageOf(h), data, true)
		return
	}
	in.dispatch(p, h, data)
	in.e.receiver.buffers.Put(data)
}

// Window implements [transport.Sink].
func (in *inbox) Window(from int) []byte {
	switch a := &in.e.peers.byRank[from].arriving; {
	case a.op != nil && a.op.operand == nil && !a.op.strided():
		return a.op.buf[a.at:][:a.left]
	case a.held != nil:
		return a.held[a.at:]
	}
	return nil
}

// Broken implements [transport.Sink].
func (in *inbox) Broken(rank int, cause error) {
	if p := in.e.peers.get(rank); p.broken == nil {
		p.broken, p.brokenAt = fmt.Errorf("its %s link broke: %w", p.Transport.Name(), cause), in.e.clock.Now()
	}
}

// dispatch handles a whole frame that carries no user data.
func (in *inbox) dispatch(p *peer, h *transport.Header, payload []byte) {
	e, m := in.e, frame.MessageOf(h)
	switch frame.KindOf(h) {
	case frame.KindOffer:
		e.receiver.offered(p, m, frame.OfferOf(payload))
	case frame.KindRequest:
		e.sender.serve(p, frame.RequestOf(h, payload))
	case frame.KindCopied:
		e.fetcher.copied(frame.CopiedOf(h))
	case frame.KindAccess:
		if c, err := e.targets.arrived(frame.AccessOf(h, payload)); err != nil {
			e.failures.revoke(c, err)
		}
	case frame.KindCredit:
		p.AddCredit(frame.CreditOf(h))
	case frame.KindRevoke:
		e.failures.revoked(p, m, payload)
	case frame.KindAskCall:
		e.mismatches.asked(p, m)
	case frame.KindCall:
		e.mismatches.answered(p, m, payload)
	case frame.KindAskLeft:
		e.departures.asked(p, m)
	case frame.KindLeft:
		e.departures.answered(p, m)
	case frame.KindDeadlock:
		e.cycles.probed(p, payload)
	case frame.KindUnreceived:
		e.unreceived.returned(e.comms.find(m.Comm), p, m)
	case frame.KindPing:
		p.Send(frame.Signal(frame.KindPong))
	case frame.KindPong:
		p.pinged = false
	}
}
