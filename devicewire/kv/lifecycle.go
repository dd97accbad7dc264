package kv

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// This file takes a transfer from its first mention to its end. All of it but
// abandon runs with the engine's mutex held.

// newTransfer makes a transfer that no peer knows of. Its path may be empty.
func (e *Engine) newTransfer(id string, p *path) *Transfer {
	t := &Transfer{engine: e, id: id, path: p, done: make(chan struct{})}
	t.live, t.halt = context.WithCancel(context.Background())
	for i, edge := range p.edges {
		t.legs = append(t.legs, &leg{transfer: t, peer: e.peers[p.partners[i]], edge: edge})
	}
	if p.decoders != nil {
		t.outcome = &outcome{
			self: slices.Index(p.decoders, e.rank), ranks: make([]voter, len(p.decoders)), decide: t.end,
			send: func(to int, k kind, f *failure) { e.peers[p.decoders[to]].post(t.message(k, f)) },
		}
	}
	return t
}

// admit opens a transfer, which fails at once if a rank that it needs is gone.
func (e *Engine) admit(t *Transfer) {
	e.open[t.id] = t
	if e.closed {
		t.fail(e.failure(ErrClosed))
	}
	for _, rank := range slices.Concat(t.path.partners, t.path.decoders) {
		if p := e.peers[rank]; p != nil && p.lost != nil {
			t.lose(p)
		}
	}
}

// start begins this rank's half, which fails if problem is not nil.
func (e *Engine) start(r Request, problem error) *Transfer {
	t, refusal := e.adopt(r)
	if t == nil {
		t = e.newTransfer(r.ID, &path{})
		t.request, t.started = r, true
		t.release(refusal)
		return t
	}
	lease := cmp.Or(r.Lease, DefaultLease)
	t.request, t.started, t.deadline = r, true, time.Now().Add(lease)
	t.timer = time.AfterFunc(lease, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		t.leaseHolds()
	})
	if e.open[r.ID] == nil {
		e.admit(t)
	}
	if problem != nil {
		t.fail(e.failure(problem))
	}
	return t
}

// adopt returns the transfer for a request, or why there can be none.
func (e *Engine) adopt(r Request) (*Transfer, *failure) {
	switch {
	case r.ID == "" || len(r.ID) > maxIDBytes:
		return nil, e.failure(argumentf("the id has %d bytes; the range is 1 to %d", len(r.ID), maxIDBytes))
	case r.Path < 0 || r.Path >= len(e.paths):
		return nil, e.failure(argumentf("there is no path %d among %d", r.Path, len(e.paths)))
	}
	t := e.open[r.ID]
	if t != nil && !t.started && t.path.index != r.Path {
		t.fail(e.failure(pathMismatch(r.Path, t.path.index)))
	}
	end, ended := e.history.entries[r.ID]
	switch {
	case ended && !end.started:
		e.history.entries[r.ID] = ending{end.failure, true}
		return nil, end.failure
	case ended || t != nil && t.started:
		return nil, e.failure(ErrDuplicate)
	case t == nil:
		t = e.newTransfer(r.ID, e.paths[r.Path])
	}
	return t, nil
}

func (t *Transfer) message(k kind, f *failure) message {
	return message{Kind: k, ID: t.id, Path: t.path.index, Failure: f}
}

func (t *Transfer) legTo(p *peer) *leg {
	if i := slices.Index(t.path.partners, p.rank); i >= 0 {
		return t.legs[i]
	}
	return nil
}

func (t *Transfer) allSealed() bool {
	return !slices.ContainsFunc(t.legs, func(l *leg) bool { return !l.sealed })
}

// leaseHolds fails the request if its lease has ended. It reads the clock, since
// a timer may be late.
func (t *Transfer) leaseHolds() bool {
	if time.Now().Before(t.deadline) {
		return true
	}
	t.fail(t.engine.failure(ErrExpired))
	return false
}

// fail stops this rank's copies, and fails the request if it still can.
func (t *Transfer) fail(f *failure) {
	if t.decided {
		return
	}
	t.halt()
	if t.outcome != nil {
		t.outcome.object(f)
	} else {
		t.end(f)
	}
}

// abandon is fail for a goroutine that does not hold the mutex.
func (t *Transfer) abandon(err error) {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.fail(t.engine.failure(err))
}

func (t *Transfer) lose(p *peer) {
	if l := t.legTo(p); l != nil && !l.sealed {
		t.fail(p.lost)
	}
	if i := slices.Index(t.path.decoders, p.rank); i >= 0 {
		t.outcome.lose(i, p.lost)
	}
}

// end records the outcome, and tells the edges that still wait for one.
func (t *Transfer) end(f *failure) {
	t.engine.history.add(t.id, ending{f, t.started})
	for _, l := range t.legs {
		if !l.sealed {
			l.peer.post(t.message(kindFail, f))
		}
	}
	t.release(f)
}

// release gives the blocks back once the last copy has ended.
func (t *Transfer) release(f *failure) {
	e := t.engine
	t.decided = true
	t.halt()
	if t.timer != nil {
		t.timer.Stop()
	}
	if f != nil {
		t.err = &RequestError{t.id, f.Rank, e.hosts[f.Rank], f.err()}
	}
	go func() {
		e.mu.Lock()
		t.settle()
		t.setClaims(false)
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
		if e.open[t.id] == t {
			delete(e.open, t.id)
		}
		close(t.done)
	}()
}
