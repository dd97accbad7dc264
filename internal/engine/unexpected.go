package engine

import (
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/match"
)

// message is one that arrived before its receive.
type message = match.Message[messageBody]

// messageBody has the data of an unexpected message in one of three places.
type messageBody struct {
	from *peer
	head frame.Message
	size int

	eager    bool // here, in data
	data     []byte
	offered  bool // with its sender
	offer    frame.Offer
	prefetch *op // in this op's buffer, or on its way there
}

// arrived handles a whole eager message for which no receive was posted when it began.
// It takes over data, which came from the pool.
func (r *receiver) arrived(p *peer, head frame.Message, data []byte, pieces bool) {
	c, m := r.comms.find(head.Comm), r.spares.Get()
	m.Body = messageBody{from: p, head: head, size: len(data), eager: true, data: data}
	if pieces { // so a receive may have been posted meanwhile
		if o := c.posted.Take(head.Envelope); o != nil {
			r.deliver(o, m)
			return
		}
	}
	r.keep(c, m)
}

// keep adds a message to the unexpected queue, and reports false if it is dropped instead.
func (r *receiver) keep(c *Comm, m *message) bool {
	head := m.Body.head
	if c.failed() || head.Collective() && c.lost != nil || !head.Collective() && c.freed != 0 {
		r.discard(m)
		return false
	}
	c.unexpected.Add(head.Envelope, m)
	if head.Collective() {
		if !r.comms.collectiveState(c, head.Tag).Expects(head.Signature) {
			r.disputes.open(c, m.Body.from, head.Tag, "")
		}
		return true
	}
	if r.comms.closing && !head.Private() {
		returnToSender(c, m)
	}
	for i := len(c.probes) - 1; i >= 0; i-- {
		if o := c.probes[i]; o.entry.Suits(head.Envelope) {
			r.withdraw(o)
			o.finishProbe(m)
		}
	}
	return true
}

func (o *op) finishProbe(m *message) {
	o.entry.Envelope, o.size, o.signature = m.Body.head.Envelope, m.Body.size, m.Body.head.Signature
	o.finish(nil)
}

// deliver gives a message that is in no queue to its receive.
func (r *receiver) deliver(o *op, m *message) {
	b := &m.Body
	switch {
	case b.offered:
		r.takeOffer(o, b.from, b.head, b.offer)
	case !r.accept(o, b.from, b.head, b.size):
	case b.prefetch != nil:
		b.prefetch.claimant = o.id
	default:
		o.absorb(0, b.data)
	}
	r.discard(m)
}

// discard recycles a message that is in no queue.
func (r *receiver) discard(m *message) {
	b := &m.Body
	if b.eager {
		b.from.Consumed(b.size)
		r.buffers.Put(b.data)
	}
	if o := b.prefetch; o != nil {
		o.claimed = true
		if o.state == finished {
			r.deliverPrefetched(o)
		}
	}
	b.data, b.prefetch = nil, nil
	r.spares.Put(m)
}

// drop discards those of a communicator's unexpected messages that a test picks.
func (r *receiver) drop(c *Comm, pick func(*messageBody) bool) {
	if c.unexpected.Len() == 0 {
		return
	}
	for _, m := range c.unexpected.All() {
		if pick(&m.Body) {
			c.unexpected.Remove(m)
			r.discard(m)
		}
	}
}

// prefetchFrom takes a peer's offered messages, beyond the budget, until this rank next
// receives one of them. That frees the peer from a cycle of waits.
func (r *receiver) prefetchFrom(p *peer) {
	p.prefetch = true
	for _, c := range r.comms.byID {
		for m := range c.unexpected.WithTag(AnyTag) {
			if m.Body.from == p && m.Body.offered {
				r.prefetch(c, m)
			}
		}
	}
}

func (r *receiver) prefetch(c *Comm, m *message) {
	b := &m.Body
	if b.offer.Synchronous {
		return
	}
	b.offered = false
	if b.size == 0 {
		b.from.Send(frame.Copied{Op: b.offer.Send}.Frame())
		return
	}
	o := r.ops.start(prefetchOp, c, b.head.Source, b.head.Tag)
	o.state, o.peer, o.buf, o.size = moving, b.from, r.buffers.Get(b.size), b.size
	b.prefetch = o
	r.fetcher.start(o, b.offer)
}

// deliverPrefetched ends a prefetch that has finished and whose message was claimed.
func (r *receiver) deliverPrefetched(o *op) {
	if claimant := r.ops.unfinished(o.claimant); claimant != nil && o.err == nil {
		claimant.absorb(0, o.buf)
	}
	r.buffers.Put(o.buf)
	o.release()
}

// whole reports whether the message can be received without its sender.
func (b *messageBody) whole() bool {
	return !b.offered && (b.prefetch == nil || b.prefetch.state == finished && b.prefetch.err == nil)
}
