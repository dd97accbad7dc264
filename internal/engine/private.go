package engine

import (
	"context"
	"math"

	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/match"
	"github.com/rankwire/rankwire/internal/layout"
)

// Private messages are the runtime's own, on a communicator of the program. No receive or probe of
// the program matches them, with or without wildcards. Of their tags, the low 31 bits count.

func privateTag(tag int) int { return match.PrivateTag | tag&math.MaxInt32 }

// SendPrivate starts to send one to another member.
func (c *Comm) SendPrivate(data layout.Region, to, tag int) Request {
	e := c.engine
	began := e.enter()
	var o *op
	err := c.check(Route{Type: datatype.Bytes, Peer: to}, sendOp)
	if err == nil {
		o = e.sender.sendRegion(c, e.peers.get(c.members[to]), to, privateTag(tag), uint64(datatype.Bytes), data, false)
	}
	return c.handOut(o, err, "Isend", began, to, data.Len)
}

// IrecvPrivate starts to receive one. Alloc, if not nil, makes its buffer.
func (c *Comm) IrecvPrivate(dst layout.Region, from, tag int, alloc func(bytes int) []byte) Request {
	e, t := c.engine, Route{datatype.Bytes, from, privateTag(tag)}
	began := e.enter()
	var o *op
	err := c.checkPeer(t, recvOp)
	if err == nil {
		o = e.ops.start(recvOp, c, t.Peer, t.Tag)
		o.signature, o.hasRare, o.alloc = uint64(t.Type), true, alloc
		o.setRegion(dst)
		e.receiver.post(o)
	}
	return c.handOut(o, err, "Irecv", began, from, dst.Len)
}

// RecvPrivate returns the next from another member.
func (c *Comm) RecvPrivate(ctx context.Context, from, tag int) (data []byte, err error) {
	_, err = c.IrecvPrivate(layout.Region{}, from, tag, func(bytes int) []byte {
		data = make([]byte, bytes)
		return data
	}).Wait(ctx)
	return data, err
}
