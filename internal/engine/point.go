package engine

import (
	"cmp"
	"context"
	"math"
)

// Route is the elements, peer and tag of a send or a receive. It is small enough to
// travel in registers.
type Route struct {
	Type Type // zero if the elements hold pointers
	Peer int
	Tag  int
}

// Status describes a message.
type Status struct {
	Source int // the sender's rank in the communicator
	Tag    int
	Count  int // elements
	Bytes  int
}

// ErrPointers is the argument error of a zero Type.
var ErrPointers = Argumentf("elements must have a size and no pointers; SendValue and its kin take any value")

// plain reports whether a transfer is in order, and has no wildcard.
func (g *Group) plain(t Route) bool {
	return uint(t.Peer) < uint(len(g.members)) && uint(t.Tag) <= math.MaxInt32 && t.Type != 0 && g.err == nil && g.lost == nil
}

// admit checks a transfer.
func (g *Group) admit(t Route, kind opKind) error {
	if g.plain(t) {
		return nil
	}
	wild := kind != sendOp
	var err error
	switch {
	case g.err != nil:
		err = g.err
	case t.Type == 0:
		err = ErrPointers
	case t.Peer == NoRank && kind != probeOp:
		return nil
	case uint(t.Peer) >= uint(len(g.members)) && (!wild || t.Peer != AnySource):
		err = Argumentf("rank %d is not among the communicator's %d", t.Peer, len(g.members))
	case uint(t.Tag) > math.MaxInt32 && (!wild || t.Tag != AnyTag):
		err = Argumentf("tag %d is not between 0 and %d", t.Tag, math.MaxInt32)
	case t.Peer == AnySource:
		return nil
	default:
		p := g.e.peers[g.members[t.Peer]]
		if p == nil || p.err == nil {
			return nil
		}
		// What a rank sent before it died can still be read.
		if m := g.e.findMail(envelope{g, t.Peer, t.Tag}); wild && m != nil && !m.offered {
			return nil
		}
		err = p.err
	}
	return g.opError(kind.String(), t.Peer, err)
}

func (k opKind) String() string { return [...]string{"Send", "Recv", "Probe", "collective"}[k] }

func (g *Group) startSend(buf []byte, t Route) (*op, error) {
	if !g.plain(t) {
		if err := g.admit(t, sendOp); err != nil || t.Peer == NoRank {
			return nil, err
		}
	}
	g.e.heat.Note(buf)
	return g.e.send(g, t.Peer, t.Tag, uint64(t.Type), buf), nil
}

func (g *Group) startRecv(buf []byte, t Route, alloc func(int) []byte) (*op, error) {
	if !g.plain(t) {
		if err := g.admit(t, recvOp); err != nil {
			return nil, err
		}
	}
	o := g.e.newOp(recvOp, g, t.Peer, t.Tag)
	o.buf, o.check = buf, uint64(t.Type)
	if alloc != nil {
		o.rare, o.alloc = true, alloc
	}
	if t.Peer == NoRank {
		g.e.finish(o, nil)
	} else {
		g.e.post(o)
	}
	return o, nil
}

// Send returns when the buffer is free again.
func (g *Group) Send(ctx context.Context, buf []byte, t Route) error {
	if ctx.Err() != nil {
		return &OpError{Op: "Send", Peer: -1, Err: cancellation(ctx)}
	}
	e := g.e
	began := e.enter()
	o, err := g.startSend(buf, t)
	if o != nil {
		e.complete(ctx, o)
		_, err = e.reap(o)
	}
	e.conclude("Send", began, t.Peer, len(buf))
	return err
}

// Recv returns when a message has come. Alloc, if not nil, makes its buffer.
func (g *Group) Recv(ctx context.Context, buf []byte, t Route, alloc func(bytes int) []byte) (s Status, err error) {
	e := g.e
	began := e.enter()
	s, err = g.recv(ctx, buf, t, alloc)
	e.conclude("Recv", began, s.Source, s.Bytes)
	return s, err
}

func (g *Group) recv(ctx context.Context, buf []byte, t Route, alloc func(bytes int) []byte) (Status, error) {
	e := g.e
	if g.plain(t) && alloc == nil {
		if p, in := e.snatch(g, t.Peer, t.Tag, uint64(t.Type)); p != nil && len(in) <= len(buf) {
			place(buf, in)
			e.consume(p, len(in))
			p.lenient = false
			return Status{Source: t.Peer, Tag: t.Tag, Count: t.Type.count(len(in)), Bytes: len(in)}, nil
		}
	}
	o, err := g.startRecv(buf, t, alloc)
	if err != nil {
		return Status{}, err
	}
	e.complete(ctx, o)
	return e.reap(o)
}

// Sendrecv runs a send and a receive together.
func (g *Group) Sendrecv(ctx context.Context, src []byte, out Route, dst []byte, in Route) (s Status, err error) {
	e := g.e
	began := e.enter()
	if err = g.admit(out, sendOp); err == nil {
		err = g.admit(in, recvOp)
	}
	if err == nil {
		sending, _ := g.startSend(src, out)
		s, err = g.recv(ctx, dst, in, nil)
		if sending != nil {
			e.complete(ctx, sending)
			_, sendErr := e.reap(sending)
			err = cmp.Or(err, sendErr)
		}
	}
	e.conclude("Sendrecv", began, out.Peer, len(src))
	return s, err
}

// Isend starts a send.
func (g *Group) Isend(buf []byte, t Route) Request {
	began := g.e.enter()
	o, err := g.startSend(buf, t)
	return g.handOut(o, err, "Isend", began, t.Peer, len(buf))
}

// Irecv starts a Recv.
func (g *Group) Irecv(buf []byte, t Route, alloc func(bytes int) []byte) Request {
	began := g.e.enter()
	o, err := g.startRecv(buf, t, alloc)
	return g.handOut(o, err, "Irecv", began, t.Peer, len(buf))
}

// Probe describes the message that a receive would get, without taking it. Unless
// it may wait, it reports whether there is one.
func (g *Group) Probe(ctx context.Context, from, tag int, wait bool) (s Status, found bool, err error) {
	e := g.e
	began := e.enter()
	defer e.conclude("Probe", began, from, 0)
	if !wait {
		e.glance()
	}
	if err := g.admit(Route{Type: Bytes, Peer: from, Tag: tag}, probeOp); err != nil {
		return s, false, err
	}
	m := e.findMail(envelope{g, from, tag})
	if m == nil && !wait {
		return s, false, nil
	}
	o := e.newOp(probeOp, g, from, tag)
	if m != nil {
		e.sighted(o, m)
	} else {
		e.probes = append(e.probes, o)
		e.complete(ctx, o)
	}
	s, err = e.reap(o)
	return s, err == nil, err
}
