package engine

import (
	"cmp"
	"context"

	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/memory"
)

// The calls here are those of point.go for data that may be strided. On the wire such a
// message is its packed form, so the other side may have any layout, or none.

func (o *op) strided() bool { return o.hasRare && o.region.Layout != nil }

func (o *op) setRegion(data layout.Region) {
	o.buf = data.Memory
	if data.Layout != nil {
		o.hasRare, o.region = true, data
	}
}

// room is how many bytes a receive can take.
func (o *op) room() int {
	if o.strided() {
		return o.region.Len
	}
	return len(o.buf)
}

// noteRegion counts a use of a region's memory, if it touches about every page of it.
func noteRegion(heat *memory.Heat, data layout.Region) {
	if reach := data.Reach(); data.Layout == nil {
		heat.Note(reach)
	} else if len(reach)/256 <= data.Len {
		heat.NoteScattered(reach)
	}
}

func (c *Comm) startRegionRecv(dst layout.Region, t Route) (*op, error) {
	if dst.Layout == nil || t.Peer == NoRank {
		return c.startRecv(dst.Memory, t, nil)
	}
	if err := c.check(t, recvOp); err != nil {
		return nil, err
	}
	e := c.engine
	o := e.ops.start(recvOp, c, t.Peer, t.Tag)
	o.signature = uint64(t.Type)
	o.setRegion(dst)
	noteRegion(e.receiver.heat, dst)
	e.receiver.post(o)
	return o, nil
}

// SendRegion is Send. A synchronous one returns only once a receive has matched it.
func (c *Comm) SendRegion(ctx context.Context, src layout.Region, t Route, synchronous bool) error {
	if ctx.Err() != nil {
		return &fault.OpError{Op: "Send", Peer: -1, Err: fault.Cancellation(ctx)}
	}
	e := c.engine
	began := e.enter()
	o, err := c.startRegionSend(src, t, synchronous)
	e.unreceived.sends.Record(c.destination(t)).Capture()
	if o != nil {
		e.complete(ctx, o)
		_, err = o.reap()
	}
	e.conclude("Send", began, t.Peer, src.Len)
	return err
}

// IsendRegion starts a SendRegion.
func (c *Comm) IsendRegion(src layout.Region, t Route, synchronous bool) Request {
	began := c.engine.enter()
	o, err := c.startRegionSend(src, t, synchronous)
	c.engine.unreceived.sends.Record(c.destination(t)).Capture()
	if o != nil {
		o.site.Capture()
	}
	return c.handOut(o, err, "Isend", began, t.Peer, src.Len)
}

// RecvRegion is Recv.
func (c *Comm) RecvRegion(ctx context.Context, dst layout.Region, t Route) (Status, error) {
	began := c.engine.enter()
	s, err := c.recvRegion(ctx, dst, t)
	c.engine.conclude("Recv", began, s.Source, s.Bytes)
	return s, err
}

func (c *Comm) recvRegion(ctx context.Context, dst layout.Region, t Route) (Status, error) {
	e := c.engine
	if dst.Len <= peekBytes {
		if p, data, tag := e.receiver.peekRecv(c, &t, dst.Len); p != nil {
			dst.Unpack(0, data)
			noteRegion(e.receiver.heat, dst)
			return e.receiver.received(p, t, tag, len(data)), nil
		}
	}
	o, err := c.startRegionRecv(dst, t)
	if err != nil {
		return Status{}, err
	}
	e.complete(ctx, o)
	return o.reap()
}

// IrecvRegion starts a RecvRegion.
func (c *Comm) IrecvRegion(dst layout.Region, t Route) Request {
	began := c.engine.enter()
	o, err := c.startRegionRecv(dst, t)
	if o != nil {
		o.site.Capture()
	}
	return c.handOut(o, err, "Irecv", began, t.Peer, dst.Len)
}

// SendrecvRegion is Sendrecv. The regions may overlap.
func (c *Comm) SendrecvRegion(ctx context.Context, src layout.Region, out Route, dst layout.Region, in Route) (s Status, err error) {
	if ctx.Err() != nil {
		return s, &fault.OpError{Op: "Sendrecv", Peer: -1, Err: fault.Cancellation(ctx)}
	}
	overlap := layout.Overlap(dst, src)
	e := c.engine
	began := e.enter()
	if overlap {
		packed := e.receiver.buffers.Get(src.Len)
		src.Pack(packed, 0)
		src = layout.Plain(packed)
	}
	var sending *op
	err = cmp.Or(c.check(out, sendOp), c.check(in, recvOp))
	if err == nil {
		sending, err = c.startRegionSend(src, out, false)
		e.unreceived.sends.Record(c.destination(out)).Capture()
	}
	if err == nil {
		s, err = c.recvRegion(ctx, dst, in)
	}
	err = c.finishSendrecv(ctx, sending, out.Peer, in.Peer, err)
	if overlap {
		e.receiver.buffers.Put(src.Memory)
	}
	e.conclude("Sendrecv", began, out.Peer, src.Len)
	return s, err
}
