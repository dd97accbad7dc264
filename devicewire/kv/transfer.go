package kv

import (
	"context"
	"time"

	"github.com/rankwire/rankwire/partition/kvplan"
)

// DefaultLease is the default of [Request.Lease].
const DefaultLease = 5 * time.Minute

const maxIDBytes = 256

// A Request is one rank's half of a hand-off.
type Request struct {
	// ID is the same on all ranks of the request, and of 1 to 256 bytes. Use each
	// once: a retry needs a new one.
	ID string
	// Path is a position in [Config.Paths], the same on all ranks of the request.
	Path int
	// Manifest lists this rank's blocks. The engine copies it. A prefill rank that
	// gives every [Part] a selection may leave it nil.
	Manifest kvplan.Manifest
	// Lease is how long this rank keeps its blocks for the request, by its own
	// clock. Zero means DefaultLease.
	Lease time.Duration
	// Checksum, at either end of an edge, checks the packed bytes on that edge.
	Checksum bool
	// Release, if not nil, is called exactly once with what Wait will return,
	// when the engine has finished with the blocks. It runs on a goroutine of its
	// own, before Wait returns, and must not wait for the transfer or close the
	// engine.
	Release func(err error)
}

// A Transfer is a request under way on this rank. It is safe for concurrent use.
type Transfer struct {
	engine *Engine
	id     string
	path   *path
	legs   []*leg // as path.edges
	done   chan struct{}
	err    error           // set before done is closed
	live   context.Context // ends when the blocks may no longer be touched
	halt   context.CancelFunc

	// Guarded by the engine's mutex.
	request  Request
	started  bool // by Offer or Receive
	deadline time.Time
	timer    *time.Timer
	gate     chan struct{} // closed when the latest stream has reached its event
	copying  int           // copies from or to the blocks that are running
	decided  bool
	stats    Stats
	outcome  *outcome // on a decode rank
	claims   bool     // it holds the manifest's pages in engine.claimed
	parts    []Part   // on a prefill rank: those that are ready
	awaited  int      // parts that wait for their stream
	finished bool
}

// Stats counts what a rank has sent or received for a request so far.
type Stats struct {
	Bytes    int
	Pieces   int // the spans that the bytes lie in
	Messages int // the packed messages that carry them
}

// ID returns the request's id.
func (t *Transfer) ID() string { return t.id }

// Done is closed when Wait would return at once.
func (t *Transfer) Done() <-chan struct{} { return t.done }

// Wait returns when the request has ended on this rank; its blocks are then the
// caller's again, for any stream. On a decode rank, nil means that the request
// succeeded on all its decode ranks. On a prefill rank it means that this rank's
// share has arrived. Otherwise the error is a [*RequestError].
//
// Wait is not collective. If ctx ends first it returns the cause, and the request
// goes on and keeps its blocks.
func (t *Transfer) Wait(ctx context.Context) error {
	select {
	case <-t.done:
	case <-ctx.Done():
	}
	select {
	case <-t.done:
		return t.err
	default:
		return context.Cause(ctx)
	}
}

// Cancel fails the request with ErrCanceled, unless it is too late for that;
// Wait tells. When Cancel returns, this rank's blocks are neither read nor written
// any more. It waits for at most one local copy per peer, and never for a peer.
func (t *Transfer) Cancel() {
	e := t.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	t.fail(e.failure(ErrCanceled))
	t.settle()
	t.setClaims(false)
}

// Renew makes this rank's lease end d from now. It reports false if the lease or
// the request has ended.
func (t *Transfer) Renew(d time.Duration) bool {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	if t.live.Err() != nil || !t.leaseHolds() {
		return false
	}
	t.deadline = time.Now().Add(d)
	t.timer.Reset(d)
	return true
}

// Stats returns the counts of the steps that have begun.
func (t *Transfer) Stats() Stats {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	return t.stats
}
