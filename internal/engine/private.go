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
func (c *Comm) SendPrivate(data []byte, to, tag int) Request {
	e := c.engine
	began := e.enter()
	var o *op
	err := c.check(Route{Type: datatype.Bytes, Peer: to}, sendOp)
	if err == nil {
		o = e.sender.sendRegion(c, e.peers.get(c.members[to]), to, privateTag(tag), uint64(datatype.Bytes), layout.Plain(data), false)
	}
	return c.handOut(o, err, "Isend", began, to, len(data))
}

// RecvPrivate returns the next from another member.
func (c *Comm) RecvPrivate(ctx context.Context, from, tag int) (data []byte, err error) {
	e, t := c.engine, Route{datatype.Bytes, from, privateTag(tag)}
	began := e.enter()
	defer func() { e.conclude("Recv", began, from, len(data)) }()
	if err := c.checkPeer(t, recvOp); err != nil {
		return nil, err
	}
	o := e.ops.start(recvOp, c, t.Peer, t.Tag)
	o.buf, o.signature, o.hasRare = nil, uint64(t.Type), true
	o.alloc = func(bytes int) []byte {
		data = make([]byte, bytes)
		return data
	}
	e.receiver.post(o)
	e.complete(ctx, o)
	_, err = o.reap()
	return data, err
}
