package engine

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/fault"
)

// Request is a non-blocking call in progress. Package collective documents it. It is small
// enough to travel in registers.
type Request struct {
	e   *Engine
	op  *op // nil if it succeeded as it started
	use uint32
}

// Refused is a request that failed before it began.
func (c *Comm) Refused(err error) Request {
	return c.handOut(nil, err, "", c.engine.enter(), -1, 0)
}

// Decoded makes the result of a receive or a collective go through decode when it is
// finished. Decode's error is then the call's.
func (r Request) Decoded(decode func(Status) error) Request {
	r.e.lock.Lock()
	defer r.e.lock.Unlock()
	r.op.hasRare, r.op.decode = true, decode
	return r
}

// handOut ends a non-blocking call.
func (c *Comm) handOut(o *op, err error, name string, began time.Duration, peer, bytes int) Request {
	e := c.engine
	if err != nil {
		o = e.ops.start(refusedOp, c, 0, 0)
		o.finish(err)
	}
	r := Request{e: e, op: o}
	if o != nil {
		o.request, r.use = true, o.use
		if o.state != finished {
			e.background.Hurry()
			if o.needsRank() {
				e.background.Expect(o.site.Hash())
			}
		} else if c.err != nil && !o.misused() {
			o.evict() // as the communicator's other requests were
		}
	}
	if began != 0 {
		e.observer.callEnded(name, began, peer, bytes)
	}
	e.leave()
	return r
}

// reap recycles a finished op and returns its outcome.
func (o *op) reap() (s Status, err error) {
	if o.kind == recvOp || o.kind == probeOp {
		s = Status{Source: o.entry.Source, Tag: o.entry.Tag, Count: datatype.Type(o.signature).Count(o.size), Bytes: o.size}
	}
	if o.err != nil {
		err = o.explain()
	}
	if o.request && o.withdrawn {
		o.suspend()
	} else {
		o.release()
	}
	return s, err
}

func (r Request) live() bool { return r.op != nil && r.op.use == r.use }

// pending reports whether the request has yet to end.
func (r Request) pending() bool { return r.live() && r.op.state != finished }

// resume posts again the receives that a cancelled wait withdrew, in their first order.
func (e *Engine) resume(requests ...Request) {
	var ops []*op
	for _, r := range requests {
		if r.e == e && r.live() && r.op.state == suspended {
			ops = append(ops, r.op)
		}
	}
	slices.SortFunc(ops, func(a, b *op) int { return cmp.Compare(a.entry.Order, b.entry.Order) })
	for _, o := range slices.Compact(ops) {
		o.resume()
		t := Route{datatype.Type(o.signature), o.entry.Source, o.entry.Tag}
		if err := o.comm.check(t, recvOp); err != nil {
			o.kind = refusedOp
			o.finish(err)
		} else {
			e.receiver.post(o)
		}
	}
}

// outcome reaps a request that is not pending.
func (r Request) outcome() (Status, error) {
	switch {
	case r.op == nil:
		return Status{}, nil
	case !r.live():
		return Status{}, &fault.OpError{Op: "Wait", Peer: -1, Err: errSpent}
	case !r.op.hasRare || r.op.decode == nil:
		return r.op.reap()
	}
	decode := r.op.decode
	s, err := r.op.reap()
	if err == nil {
		r.e.lock.Unlock()
		err = decode(s)
		r.e.lock.Lock()
	}
	return s, err
}

// Wait blocks until the call has ended.
func (r Request) Wait(ctx context.Context) (Status, error) {
	e := r.e
	if e == nil {
		return Status{}, nil
	}
	began := e.enter()
	if e.ops.anySuspended {
		e.resume(r)
	}
	if r.pending() {
		e.complete(ctx, r.op)
	}
	s, err := r.outcome()
	e.conclude("Wait", began, -1, s.Bytes)
	return s, err
}

// Ended reports whether Wait would return at once. It makes no progress.
func (r Request) Ended() bool {
	if r.op == nil {
		return true
	}
	r.e.lock.Lock()
	defer r.e.lock.Unlock()
	return !r.pending()
}

// Poll is Test for a request that something else will finish.
func (r Request) Poll() (ended bool) {
	if r.op == nil {
		return true
	}
	r.e.enter()
	defer r.e.conclude("Test", 0, -1, 0)
	if r.pending() {
		r.e.waiters.PollOnce()
	}
	if r.pending() {
		r.e.foundNothing(testNames[r.op.kind], r.op.comm, r.op.entry.Envelope)
	}
	return !r.pending()
}

