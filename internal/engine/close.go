package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/transport"
)

// Close leaves the job. Once peers have seen everything that this rank sent, it
// calls meet, which returns when all live ranks have got that far; until then it
// still answers them. It reports what no call could: requests left unfinished or
// failed, and a mismatch that came to light late.
func (e *Engine) Close(ctx context.Context, meet func(context.Context) error) error {
	e.enter()
	defer e.mu.Unlock()
	if e.closing {
		return nil
	}
	var err error
	if e.closing = true; e.ended == nil {
		err = e.depart(ctx, meet)
	}
	e.end(errLeft)
	e.background.stop(e)
	links := e.links
	e.closed, e.links, e.backlog, e.dirty, e.idle, e.direct = true, nil, nil, false, false, nil
	for _, link := range links {
		err = errors.Join(err, link.Close())
	}
	if err != nil {
		return &OpError{Op: "Close", Peer: -1, Err: err}
	}
	return nil
}

func (e *Engine) depart(ctx context.Context, meet func(context.Context) error) error {
	until := func(done func() bool) bool {
		return done() || e.awaitCondition(ctx, func() bool { return e.ended != nil || done() })
	}
	unfinished := e.stopCalls(until)
	for _, g := range e.groups {
		if g.mail == 0 {
			continue
		}
		if strays := e.strays(g); len(strays) > 0 {
			first := slices.MinFunc(strays, func(a, b *message) int { return a.envelope().tag - b.envelope().tag })
			e.dispute(g, first.from, first.envelope().tag, "")
		}
	}
	if !until(e.ping()) {
		return cancellation(ctx)
	}
	var err error
	if meet != nil && e.ended == nil {
		e.background.hurry()
		e.mu.Unlock()
		err = meet(ctx)
		e.enter()
	}
	e.catchUp(1 << 16)
	until(func() bool { return len(e.disputed) == 0 })
	return cmp.Or(e.lateMismatch(), err, unfinished)
}

// stopCalls lets queued messages go out and fills come in, and ends every other op.
func (e *Engine) stopCalls(until func(func() bool) bool) (err error) {
	e.catchUp(1 << 16)
	if e.unfinished == 0 {
		return e.unheardMistake()
	}
	until(func() bool {
		return !slices.ContainsFunc(e.backlog, (*peer).reachable) &&
			!slices.ContainsFunc(e.ops, func(o *op) bool { return o.mail != nil && o.peer.reachable() })
	})
	e.abandon(func(o *op) bool { return o.state == unmatched && o.parent == nil && o.kind != sendOp }, errLeft)
	err = e.unheardMistake()
	for _, o := range e.ops {
		if o.active() && o.parent == nil {
			cause := fmt.Errorf("%w: %s; finish every request with Wait", errUnfinished, e.describe(o))
			e.revoke(o.group(), cause)
			err = cmp.Or(err, cause)
		}
	}
	return err
}

// describe says which call an op belongs to.
func (e *Engine) describe(o *op) string {
	if o.kind != runOp {
		return fmt.Sprintf("%v with rank %d and tag %d", o.kind, o.peer.rank, o.entry.tag)
	}
	if r := e.history.find(o.group(), o.entry.tag); r != nil {
		return r.String() + r.site.at()
	}
	return o.name()
}

// unheardMistake returns the error of a request that nobody finished, if it is the
// program's fault and no other call has returned it.
func (e *Engine) unheardMistake() error {
	for _, o := range e.ops {
		if o.state != finished || o.err == nil || o.waiter != nil {
			continue
		}
		g, err := o.group(), o.err
		mistake := errors.Is(err, ErrArgument) || errors.Is(err, ErrTruncated) || errors.Is(err, ErrMismatch)
		if !mistake || g.reported && errors.Is(err, g.err) {
			continue
		}
		if o.kind != refusedOp {
			err = e.explain(o)
		}
		return fmt.Errorf("a request that was never waited for failed: %w", err)
	}
	return nil
}

// ping returns a test of whether peers have seen all frames sent so far, and have
// asked about any that they did not expect.
func (e *Engine) ping() (answered func() bool) {
	for _, p := range e.peers {
		if p != nil && p.sent && p.rank != e.Rank {
			p.pinged = true
			e.signal(p, transport.Header{Kind: pingFrame})
		}
	}
	return func() bool {
		return !slices.ContainsFunc(e.peers, func(p *peer) bool {
			return p != nil && (p.pinged || p.waiting) && p.reachable()
		})
	}
}

func (e *Engine) lateMismatch() error {
	for _, g := range e.groups {
		if _, mismatch := errors.AsType[*MismatchError](g.err); mismatch && !g.reported {
			return g.err
		}
	}
	return nil
}
