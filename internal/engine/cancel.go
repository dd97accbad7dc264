package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/rankwire/rankwire/internal/engine/fault"
)

// A call that returns its context's error has either had no effect, or has revoked its
// communicator.

const (
	// A matched receive outlives its context until its sender has moved nothing for
	// quietSteps steps. Counting steps leaves out any time for which this rank is stopped.
	quietStep  = 50 * time.Millisecond
	quietSteps = 10
)

// complete waits for an op, and ends it if ctx ends first.
func (e *Engine) complete(ctx context.Context, o *op) {
	if !e.waitFor(ctx, o) {
		e.cancel(ctx, []*op{o})
	}
}

// waitFor reports whether an op ends before ctx does.
func (e *Engine) waitFor(ctx context.Context, o *op) bool {
	return o.state == finished || e.receiver.peekPosted(o) || e.await(ctx, o)
}

// cancel ends the ops of a call whose context has ended.
func (e *Engine) cancel(ctx context.Context, ops []*op) {
	// All are withdrawn before any progress is made, so that no message passes a
	// withdrawn receive and goes to a later one.
	for _, o := range ops {
		if o.withdrawable() {
			e.withdraw(ctx, o)
		}
	}
	for _, o := range ops {
		if o.active() && o.kind != recvOp {
			e.revokeCancelled(ctx, o.comm, o.name())
		}
	}
	e.finishMatched(ctx, ops)
}

// withdraw ends a receive that has matched nothing. In a loop with short timeouts no receive
// lasts until the timers ask about its sender, so the question is asked here for later ones.
func (e *Engine) withdraw(ctx context.Context, o *op) {
	e.receiver.withdraw(o)
	if err := e.departures.gone(o.comm, o.entry.Source); err != nil {
		o.finish(err)
		return
	}
	o.hasRare, o.withdrawn = true, true
	o.finish(fault.Cancellation(ctx))
	if e.polling.due {
		e.departures.ask(o.comm, o.entry.Source)
	}
	e.foundNothing(o.name(), o.comm, o.entry.Envelope)
}

func (e *Engine) revokeCancelled(ctx context.Context, c *Comm, call string) {
	e.failures.revoke(c, fmt.Errorf("in %s: %w", call, fault.Cancellation(ctx)))
}

// finishMatched lets matched receives finish while their data is moving. A message cannot
// be put back, so the only other way out is to revoke the communicator.
func (e *Engine) finishMatched(ctx context.Context, ops []*op) {
	type watch struct {
		received int64
		quiet    int
	}
	senders := map[*peer]*watch{}
	for _, o := range ops {
		if o.active() {
			senders[o.peer] = &watch{received: o.peer.received}
		}
	}
	for _, o := range ops {
		for o.active() {
			if senders[o.peer].quiet >= quietSteps && !o.pulling {
				e.revokeCancelled(ctx, o.comm, o.name())
				break
			}
			step, stop := context.WithTimeout(context.Background(), quietStep)
			ended := e.await(step, o)
			stop()
			for p, w := range senders {
				if p.received != w.received {
					*w = watch{received: p.received}
				} else if !ended {
					w.quiet++
				}
			}
		}
	}
}
