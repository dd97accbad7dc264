package engine

import (
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/match"
)

// A blocking call usually wants the very next frame from a rank on its host. It peeks at
// the place in the queue where that frame will land, and so needs no op and no matching.
// Anything else there, or too long a wait, leaves the call to the general way.

// peekBytes is the largest message that a queue delivers in one piece.
const peekBytes = 16 << 10

// peek returns the peer and the data of an eager message that is next in its queue and
// whole, or a nil peer. The caller may then consume it.
func (r *receiver) peek(c *Comm, k match.Envelope, signature uint64) (*peer, []byte) {
	p := r.peers.byRank[c.members[k.Source]]
	if p == nil || p.Queue == nil || r.ops.active > 0 || r.links.Unflushed() || c.unexpected.Len() > 0 && c.unexpected.Find(k) != nil {
		return nil, nil
	}
	ws := r.waiters
	h, data := p.Queue.Peek(p.Rank, ws.Pace.PeekPolls)
	for i := 0; h == nil && i < ws.Pace.PeekYields && !ws.Lock.Wanted() && ws.YieldHolding(); i++ {
		h, data = p.Queue.Peek(p.Rank, 0)
	}
	if h == nil || int(h.Len) != len(data) || !(frame.Message{Comm: c.id, Envelope: k, Signature: signature}).IsEager(h) {
		return nil, nil
	}
	return p, data
}

// peekPosted finishes a communicator's oldest receive if its message is next in its
// queue, and reports whether it did. A stream of Irecvs is drained this way.
func (r *receiver) peekPosted(o *op) bool {
	c, k := o.comm, o.entry.Envelope
	if c.posted.Next() != &o.entry || k.Source|k.Tag < 0 || o.hasRare || r.links.Unsent() || r.fetcher.pulls.Len()+r.ops.ready.Len() > 0 {
		return false
	}
	p := r.peers.byRank[c.members[k.Source]]
	if p == nil || p.Queue == nil {
		return false
	}
	h, data := p.Queue.Peek(p.Rank, r.waiters.Pace.PeekPolls/16)
	if h == nil || int(h.Len) != len(data) || len(data) > len(o.buf) || !(frame.Message{Comm: c.id, Envelope: k, Signature: o.signature}).IsEager(h) {
		return false
	}
	c.posted.DropNext()
	place(o.buf, data)
	o.size, p.prefetch = len(data), false
	r.consume(p, len(data))
	o.finish(nil)
	return true
}

// consume removes a peeked message of n bytes from its queue.
func (r *receiver) consume(p *peer, n int) {
	p.Queue.Skip(p.Rank)
	r.stats.BytesReceived += int64(n)
	p.Consumed(n)
}