// Withdrawn is the status of a receive that [Request.Withdraw] has ended.
var Withdrawn = Status{Source: NoRank, Tag: math.MinInt32}

// Withdraw ends a receive that has matched nothing, and reports whether it was one. The request
// must still be finished, and another goroutine may be waiting for it.
func (r Request) Withdraw() bool {
	if r.op == nil {
		return false
	}
	r.e.lock.Lock()
	defer r.e.lock.Unlock()
	o := r.op
	if !r.live() || o.kind != recvOp || !o.withdrawable() {
		return false
	}
	r.e.receiver.withdraw(o)
	o.entry.Source, o.entry.Tag = Withdrawn.Source, Withdrawn.Tag
	o.finish(nil)
	return true
}

// Test makes some progress without blocking, and finishes the request if it has ended.
func (r Request) Test() (s Status, done bool, err error) {
	e := r.e
	if e == nil {
		return s, true, nil
	}
	e.enter()
	if e.ops.anySuspended {
		e.resume(r)
	}
	if r.pending() {
		r.op.tested = true
		e.waiters.PollOnce()
	}
	done = !r.pending()
	if done {
		s, err = r.outcome()
	} else {
		e.foundNothing(testNames[r.op.kind], r.op.comm, r.op.entry.Envelope)
	}
	e.conclude("Test", 0, -1, 0)
	return s, done, err
}

var testNames = [...]string{sendOp: "Test on a Send", recvOp: "Test on a Recv", collectiveOp: "Test", accessOp: "Test on a one-sided call", taskOp: "Test"}

// Outcome is how a request ended.
type Outcome struct {
	Status
	Err error
}

// WaitAll finishes every request and zeroes it, apart from the receives that the end of
// ctx withdraws. It returns the first error, and that of a withdrawal only if there is no other.
// Unless outcomes is nil, it gets that of each request that was not zero.
func WaitAll(ctx context.Context, requests []Request, outcomes []Outcome) error {
	var failure, withdrawal error
	for len(requests) > 0 {
		n := 1
		if e := requests[0].e; e != nil {
			began := e.enter()
			n = e.waitAll(ctx, requests, outcomes, &failure, &withdrawal)
			e.ops.awaitedBytes = 0
			e.conclude("WaitAll", began, -1, 0)
		}
		requests, outcomes = requests[n:], outcomes[min(n, len(outcomes)):]
	}
	if failure != nil {
		return failure
	}
	return withdrawal
}

// waitAll stops at the first request of another engine, and returns how many it has passed.
func (e *Engine) waitAll(ctx context.Context, requests []Request, outcomes []Outcome, failure, withdrawal *error) int {
	if e.ops.anySuspended {
		e.resume(requests...)
	}
	if first := requests[0]; first.pending() && len(first.op.buf) > smallBytes {
		e.ops.awaitedBytes = e.roomOf(requests)
	}
	for i, r := range requests {
		if r.e != e && r.e != nil {
			return i
		}
		if r.op == nil {
			if outcomes != nil && r.e != nil {
				outcomes[i] = Outcome{}
			}
			requests[i] = Request{}
			continue
		}
		if r.live() && r.op.active() && !e.waitFor(ctx, r.op) {
			e.cancel(ctx, e.appendPending(nil, requests[i:]))
		}
		withdrawn := r.live() && r.op.withdrawn
		s, err := r.outcome()
		if outcomes != nil {
			outcomes[i] = Outcome{s, err}
		}
		switch {
		case withdrawn:
			*withdrawal = cmp.Or(*withdrawal, err)
			continue
		case *failure == nil:
			*failure = err
		}
		requests[i] = Request{}
	}
	return len(requests)
}

// roomOf sums the buffers of the dense receives among some requests.
func (e *Engine) roomOf(requests []Request) (bytes int) {
	for _, r := range requests {
		if r.e == e && r.pending() && r.op.kind == recvOp && !r.op.strided() {
			bytes += len(r.op.buf)
		}
	}
	return bytes
}

func (e *Engine) appendPending(ops []*op, requests []Request) []*op {
	for _, r := range requests {
		if r.e == e && r.pending() {
			ops = append(ops, r.op)
		}
	}
	return ops
}
