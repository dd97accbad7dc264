package engine

import (
	"context"

	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/queue"
)

// shortList is the most requests that WaitAny searches from the start on every call.
const shortList = 64

var errDifferentRanks = fault.Argumentf("the requests belong to different ranks")

// engineOf returns the engine of any request that is not zero. It looks at ever closer
// places, so the zeros that earlier calls left in a long list cost little.
func engineOf(requests []Request) *Engine {
	for stride := 1 << 18; stride > 0; stride >>= 3 {
		for i := 0; i < len(requests); i += stride {
			if requests[i].e != nil {
				return requests[i].e
			}
		}
	}
	return nil
}

// WaitAny finishes and zeroes one request. It returns -1 if all are zero, or with an error
// if ctx ends first, which leaves them all in progress.
func WaitAny(ctx context.Context, requests []Request) (index int, s Status, err error) {
	e := engineOf(requests)
	if e == nil {
		return -1, s, nil
	}
	began := e.enter()
	index, s, err = e.waitAny(ctx, requests)
	e.conclude("WaitAny", began, -1, 0)
	return index, s, err
}

func (e *Engine) waitAny(ctx context.Context, requests []Request) (_ int, s Status, err error) {
	if e.ops.anySuspended {
		e.resume(requests...)
	}
	long := len(requests) > shortList
	for {
		i := 0
		if long {
			i = e.blocked.nextAny % len(requests)
		}
		for range requests {
			switch r := &requests[i]; {
			case r.e == nil:
			case r.e != e:
				return -1, s, &fault.OpError{Op: "WaitAny", Peer: -1, Err: errDifferentRanks}
			case !r.pending():
				e.blocked.nextAny = i
				s, err = r.outcome()
				*r = Request{}
				return i, s, err
			}
			i++
			if i == len(requests) {
				i = 0
			}
		}
		b := e.blocked.spares.Get()
		b.ops = e.appendPending(b.ops, requests)
		first := b.ops[0]
		e.offerHelp(nil)
		if !e.block(ctx, b) {
			e.foundNothing("WaitAny", first.comm, first.entry.Envelope)
			return -1, s, &fault.OpError{Op: "WaitAny", Peer: -1, Err: fault.Cancellation(ctx)}
		}
		if long { // so that one pass over the list finds many
			e.waiters.CatchUp(len(requests))
		}
	}
}

// Drain finishes a list of requests in the order in which they end, at a constant cost for
// each. Nothing else may finish them until Stop.
type Drain struct {
	e        *Engine
	requests []Request
	ready    queue.Fifo[int] // indices of those that have ended

	// call has the ops that have not, and places the position of each there by its index.
	call    blockedCall
	places  []int
	blocked bool
}

// NewDrain starts to watch the requests that are not zero.
func NewDrain(requests []Request) (*Drain, error) {
	d := &Drain{e: engineOf(requests), requests: requests, places: make([]int, len(requests))}
	for _, r := range requests {
		if r.e != nil && r.e != d.e {
			return nil, &fault.OpError{Op: "Completed", Peer: -1, Err: errDifferentRanks}
		}
	}
	if d.e == nil {
		return d, nil
	}
	d.e.enter()
	if d.e.ops.anySuspended {
		d.e.resume(requests...)
	}
	var repeated error
	for i, r := range requests {
		switch {
		case r.e == nil:
		case !r.pending():
			d.ready.Push(i)
		case r.op.drain != nil:
			repeated = &fault.OpError{Op: "Completed", Peer: -1, Err: fault.Argumentf("request %d is being waited for already", i)}
		default:
			r.op.hasRare, r.op.drain, r.op.drainIndex = true, d, i
			d.places[i], d.call.ops = len(d.call.ops), append(d.call.ops, r.op)
		}
	}
	d.e.leave()
	if repeated != nil {
		d.Stop()
		return nil, repeated
	}
	return d, nil
}

func (d *Drain) ended(o *op) {
	ops, place := d.call.ops, d.places[o.drainIndex]
	last := ops[len(ops)-1]
	ops[place], d.places[last.drainIndex] = last, place
	d.call.ops, o.drain = ops[:len(ops)-1], nil
	d.ready.Push(o.drainIndex)
	if d.blocked {
		d.call.Wake()
	}
}

// Next is WaitAny for the list.
func (d *Drain) Next(ctx context.Context) (index int, s Status, err error) {
	e := d.e
	if e == nil {
		return -1, s, nil
	}
	began := e.enter()
	index = -1
	if d.ready.Len() == 0 && len(d.call.ops) > 0 {
		d.call.site.Capture()
		e.offerHelp(nil)
		d.blocked = true
		e.waitListed(ctx, &d.call)
		d.blocked = false
	}
	switch {
	case d.ready.Len() > 0:
		index = d.ready.Pop()
		s, err = d.requests[index].outcome()
		d.requests[index] = Request{}
	case len(d.call.ops) > 0:
		e.foundNothing("Completed", d.call.ops[0].comm, d.call.ops[0].entry.Envelope)
		err = &fault.OpError{Op: "Completed", Peer: -1, Err: fault.Cancellation(ctx)}
	}
	e.conclude("WaitAny", began, -1, 0)
	return index, s, err
}

// Stop leaves the remaining requests in the list, and in progress.
func (d *Drain) Stop() {
	if d.e == nil {
		return
	}
	d.e.lock.Lock()
	defer d.e.lock.Unlock()
	for _, o := range d.call.ops {
		o.drain = nil
	}
	d.call.ops = nil
}
