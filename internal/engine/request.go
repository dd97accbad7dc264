package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Request is a non-blocking call in progress. Until Wait returns or Test reports
// that it is done, the call owns its buffers. Every request must be finished
// once, by one goroutine. The zero Request is finished.
type Request struct { // small enough to travel in registers
	e  *Engine
	op *op // nil if it succeeded as it started
	id opID
}

// Refused is a request that failed before it began.
func (g *Group) Refused(err error) Request {
	return g.handOut(nil, err, "", g.e.enter(), -1, 0)
}

// Decoded makes the result of a receive or a collective go through decode when it
// is finished. Decode's error is then the call's.
func Decoded(r Request, decode func(Status) error) Request {
	r.e.lock()
	defer r.e.mu.Unlock()
	r.op.rare, r.op.decode = true, decode
	return r
}

// handOut ends a non-blocking call.
func (g *Group) handOut(o *op, err error, name string, began time.Duration, peer, bytes int) Request {
	e := g.e
	if err != nil {
		o = e.newOp(refusedOp, g, 0, 0)
		e.finish(o, err)
	}
	var id opID
	if o != nil {
		if id = o.id; o.state != finished {
			e.background.hurry()
		}
	}
	if began != 0 {
		e.account(name, began, peer, bytes)
	}
	e.leave()
	return Request{e, o, id}
}

// conclude ends a blocking call.
func (e *Engine) conclude(name string, began time.Duration, peer, bytes int) {
	if e.stats.Calls%256 == 0 { // calls that never wait must not starve other peers
		e.catchUp(64)
	}
	if e.dirty {
		e.flush()
	}
	if e.idle {
		e.idle = false
		e.direct.SetIdle(false)
	}
	if began != 0 {
		e.account(name, began, peer, bytes)
	}
	e.leave()
}

// complete waits for an op, and ends it if ctx ends first.
func (e *Engine) complete(ctx context.Context, o *op) {
	if o.state == finished || e.snatchPosted(o) || e.await(ctx, o) {
		return
	}
	if o.state == unmatched && o.kind != sendOp {
		e.withdraw(o)
		e.finish(o, cancellation(ctx))
		return
	}
	e.revoke(o.group(), fmt.Errorf("in %s: %w", o.name(), cancellation(ctx)))
}

func (o *op) name() string {
	if o.kind == runOp {
		return o.label.Text
	}
	return o.kind.String()
}

// reap frees a finished op and returns its outcome.
func (e *Engine) reap(o *op) (s Status, err error) {
	if o.kind == recvOp || o.kind == probeOp {
		s = Status{Source: o.entry.source, Tag: o.entry.tag, Count: Type(o.check).count(o.size), Bytes: o.size}
	}
	if err = o.err; err != nil && o.kind != refusedOp {
		err = e.explain(o)
	}
	e.release(o)
	return s, err
}

// explain names the call of an op that failed. If its peer has gone, a wrong tag
// is a likely reason.
func (e *Engine) explain(o *op) error {
	g, k, err := o.group(), o.entry.envelope, o.err
	if k.tag != AnyTag && (errors.Is(err, errPeerLeft) || errors.Is(err, errPeerFreed)) {
		err = fmt.Errorf("%w, and nothing matched tag %d", err, k.tag)
		if m := e.findMail(envelope{g, k.source, AnyTag}); m != nil && o.kind != sendOp {
			err = fmt.Errorf("%w; its message with tag %d is unreceived", err, m.envelope().tag)
		}
	}
	return g.opError(o.name(), k.source, err)
}

// pending reports whether the request has yet to end.
func (r Request) pending() bool { return r.op != nil && r.op.id == r.id && r.op.state != finished }

// outcome reaps a request that is not pending.
func (r Request) outcome() (Status, error) {
	switch {
	case r.op == nil:
		return Status{}, nil
	case r.op.id != r.id:
		return Status{}, &OpError{Op: "Wait", Peer: -1, Err: errSpent}
	case !r.op.rare || r.op.decode == nil:
		return r.e.reap(r.op)
	}
	decode := r.op.decode
	s, err := r.e.reap(r.op)
	if err == nil {
		r.e.mu.Unlock()
		err = decode(s)
		r.e.lock()
	}
	return s, err
}

// Wait blocks until the call has ended, and gives its buffers back whatever the
// error. If ctx ends first, a receive that has matched no message is withdrawn;
// anything else revokes the communicator. The Status is that of a receive.
func (r Request) Wait(ctx context.Context) (Status, error) {
	e := r.e
	if e == nil {
		return Status{}, nil
	}
	began := e.enter()
	if r.pending() {
		e.complete(ctx, r.op)
	}
	s, err := r.outcome()
	e.conclude("Wait", began, -1, s.Bytes)
	return s, err
}

// Test makes some progress without blocking. If the call has ended, Test reports
// so and finishes the request as Wait does.
func (r Request) Test() (s Status, done bool, err error) {
	e := r.e
	if e == nil {
		return s, true, nil
	}
	e.enter()
	if r.pending() {
		e.glance()
	}
	if done = !r.pending(); done {
		s, err = r.outcome()
	}
	e.conclude("Test", 0, -1, 0)
	return s, done, err
}

// WaitAll finishes and zeroes every request, and returns the first error.
func WaitAll(ctx context.Context, requests []Request) (first error) {
	for i := 0; i < len(requests); {
		e := requests[i].e
		if e == nil {
			i++
			continue
		}
		began := e.enter()
		for ; i < len(requests) && (requests[i].e == e || requests[i].e == nil); i++ {
			r := requests[i]
			if requests[i] = (Request{}); r.op == nil {
				continue
			}
			if r.pending() {
				e.complete(ctx, r.op)
			}
			if _, err := r.outcome(); first == nil {
				first = err
			}
		}
		e.conclude("WaitAll", began, -1, 0)
	}
	return first
}

// WaitAny finishes and zeroes one request. It returns -1 if all are zero, or with
// an error if ctx ends first, which leaves them all in progress.
func WaitAny(ctx context.Context, requests []Request) (index int, s Status, err error) {
	var e *Engine
	for i := range requests {
		if e = requests[i].e; e != nil {
			break
		}
	}
	if e == nil {
		return -1, s, nil
	}
	began := e.enter()
	index, s, err = e.waitAny(ctx, requests)
	e.conclude("WaitAny", began, -1, 0)
	return index, s, err
}

func (e *Engine) waitAny(ctx context.Context, requests []Request) (_ int, s Status, err error) {
	for {
		for i := range requests {
			switch r := &requests[i]; {
			case r.e == nil:
			case r.e != e:
				return -1, s, &OpError{Op: "WaitAny", Peer: -1, Err: Argumentf("the requests belong to different ranks")}
			case !r.pending():
				s, err = r.outcome()
				*r = Request{}
				return i, s, err
			}
		}
		if !e.awaitAny(ctx, requests) {
			return -1, s, &OpError{Op: "WaitAny", Peer: -1, Err: cancellation(ctx)}
		}
	}
}
