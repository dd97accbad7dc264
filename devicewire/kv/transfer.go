package kv

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rankwire/rankwire/partition/kvplan"
)

// DefaultLease is the default of [Request.Lease].
const DefaultLease = 5 * time.Minute

const (
	maxIDBytes       = 256
	maxMetadataBytes = 64 << 10
)

// A Request is one rank's half of a hand-off.
type Request struct {
	// ID is the same on all ranks of the request, and of 1 to 256 bytes. A rank
	// sends each id once and receives it once: a retry needs a new one.
	ID string
	// Peer is the name of the group at the other end, or its [Engine.Address].
	Peer string

	// Blocks is the request's block table on this side, from its first token. The
	// engine copies it. Tokens is the request's length; 0 means that all blocks
	// are full.
	Blocks []int
	Tokens int
	// Cached is how many leading tokens a receiver has already, from its prefix
	// cache. They are not moved, and blocks that hold only them are not touched and
	// may be shared with other requests. A sender need not know.
	Cached int

	// Metadata, on a sender, is up to 64 KiB that [Transfer.Metadata] returns on
	// every receiving rank. All ranks of a stage that gives any give the same, since
	// a request need not use them all. See also [Offer.SetMetadata].
	Metadata []byte

	// Manifest takes the place of Blocks, Tokens and Cached in a cache with several
	// block tables. A sender that gives every [Part] a selection needs neither.
	Manifest kvplan.Manifest
	// Path takes the place of Peer in an engine with [Config.Paths]. It is a position
	// there, the same on all ranks of the request.
	Path int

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

// manifest returns a copy of the request's blocks as a manifest, or nil if it has none.
func (r *Request) manifest(c kvplan.Contract) (kvplan.Manifest, error) {
	switch {
	case r.Blocks == nil && r.Tokens == 0 && r.Cached == 0:
		return r.Manifest.Clone(), nil
	case r.Manifest != nil:
		return nil, argumentf("a request has either a Manifest, or Blocks, Tokens and Cached")
	case len(c.Groups) != 1:
		return nil, argumentf("the cache has %d block tables, so a request needs a Manifest", len(c.Groups))
	}
	// The whole table is checked, because trimming it could hide a wrong length.
	g := c.Groups[0]
	if err := c.CheckManifest(kvplan.Manifest{g.Name: {Blocks: r.Blocks, Tokens: r.Tokens}}); err != nil {
		return nil, err
	}
	if length := cmp.Or(r.Tokens, len(r.Blocks)*g.BlockTokens); r.Cached < 0 || r.Cached > length {
		return nil, fmt.Errorf("%w: %d of %d tokens are cached", kvplan.ErrManifest, r.Cached, length)
	}
	table := kvplan.Shape{BlockTokens: g.BlockTokens}.ManifestAfter(r.Cached, r.Blocks, r.Tokens)[kvplan.ShapeGroup]
	return kvplan.Manifest{g.Name: table}.Clone(), nil
}

// A Transfer is a request under way on this rank. It is safe for concurrent use.
type Transfer struct {
	requestKey
	engine *Engine
	target target
	done   chan struct{}
	err    error           // set before done is closed
	live   context.Context // ends when the blocks may no longer be touched
	halt   context.CancelFunc

	// Guarded by the engine's mutex.
	path     *path  // nil until the peer has been found
	legs     []*leg // as path.links
	request  Request
	started  time.Time // when Offer or Receive was called
	deadline time.Time
	timer    *time.Timer
	gate     chan struct{} // closed when the latest stream has reached its event
	copying  int           // copies from or to the blocks that are running
	decided  bool
	failure  *failure
	metadata []byte
	stats    Stats

	// On a receiver.
	siblings siblings
	outcome  *outcome
	claims   int  // how many of the manifest's pages it holds in engine.claimed
	writable bool // the caller's stream has finished with the blocks

	// On a sender.
	parts    []Part // those that are ready
	awaited  int    // parts that wait for their stream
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
// caller's again, for any stream. On a receiver, nil means that the request
// succeeded on all its receiving ranks. On a sender it means that this rank's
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
// any more. It waits for at most one local copy per link, and never for a peer.
func (t *Transfer) Cancel() {
	e := t.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	t.fail(e.self.failure(ErrCanceled))
	t.awaitCopies()
	t.unclaim()
}

// Renew makes this rank's lease end d from now. It reports false if the lease or
// the request has ended.
func (t *Transfer) Renew(d time.Duration) bool {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.checkLease()
	if t.live.Err() != nil {
		return false
	}
	t.deadline = time.Now().Add(d)
	t.timer.Reset(d)
	return true
}

// Metadata returns what the senders attached to the request, once it has succeeded
// on a receiver. The caller must not change it.
func (t *Transfer) Metadata() []byte {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	if !t.decided || t.failure != nil {
		return nil
	}
	return t.metadata
}

// Stats returns the counts of the steps that have begun.
func (t *Transfer) Stats() Stats {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	return t.stats
}
