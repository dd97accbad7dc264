package engine

import (
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/match"
	"github.com/rankwire/rankwire/transport"
)

// A blocking call usually wants the very next frame from a rank on its host. It peeks at
// the place in the queue where that frame will land, and so needs no op and no matching.
// Anything else there, or too long a wait, leaves the call to the general way.

// peekBytes is the largest message that a queue delivers in one piece.
const peekBytes = 32 << 10

// wanted is what the header of a message must be for a receive from one rank.
func wanted(c *Comm, k match.Envelope, signature uint64, h *transport.Header) frame.Message {
	if k.Tag == AnyTag {
		k.Tag = int(h.Tag % match.PrivateTag) // a private tag then differs
	}
	return frame.Message{Comm: c.id, Envelope: k, Signature: signature}
}

// peek returns the peer, the data and the tag of an eager message that is next in its queue and
// whole, or a nil peer. The caller may then consume it.
func (r *receiver) peek(c *Comm, k match.Envelope, signature uint64) (p *peer, data []byte, tag uint32) {
	p = r.peers.byRank[c.members[k.Source]]
	if p == nil || p.Queue == nil || !r.onlyPeeks() || c.unexpected.Len() > 0 && c.unexpected.Find(k) != nil {
		return nil, nil, 0
	}
	ws := r.waiters
	h, data := p.Queue.Peek(p.Rank, ws.Pace.PeekPolls)
	for i := 0; h == nil && i < ws.Pace.PeekYields && !ws.Lock.Wanted() && ws.YieldHolding(); i++ {
		h, data = p.Queue.Peek(p.Rank, 0)
	}
	if h == nil || int(h.Len) != len(data) || !wanted(c, k, signature, h).IsEager(h) {
		return nil, nil, 0
	}
	return p, data, h.Tag
}

// peekRecv is peek for a blocking receive, and returns only a message that fits in room bytes. It then
// sets t.Peer, which may have been AnySource, to the sender.
func (r *receiver) peekRecv(c *Comm, t *Route, room int) (p *peer, data []byte, tag uint32) {
	named := *t
	if t.Peer == AnySource {
		named.Peer = r.nextSender(c)
	}
	k := named.envelope()
	if t.Tag == AnyTag {
		named.Tag = 0
	}
	if !c.ordinary(named) {
		return nil, nil, 0
	}
	if p, data, tag = r.peek(c, k, uint64(t.Type)); p == nil || len(data) > room {
		return nil, nil, 0
	}
	t.Peer = named.Peer
	return p, data, tag
}

// nextSender waits briefly for a frame from any member of a small communicator whose links are all
// queues. It returns that member, or else AnySource. The members take turns to be looked at first.
func (r *receiver) nextSender(c *Comm) int {
	const mostMembers = 16
	n := len(c.members)
	if n > mostMembers || c.unexpected.Len() > 0 || !r.onlyPeeks() {
		return AnySource
	}
	for range max(n, r.waiters.Pace.PeekPolls) {
		if c.lastSender++; c.lastSender >= n {
			c.lastSender = 0
		}
		switch p := r.peers.byRank[c.members[c.lastSender]]; {
		case c.lastSender == c.rank && !c.sentToSelf:
		case p == nil || p.Queue == nil:
			return AnySource
		default:
			if h, _ := p.Queue.Peek(p.Rank, 1); h != nil {
				return c.lastSender
			}
		}
	}
	return AnySource
}

// onlyPeeks reports whether the rank has nothing else to do while it waits.
func (r *receiver) onlyPeeks() bool { return r.ops.active == 0 && !r.links.Unflushed() }

// received ends a blocking receive that has stored a peeked message of n bytes.
func (r *receiver) received(p *peer, t Route, tag uint32, n int) Status {
	r.consume(p, n)
	p.prefetch = false
	return Status{Source: t.Peer, Tag: int(tag), Count: t.Type.Count(n), Bytes: n}
}

// peekPosted finishes a communicator's oldest receive if its message is next in its
// queue, and reports whether it did. A stream of Irecvs is drained this way.
func (r *receiver) peekPosted(o *op) bool {
	c, k := o.comm, o.entry.Envelope
	if c.posted.Next() != &o.entry || k.Source < 0 || o.hasRare && !o.strided() || r.links.Unsent() || r.fetcher.pulls.Len()+r.ops.ready.Len() > 0 {
		return false
	}
	p := r.peers.byRank[c.members[k.Source]]
	if p == nil || p.Queue == nil {
		return false
	}
	h, data := p.Queue.Peek(p.Rank, r.waiters.Pace.PeekPolls/16)
	if h == nil || int(h.Len) != len(data) || len(data) > o.room() || !wanted(c, k, o.signature, h).IsEager(h) {
		return false
	}
	c.posted.DropNext()
	o.entry.Tag, o.size, p.prefetch = int(h.Tag), len(data), false
	o.store(0, data)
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
