package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/fault"
)

// Do runs a collective to its end.
func (c *Comm) Do(ctx context.Context, call *Collective) (err error) {
	e := c.engine
	began := e.enter()
	if call.Err == nil && ctx.Err() != nil {
		call.Err = fault.Cancellation(ctx)
	}
	if !c.admits(call) {
		err = c.refuse(call)
	} else {
		r := e.collectives.start(c, call)
		if call.Key.Type != 0 {
			c.keep(call, r)
		}
		if !e.collectives.tryFinish(r) {
			err = c.finish(ctx, r, e.collectives.adopt(r, call.Dst, call.source()))
		}
	}
	e.conclude(call.Signature.Name.Text, began, -1, max(len(call.Dst), len(call.Src)))
	return err
}

// finish waits for the adopted run of a blocking call.
func (c *Comm) finish(ctx context.Context, r *run, o *op) error {
	c.engine.advance(r)
	c.inCall = true
	c.engine.complete(ctx, o)
	c.inCall = false
	_, err := o.reap()
	return err
}

// Start begins a collective.
func (c *Comm) Start(call *Collective) Request {
	e := c.engine
	began := e.enter()
	var o *op
	var err error
	if c.admits(call) {
		r := e.collectives.start(c, call)
		o = e.collectives.adopt(r, call.Dst, call.source())
		o.site.Capture()
		e.advance(r)
	} else {
		err = c.refuse(call)
	}
	return c.handOut(o, err, call.Signature.Name.Text, began, -1, max(len(call.Dst), len(call.Src)))
}

func (c *Comm) admits(call *Collective) bool { return call.Err == nil && c.ready() }

// ready reports whether a collective can start.
func (c *Comm) ready() bool { return !c.inCall && c.err == nil && c.lost == nil }

// refuse returns why a collective cannot start. If the fault is this rank's, the others
// would wait for it for ever, so the communicator is revoked.
func (c *Comm) refuse(call *Collective) error {
	if c.inCall && call.Err == nil {
		call.Err = errConcurrent
	}
	if call.Err != nil && c.err == nil {
		c.engine.failures.revoke(c, fmt.Errorf("in %s%s: %w", call.Signature.Name.Text, callsite.At(callsite.Here()), call.Err))
	}
	return c.opError(call.Signature.Name.Text, -1, cmp.Or(c.err, c.lost))
}
