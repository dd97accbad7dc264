package kv

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rankwire/rankwire/collective"
)

// This file takes a transfer from its first mention to its end. All of it but
// abandon runs with the engine's mutex held.

// A requestKey identifies a transfer. An engine may receive a request and send it
// on under the same id.
type requestKey struct {
	id        string
	direction direction
}

// A target is the other side of a request: one of Config.Paths, or a group.
type target struct {
	path int
	peer string
}

func (t target) fits(other target) bool {
	name, instance := splitAddress(other.peer)
	return t.path == other.path && compatible(t.peer, name, instance)
}

func (t target) mismatch(other target) error {
	if t.peer != "" {
		return fmt.Errorf("%w: the request's peer is given as both %q and %q", collective.ErrMismatch, t.peer, other.peer)
	}
	return fmt.Errorf("%w: the request is on path %d on one rank and on path %d on another", collective.ErrMismatch, t.path, other.path)
}

// newTransfer makes a transfer that no other rank knows of.
func (e *Engine) newTransfer(key requestKey, to target) *Transfer {
	t := &Transfer{engine: e, requestKey: key, target: to, done: make(chan struct{})}
	t.live, t.halt = context.WithCancel(context.Background())
	return t
}

// admit opens a transfer, which fails at once if a rank that it needs is gone.
// From is the group whose link brought word of it, or nil.
func (e *Engine) admit(t *Transfer, from *peer) {
	e.open[t.requestKey] = t
	if t.direction == receiving {
		t.joinSiblings()
	}
	switch {
	case t.target.peer == "":
		t.bind(e.paths[t.target.path].ways[t.direction], nil)
	case from != nil:
		t.bindPeer(from, nil)
	default:
		// Even a request that has failed looks for its peer, to tell it so.
		e.withPeer(context.Background(), t.target.peer, e.config.Network.JoinTimeout, t.bindPeer)
	}
	if e.closed {
		t.fail(e.self.failure(ErrClosed))
	}
	for _, l := range t.siblings.links {
		if l != nil && l.lost != nil {
			t.lose(l)
		}
	}
}

func (t *Transfer) joinSiblings() {
	t.siblings = t.engine.group
	if t.target.peer == "" {
		t.siblings = t.engine.paths[t.target.path].siblings
	}
	t.outcome = &outcome{self: t.siblings.self, ranks: make([]voter, len(t.siblings.links)), now: time.Now, decide: t.end}
	t.outcome.send = func(to int, k kind, f *failure) {
		m := t.message(k, f)
		m.Peer = t.target.peer
		if k == kindReady || k == kindAsk {
			m.Metadata = t.metadata
		}
		t.siblings.links[to].post(m)
	}
}

// bindPeer gives the transfer its path with a group, or fails it with f.
func (t *Transfer) bindPeer(p *peer, f *failure) {
	switch {
	case t.path != nil:
	case f != nil:
		t.fail(f)
	default:
		t.bind(p.pathFor(t.requestKey))
	}
}

// bind gives the transfer its path, or fails it with f.
func (t *Transfer) bind(p *path, f *failure) {
	if f != nil {
		t.fail(f)
		return
	}
	t.path = p
	for i, l := range p.links {
		t.legs = append(t.legs, &leg{transfer: t, link: l, index: i})
	}
	if t.decided {
		t.tellLegs()
	} else if f := p.problem(); f != nil {
		t.fail(f)
	}
	t.proceed()
}

// start begins this rank's half, which fails if problem is not nil.
func (e *Engine) start(r Request, d direction, problem error) *Transfer {
	key, to := requestKey{r.ID, d}, target{r.Path, r.Peer}
	refusal := e.checkStart(key, to)
	t := e.open[key]
	known := t != nil && refusal == nil
	if !known {
		t = e.newTransfer(key, to)
	}
	t.request, t.started = r, time.Now()
	e.counters.traffic(d).Open++
	if refusal != nil {
		t.release(refusal)
		return t
	}
	lease := cmp.Or(r.Lease, DefaultLease)
	t.deadline = t.started.Add(lease)
	t.timer = time.AfterFunc(lease, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		t.checkLease()
	})
	if !known {
		e.admit(t, nil)
	}
	if problem != nil {
		t.fail(e.self.failure(problem))
	}
	return t
}

// checkStart returns why this rank cannot start its half of a request, or nil.
func (e *Engine) checkStart(key requestKey, to target) *failure {
	if key.id == "" || len(key.id) > maxIDBytes {
		return e.self.failure(argumentf("the id has %d bytes; the range is 1 to %d", len(key.id), maxIDBytes))
	}
	if err := e.checkTarget(to); err != nil {
		return e.self.failure(err)
	}
	t := e.open[key]
	if t != nil && !t.isStarted() && !t.target.fits(to) {
		t.fail(e.self.failure(to.mismatch(t.target)))
	}
	end, ended := e.history.entries[key]
	switch {
	case ended && !end.started:
		e.history.entries[key] = ending{end.failure, true}
		return end.failure
	case ended || t != nil && t.isStarted():
		return e.self.failure(ErrDuplicate)
	}
	return nil
}

