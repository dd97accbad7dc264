package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/link"
	"github.com/rankwire/rankwire/internal/engine/wait"
)

// Close leaves the job. Once peers have seen everything that this rank sent, it calls meet,
// which returns when all live ranks have got that far; until then it still answers them.
// It reports what no call could: requests never waited for, messages never received, and a
// mismatch that came to light late.
func (e *Engine) Close(ctx context.Context, meet func(context.Context) error) error {
	e.enter()
	defer e.lock.Unlock()
	if e.comms.closing {
		return nil
	}
	e.comms.closing = true
	var err error
	if e.comms.ended == nil {
		err = e.depart(ctx, meet)
	}
	e.failures.end(errLeft)
	e.sender.setIdle(false)
	e.background.Stop()
	if err = errors.Join(err, e.collectives.relay.release(), e.links.Close(), e.shared.close(e.comms.embedded)); err == nil {
		return nil
	}
	return &fault.OpError{Op: activity.CloseName(e.comms.embedded), Peer: -1, Err: err}
}

func (e *Engine) depart(ctx context.Context, meet func(context.Context) error) error {
	for _, c := range e.comms.byID {
		for m := range c.unexpected.WithTag(AnyTag) {
			returnToSender(c, m)
		}
	}
	unfinished := cmp.Or(e.forgottenLock(), e.stopCalls(ctx))
	e.mismatches.disputeLeftovers()
	if !e.ping(ctx) {
		return fault.Cancellation(ctx)
	}
	var err error
	if e.comms.ended == nil {
		e.background.TakeOver()
		e.lock.Unlock()
		err = meet(ctx)
		e.enter()
	}
	e.waiters.CatchUp(1 << 16)
	e.waitUntil(ctx, func() bool { return len(e.disputes.comms) == 0 })
	return cmp.Or(e.comms.hiddenMismatch(), err, unfinished, e.unreceived.err())
}

// waitUntil polls until a condition holds or the job ends, and reports false if ctx ends first.
func (e *Engine) waitUntil(ctx context.Context, condition func() bool) bool {
	done := func() bool { return e.comms.ended != nil || condition() }
	if !done() {
		e.observer.waited(e.waiters.Wait(ctx, new(wait.Waiter), done))
	}
	return done()
}

// stopCalls lets queued messages go out and prefetches come in, and ends every other op. It
// returns the first that the program should have finished.
func (e *Engine) stopCalls(ctx context.Context) (err error) {
	e.waiters.CatchUp(1 << 16)
	if e.ops.active > 0 {
		e.waitUntil(ctx, e.dataHasSettled)
		for o := range e.ops.all(0) {
			o.request = o.request && o.waiter == nil
		}
		e.failures.abandon(func(o *op) bool { return o.withdrawable() && !e.lingers(o) }, errLeft)
	}
	// Goroutines whose waits have ended get to reap their requests first.
	e.waitUntil(ctx, func() bool { return !slices.ContainsFunc(e.blocked.all, (*blockedCall).Done) })
	err = e.forgottenRequest()
	for _, o := range e.ops.where(func(o *op) bool { return o.parent == nil && o.kind != prefetchOp && !e.lingers(o) }) {
		if o.active() && !o.withdrawable() { // a receive that began just now ends with the engine
			cause := e.unfinishedError(o)
			e.failures.revoke(o.comm, cause)
			err = cmp.Or(err, cause)
		}
	}
	return err
}

// lingers reports whether an op is a receive that goes on until all ranks are closing. MPI lets a
// program free the request of one, and leave before the message is sent.
func (e *Engine) lingers(o *op) bool { return e.comms.embedded && o.kind == recvOp && o.request }

func (e *Engine) dataHasSettled() bool {
	return !slices.ContainsFunc(e.links.Backlog(), func(l *link.Link) bool { return e.peers.get(l.Rank).reachable() }) &&
		len(e.ops.where(func(o *op) bool { return o.kind == prefetchOp && o.active() && o.peer.reachable() })) == 0
}

// forgottenRequest returns the error for a request that has ended and was never waited for.
// A send that succeeded has lost nothing. After a failure or Free, only a mistake counts.
func (e *Engine) forgottenRequest() error {
	for o := range e.ops.all(0) {
		switch {
		case !o.request || o.state != finished || e.lingers(o):
		case o.misused():
			return fmt.Errorf("a request that was never waited for failed: %w", o.explain())
		case o.comm.err != nil || errors.Is(o.err, fault.ErrRankFailed) || o.entry.Source == NoRank:
		case o.kind == recvOp || o.kind == collectiveOp || o.kind == accessOp:
			return e.unfinishedError(o)
		}
	}
	return nil
}

func (e *Engine) unfinishedError(o *op) error {
	c, k := o.comm, o.entry.Envelope
	peer, tag := "any rank", "any tag"
	if k.Source >= 0 {
		peer = fmt.Sprint("rank ", c.members[k.Source])
	}
	if k.Tag >= 0 {
		tag = fmt.Sprint("tag ", k.Tag)
	}
	call := o.name()
	switch o.kind {
	case sendOp:
		call = fmt.Sprintf("the send from rank %d to %s with %s", e.cfg.Rank, peer, tag)
	case recvOp:
		call = fmt.Sprintf("the receive from %s with %s", peer, tag)
	case accessOp:
		call += " on " + peer
	default:
		if r := e.collectives.history.Find(c.id, c.seqOf(k.Tag)); r != nil {
			call = r.String()
		}
	}
	if !o.request {
		return fmt.Errorf("%w: %s is still in progress on another goroutine", errUnfinished, call)
	}
	return fmt.Errorf("%w: %s%s was never waited for; finish every request with Wait, or Free its communicator", errUnfinished, call, callsite.At(e.lineOf(o)))
}

// ping waits until peers have seen all frames sent so far, and have answered any that they
// did not expect. It reports false if ctx ends first.
func (e *Engine) ping(ctx context.Context) bool {
	for p := range e.peers.all() {
		if p.Used() && p.Rank != e.cfg.Rank {
			p.pinged = true
			p.Send(frame.Signal(frame.KindPing))
		}
	}
	return e.waitUntil(ctx, func() bool {
		for p := range e.peers.all() {
			if (p.pinged || p.Backlogged()) && p.reachable() {
				return false
			}
		}
		return true
	})
}
