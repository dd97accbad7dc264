package engine

import (
	"context"
	"errors"

	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/layout"
)

// The calls here are what MPI needs beyond the Go API.

// Embed says that the rank is a C program, whose main thread is the caller. Close gives its
// unreceived messages to warn. The world becomes tolerant.
func (e *Engine) Embed(warn func(error)) {
	e.lock.Lock()
	defer e.lock.Unlock()
	e.observer.mainGoroutine, e.blocked.mainGoroutine = callsite.Goroutine(), callsite.Goroutine()
	e.waiters.Threads.Tied, e.unreceived.warn = true, warn
	e.comms.embedded, e.comms.world.tolerant = true, true
}

// Acknowledge says that the program knows of some number of dead members. On a tolerant
// communicator of an embedded rank, receives from AnySource fail until it knows of all.
func (c *Comm) Acknowledge(deaths int) {
	c.engine.lock.Lock()
	defer c.engine.lock.Unlock()
	if deaths >= len(c.deadMembers()) {
		c.unacknowledged = nil
	}
}

// Revoked makes some progress, and reports whether the communicator is known to be revoked.
func (c *Comm) Revoked() bool {
	e := c.engine
	e.enter()
	defer e.conclude("Revoked", 0, -1, 0)
	e.waiters.PollOnce()
	return errors.Is(c.err, fault.ErrRevoked)
}

// Strict reports whether the job buffers no sends.
func (e *Engine) Strict() bool { return e.cfg.Strict }

// CatchUp takes in what has arrived, and does not wait or yield.
func (e *Engine) CatchUp() {
	e.enter()
	e.waiters.CatchUp(64)
	e.conclude("Test", 0, -1, 0)
}

// StartTask returns a request for work outside the engine, which ends when end is called and at no
// other time. It can be waited for together with other requests.
func (e *Engine) StartTask(name *mismatch.Label) (_ Request, end func(error)) {
	e.lock.Lock()
	defer e.lock.Unlock()
	apart := &Comm{engine: e, membership: membership{members: []int{e.cfg.Rank}}} // no failure finds it
	o := e.ops.start(taskOp, apart, 0, 0)
	o.state, o.label, o.request = moving, name, true
	id := o.id
	return Request{e, o, o.use}, func(err error) {
		e.lock.Lock()
		defer e.lock.Unlock()
		if o := e.ops.unfinished(id); o != nil {
			o.finish(err)
		}
	}
}

// Claimed is a message that only its own Irecv can receive.
type Claimed struct {
	comm    *Comm
	message *message
}

// Claim is a Probe that takes the message out of matching. Without one it returns nil.
func (c *Comm) Claim(ctx context.Context, from, tag int, block bool) (*Claimed, Status, error) {
	for {
		s, found, err := c.Probe(ctx, from, tag, block)
		if !found {
			return nil, s, err
		}
		if claimed, s := c.claimFirst(Route{Peer: from, Tag: tag}); claimed != nil { // another thread may be quicker
			return claimed, s, nil
		}
	}
}

func (c *Comm) claimFirst(t Route) (*Claimed, Status) {
	c.engine.lock.Lock()
	defer c.engine.lock.Unlock()
	m := c.unexpected.Find(t.envelope())
	if m == nil {
		return nil, Status{}
	}
	c.unexpected.Remove(m)
	b := &m.Body
	return &Claimed{c, m}, Status{b.head.Source, b.head.Tag, datatype.Type(b.head.Signature).Count(b.size), b.size}
}

// Irecv starts to receive the message. It is called once.
func (claimed *Claimed) Irecv(dst layout.Region, t datatype.Type) Request {
	c, m := claimed.comm, claimed.message
	e, k := c.engine, m.Body.head.Envelope
	began := e.enter()
	err := c.err
	if err == nil && !m.Body.whole() {
		err = m.Body.from.dead
	}
	if err != nil {
		e.receiver.discard(m)
		return c.handOut(nil, c.opError("Recv", k.Source, err), "Irecv", began, k.Source, dst.Len)
	}
	o := e.ops.start(recvOp, c, k.Source, k.Tag)
	o.signature = uint64(t)
	o.setRegion(dst)
	o.site.Capture()
	e.receiver.deliver(o, m)
	return c.handOut(o, nil, "Irecv", began, k.Source, dst.Len)
}
