package engine

import (
	"fmt"
	"unsafe"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

// inbound is a frame that is arriving in pieces. They go to an op, or else into
// held, or else nowhere.
type inbound struct {
	left   int
	op     *op
	at     int // in the op's buffer, or in held
	header transport.Header
	held   []byte
}

// sink is the engine as its links see it.
type sink Engine

func (s *sink) Begin(from int, h *transport.Header, piece []byte) {
	e := (*Engine)(s)
	p := e.peer(from)
	var o *op
	at, whole := 0, len(piece) == int(h.Len)
	switch h.Kind & kindMask {
	case eagerFrame:
		g := e.find(h.Context)
		if whole || p.err == nil { // a dead rank may never send the rest
			o = e.matchPosted(g, sourceOf(h), tagOf(h))
		}
		if o != nil {
			e.repay(p, int(h.Len))
			if !e.accept(o, p, sourceOf(h), tagOf(h), h.Check, int(h.Len)) {
				o = nil
			}
			break
		}
		if whole {
			data := e.buffers.get(len(piece))
			copy(data, piece)
			e.keep(g, p, h, data)
			return
		}
		fallthrough
	default:
		if whole {
			e.dispatch(p, h, piece)
			return
		}
		p.in.header, p.in.held = *h, e.buffers.get(int(h.Len))
	case dataFrame:
		o, at = e.lookup(opID(h.Context)), int(h.Check)
	}
	if !whole {
		p.in.op, p.in.at, p.in.left = o, at, int(h.Len)
		s.Continue(from, piece)
	} else if o != nil {
		e.absorb(o, at, piece)
	}
}

func (s *sink) Continue(from int, piece []byte) {
	e := (*Engine)(s)
	p := e.peers[from]
	in := &p.in
	o, at := in.op, in.at
	in.at += len(piece)
	if in.left -= len(piece); in.left == 0 {
		in.op = nil
	}
	switch {
	case o != nil:
		e.absorb(o, at, piece)
	case in.held != nil:
		place(in.held[at:], piece)
		if in.left == 0 {
			e.arrived(p)
		}
	}
}

func (s *sink) Window(from int) []byte {
	switch in := &s.peers[from].in; {
	case in.op != nil && in.op.with == nil:
		return in.op.buf[in.at:][:in.left]
	case in.held != nil:
		return in.held[in.at:]
	}
	return nil
}

func (s *sink) Broken(rank int, cause error) {
	if p := (*Engine)(s).peer(rank); p.broken == nil {
		p.broken, p.brokenAt = fmt.Errorf("its %s link broke: %w", p.link.Name(), cause), now()
	}
}

// place copies a piece, unless the link has read it into place.
func place(dst, piece []byte) {
	if len(piece) == 8 {
		*(*[8]byte)(dst) = [8]byte(piece)
	} else if unsafe.SliceData(dst) != unsafe.SliceData(piece) {
		memory.Move(dst, piece, len(piece))
	}
}

// absorb gives a receive the bytes of its message from an offset on.
func (e *Engine) absorb(o *op, at int, piece []byte) {
	if o.with == nil {
		place(o.buf[at:], piece)
	} else {
		o.fold(at, piece)
	}
	e.count(o, len(piece))
}

// arrived handles a frame that was collected from pieces.
func (e *Engine) arrived(p *peer) {
	h, data := &p.in.header, p.in.held
	p.in.held = nil
	if h.Kind&kindMask != eagerFrame {
		e.dispatch(p, h, data)
		e.buffers.put(data)
		return
	}
	g := e.find(h.Context)
	if o := e.matchPosted(g, sourceOf(h), tagOf(h)); o != nil { // posted meanwhile
		e.deliver(o, e.newMessage(g, p, h, data))
	} else {
		e.keep(g, p, h, data)
	}
}

// dispatch handles a whole frame that carries no user data.
func (e *Engine) dispatch(p *peer, h *transport.Header, payload []byte) {
	switch h.Kind & kindMask {
	case offerFrame:
		e.offered(p, h, (*words)(payload))
	case requestFrame:
		e.requested(p, h, (*words)(payload))
	case movedFrame:
		e.movedDirectly(h)
	case creditFrame:
		p.credit += int(h.Check)
	case revokeFrame:
		e.revoked(p, h, payload)
	case askFrame:
		e.asked(p, h)
	case tellFrame:
		e.told(p, h, payload)
	case cycleFrame:
		e.followTrail(p, payload)
	case pingFrame:
		e.signal(p, transport.Header{Kind: pongFrame})
	case pongFrame:
		p.pinged = false
	}
}