func (e *Engine) checkTarget(to target) error {
	switch {
	case len(e.paths) == 0 && to.path != 0:
		return argumentf("the engine has no Paths, so a request gives a Peer and no Path")
	case len(e.paths) == 0:
		return e.checkAddress(to.peer)
	case to.peer != "":
		return argumentf("the engine has Paths, so a request gives a Path and no Peer")
	case to.path < 0 || to.path >= len(e.paths):
		return argumentf("there is no path %d among %d", to.path, len(e.paths))
	}
	return nil
}

// rolesOn reports whether this rank sends, and whether it receives, on one of
// Config.Paths. Both are false if there is no such path.
func (e *Engine) rolesOn(index int) (sends, receives bool) {
	if index < 0 || index >= len(e.paths) {
		return false, false
	}
	ways := e.paths[index].ways
	return len(ways[sending].links) > 0, len(ways[receiving].links) > 0
}

func (t *Transfer) isStarted() bool { return !t.started.IsZero() }

func (t *Transfer) message(k kind, f *failure) message {
	return message{Kind: k, ID: t.id, Path: t.target.path, Failure: f}
}

func (t *Transfer) legOn(l *link) *leg {
	if t.path == nil {
		return nil
	}
	if i := slices.Index(t.path.links, l); i >= 0 {
		return t.legs[i]
	}
	return nil
}

func (t *Transfer) allSealed() bool {
	return !slices.ContainsFunc(t.legs, func(l *leg) bool { return !l.sealed })
}

// proceed does whatever the transfer's state now allows.
func (t *Transfer) proceed() {
	switch {
	case t.path == nil || t.live.Err() != nil:
	case t.path.failure != nil:
		t.fail(t.path.failure)
	case !t.path.ready:
	case t.direction == sending:
		t.proceedSending()
	default:
		t.proceedReceiving()
	}
}

// checkLease fails the request if its lease has ended. It reads the clock, since
// a timer may be late.
func (t *Transfer) checkLease() {
	if t.isStarted() && !time.Now().Before(t.deadline) {
		t.fail(t.engine.self.failure(ErrExpired))
	}
}

// fail stops this rank's copies, and fails the request if it still can.
func (t *Transfer) fail(f *failure) {
	if t.live.Err() != nil {
		return
	}
	t.halt()
	if t.outcome == nil {
		t.end(f)
		return
	}
	t.outcome.object(f)
	if t.decided {
		return
	}
	// This rank has voted, so the outcome is no longer its own to decide.
	time.AfterFunc(verdictPatience, func() {
		t.engine.mu.Lock()
		defer t.engine.mu.Unlock()
		t.outcome.giveUp(f.Place.failure(fmt.Errorf("%w; %w, as a sibling has not answered for %v", f.err(), ErrInDoubt, verdictPatience)))
	})
}

// abandon is fail for a goroutine that does not hold the mutex.
func (t *Transfer) abandon(err error) {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.fail(t.engine.self.failure(err))
}

func (t *Transfer) lose(l *link) {
	if leg := t.legOn(l); leg != nil && !leg.sealed {
		t.fail(l.lost)
	}
	if i := slices.Index(t.siblings.links, l); i >= 0 {
		t.outcome.lose(i, l.lost)
	}
}

// end records the outcome.
func (t *Transfer) end(f *failure) {
	t.engine.history.add(t.requestKey, ending{f, t.isStarted()})
	t.release(f)
	t.tellLegs()
}

// tellLegs passes a failure on to the edges that still wait for an outcome.
func (t *Transfer) tellLegs() {
	for _, l := range t.legs {
		if !l.sealed {
			l.link.post(t.message(kindFail, t.failure))
		}
	}
}

// release gives the blocks back once the last copy has ended.
func (t *Transfer) release(f *failure) {
	e := t.engine
	t.decided, t.failure = true, f
	t.halt()
	if t.timer != nil {
		t.timer.Stop()
	}
	if f != nil {
		t.err = &RequestError{ID: t.id, Rank: f.Place.Rank, Group: f.Place.Group, Host: f.Place.Host, Cause: f.err()}
	}
	if t.isStarted() {
		e.counters.traffic(t.direction).end(t.err, time.Since(t.started))
	}
	go func() {
		e.mu.Lock()
		t.awaitCopies()
		t.unclaim()
		gate := t.gate
		e.mu.Unlock()
		if gate != nil {
			<-gate
		}
		if t.request.Release != nil {
			t.request.Release(t.err)
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.open[t.requestKey] == t {
			delete(e.open, t.requestKey)
		}
		close(t.done)
	}()
}
