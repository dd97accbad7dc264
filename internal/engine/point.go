package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/memory"
)

// Status describes a message.
type Status struct {
	Source int // the sender's rank in the communicator
	Tag    int
	Count  int // elements
	Bytes  int
}

// startSend returns no op if the send has ended already.
func (c *Comm) startSend(buf []byte, t Route) (*op, error) {
	e := c.engine
	if c.ordinary(t) && t.Peer != c.rank {
		if p := e.peers.get(c.members[t.Peer]); p.FitsEager(len(buf)) {
			e.sender.heat.Note(buf)
			return e.sender.send(c, p, t.Peer, t.Tag, uint64(t.Type), buf), nil
		}
	}
	return c.startRegionSend(layout.Plain(buf), t, false)
}

// startRegionSend is the general form of startSend.
func (c *Comm) startRegionSend(data layout.Region, t Route, synchronous bool) (*op, error) {
	e := c.engine
	if err := c.check(t, sendOp); err != nil || t.Peer == NoRank {
		return nil, err
	}
	p := e.peers.get(c.members[t.Peer])
	if data.Len <= p.EagerLimit && !p.FitsEager(data.Len) {
		// A rank that only sends has no other reason to look for returned credit.
		e.waiters.CatchUp(64)
		if err := c.check(t, sendOp); err != nil {
			return nil, err
		}
	}
	if t.Peer == c.rank {
		c.sentToSelf = true
	}
	noteRegion(e.sender.heat, data)
	return e.sender.sendRegion(c, p, t.Peer, t.Tag, uint64(t.Type), data, synchronous), nil
}

func (c *Comm) startRecv(buf []byte, t Route, alloc func(int) []byte) (*op, error) {
	if !c.ordinary(t) {
		if err := c.check(t, recvOp); err != nil {
			return nil, err
		}
	}
	o := c.engine.ops.start(recvOp, c, t.Peer, t.Tag)
	o.buf, o.signature = buf, uint64(t.Type)
	if alloc != nil {
		o.hasRare, o.alloc = true, alloc
	}
	if t.Peer == NoRank {
		o.finish(nil)
	} else {
		c.engine.receiver.post(o)
	}
	return o, nil
}

// Send returns when the buffer is free again.
func (c *Comm) Send(ctx context.Context, buf []byte, t Route) error {
	if ctx.Err() != nil {
		return &fault.OpError{Op: "Send", Peer: -1, Err: fault.Cancellation(ctx)}
	}
	e := c.engine
	began := e.enter()
	o, err := c.startSend(buf, t)
	e.unreceived.sends.Record(c.destination(t)).Capture()
	if o != nil {
		e.complete(ctx, o)
		_, err = o.reap()
	}
	e.conclude("Send", began, t.Peer, len(buf))
	return err
}

// Recv returns when a message has come. Alloc, if not nil, makes its buffer.
func (c *Comm) Recv(ctx context.Context, buf []byte, t Route, alloc func(bytes int) []byte) (s Status, err error) {
	began := c.engine.enter()
	s, err = c.recv(ctx, buf, t, alloc)
	c.engine.conclude("Recv", began, s.Source, s.Bytes)
	return s, err
}

func (c *Comm) recv(ctx context.Context, buf []byte, t Route, alloc func(bytes int) []byte) (Status, error) {
	e := c.engine
	if alloc == nil {
		if p, data, tag := e.receiver.peekRecv(c, &t, len(buf)); p != nil {
			place(buf, data)
			return e.receiver.received(p, t, tag, len(data)), nil
		}
	}
	o, err := c.startRecv(buf, t, alloc)
	if err != nil {
		return Status{}, err
	}
	e.complete(ctx, o)
	return o.reap()
}

// Sendrecv runs a send and a receive together. The buffers may overlap.
func (c *Comm) Sendrecv(ctx context.Context, src []byte, out Route, dst []byte, in Route) (s Status, err error) {
	if ctx.Err() != nil {
		return s, &fault.OpError{Op: "Sendrecv", Peer: -1, Err: fault.Cancellation(ctx)}
	}
	if memory.Overlap(dst, src) {
		src = bytes.Clone(src)
	}
	e := c.engine
	began := e.enter()
	var sending *op
	if !c.ordinary(in) {
		err = cmp.Or(c.check(out, sendOp), c.check(in, recvOp))
	}
	if err == nil {
		sending, err = c.startSend(src, out)
		e.unreceived.sends.Record(c.destination(out)).Capture()
	}
	if err == nil {
		s, err = c.recv(ctx, dst, in, nil)
	}
	if err != nil || sending != nil {
		err = c.finishSendrecv(ctx, sending, out.Peer, in.Peer, err)
	}
	e.conclude("Sendrecv", began, out.Peer, len(src))
	return s, err
}

// finishSendrecv ends the send of a Sendrecv, if it has an op, whose receive ended with err.
func (c *Comm) finishSendrecv(ctx context.Context, sending *op, to, from int, err error) error {
	if err != nil && to != NoRank && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		// The message cannot be taken back, so repeating the call would send it twice.
		c.engine.revokeCancelled(ctx, c, "Sendrecv")
		err = c.opError("Sendrecv", from, c.err)
	}
	if sending != nil {
		c.engine.complete(ctx, sending)
		if _, sendErr := sending.reap(); err == nil {
			err = sendErr
		}
	}
	return err
}

// Isend starts a send.
func (c *Comm) Isend(buf []byte, t Route) Request {
	began := c.engine.enter()
	o, err := c.startSend(buf, t)
	c.engine.unreceived.sends.Record(c.destination(t)).Capture()
	if o != nil {
		o.site.Capture()
	}
	return c.handOut(o, err, "Isend", began, t.Peer, len(buf))
}

// Irecv starts a Recv.
func (c *Comm) Irecv(buf []byte, t Route, alloc func(bytes int) []byte) Request {
	began := c.engine.enter()
	o, err := c.startRecv(buf, t, alloc)
	if o != nil {
		o.site.Capture()
	}
	return c.handOut(o, err, "Irecv", began, t.Peer, len(buf))
}

// Probe describes the message that a receive would get, without taking it. Unless it may
// block, it reports whether there is one.
func (c *Comm) Probe(ctx context.Context, from, tag int, block bool) (s Status, found bool, err error) {
	e, t := c.engine, Route{Type: datatype.Bytes, Peer: from, Tag: tag}
	began := e.enter()
	defer e.conclude("Probe", began, from, 0)
	if !block {
		e.waiters.PollOnce()
	}
	if err := c.check(t, probeOp); err != nil {
		return s, false, err
	}
	m := c.unexpected.Find(t.envelope())
	if m == nil && !block {
		e.foundNothing("Iprobe", c, t.envelope())
		return s, false, nil
	}
	o := e.ops.start(probeOp, c, from, tag)
	if m != nil {
		o.finishProbe(m)
	} else {
		c.probes = append(c.probes, o)
		e.complete(ctx, o)
	}
	s, err = o.reap()
	return s, err == nil, err
}
