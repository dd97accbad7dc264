package kv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// An Engine runs one rank's requests. It is safe for concurrent use.
type Engine struct {
	rank     int
	hosts    []string
	decodes  bool
	contract kvplan.Contract
	device   device.Device // nil for host memory
	paths    []*path
	peers    map[int]*peer
	running  sync.WaitGroup // the peers' goroutines
	kill     context.CancelCauseFunc

	// mu guards the rest, and what changes in peers, transfers and legs. Nothing
	// blocks while it is held.
	mu      sync.Mutex
	idle    sync.Cond            // a halted transfer's last copy has ended
	open    map[string]*Transfer // until they have released their blocks
	history history
	claimed [][]bool // by group and page: whether a request may write it
	closed  bool
}

// A Link describes the connection with a rank at the other end of a route.
type Link struct {
	Peer int
	// Wire is a device wire's name. For host memory it is "shared", where the
	// decode rank reads the prefill rank's staging in place, or "messages".
	Wire string
	// MessageBytes is the size of a packed message; a step's last may be smaller.
	MessageBytes int
	// StagingBytes is the link's part of this rank's budget.
	StagingBytes int
	// Err is why the peer is lost, or nil.
	Err error
}

// Links returns this rank's links, by peer.
func (e *Engine) Links() []Link {
	e.mu.Lock()
	defer e.mu.Unlock()
	var links []Link
	for _, p := range e.sortedPeers() {
		if p.lane == nil {
			continue
		}
		link := Link{Peer: p.rank, Wire: p.lane.carrier.name(), MessageBytes: p.lane.slotBytes, StagingBytes: p.lane.bytes()}
		if p.lost != nil {
			link.Err = p.lost.err()
		}
		links = append(links, link)
	}
	return links
}

func (e *Engine) sortedPeers() []*peer {
	return slices.SortedFunc(maps.Values(e.peers), func(a, b *peer) int { return a.rank - b.rank })
}

// Close fails this rank's open requests with ErrClosed, takes leave of its peers
// and frees the staging. It is not collective: the peers' engines answer by
// themselves, and go on with the requests that do not need this rank. If ctx
// ends first, Close breaks the links and returns the cause. Either way the
// buffers are not touched after it returns.
func (e *Engine) Close(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() {
		e.kill(context.Cause(ctx))
		for _, p := range e.peers {
			p.abort(context.Cause(ctx))
		}
	})()

	e.mu.Lock()
	e.closed = true
	open := slices.Collect(maps.Values(e.open))
	for _, t := range open {
		t.fail(e.failure(ErrClosed))
	}
	e.mu.Unlock()
	for _, t := range open {
		<-t.done
	}

	e.mu.Lock()
	for _, p := range e.peers {
		p.leave()
	}
	e.mu.Unlock()
	e.running.Wait()

	err := context.Cause(ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.sortedPeers() {
		err, p.closeErr = errors.Join(err, p.closeErr), nil
	}
	if err != nil {
		return fmt.Errorf("kv: closing: %w", err)
	}
	return nil
}

func (e *Engine) failure(err error) *failure { return newFailure(e.rank, err) }

// lose ends what depended on a peer from which nothing more will arrive.
func (e *Engine) lose(p *peer, cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p.lost = newFailure(p.rank, fmt.Errorf("%w: %w", ErrPeerLost, cause))
	p.leave()
	for _, t := range e.open {
		t.lose(p)
	}
}
