package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// An Engine runs one rank's requests. It is safe for concurrent use.
type Engine struct {
	config  Config
	self    place
	card    card         // of this rank's group; zero with Paths
	paths   []*fixedPath // as config.Paths
	group   siblings     // with a Name, the ranks that decide each received request
	staging *staging
	remote  *remote // nil without a NATS server

	running sync.WaitGroup  // the goroutines of links, lookups and paths
	life    context.Context // ends when Close gives up waiting for peers
	kill    context.CancelCauseFunc
	moved   [directions]atomic.Int64 // bytes

	// mu guards the rest, and what changes in links, peers, paths, transfers and
	// legs. Nothing blocks while it is held.
	mu       sync.Mutex
	idle     sync.Cond                // a halted transfer's last copy has ended
	open     map[requestKey]*Transfer // until they have released their blocks
	history  history
	claimed  [][]bool // by group and page: whether a request may write it
	links    map[*link]bool
	peers    map[string]*peer // by name
	counters Counters
	closed   bool
	closeErr error // of links that ended in good order, and then failed to free something
}

// A direction is the way that bytes go, as this rank sees it.
type direction int

const (
	sending direction = iota
	receiving
	directions // how many there are
)

func (d direction) reverse() direction { return 1 - d }

// A Link describes the connection that carries bytes to or from one rank.
type Link struct {
	// Peer is the rank at the other end. It counts within Group, which is that
	// group's [Engine.Address], unless the engine has Paths.
	Peer  int
	Group string
	// Sends says whether this rank is the one that sends.
	Sends bool
	// Wire is a device wire's name. If either cache is in host memory it is "shared",
	// where the receiver reads the sender's staging in place, or "messages".
	Wire string
	// MessageBytes is the size of a packed message; a step's last may be smaller.
	MessageBytes int
	// StagingBytes is the part of this rank's budget that the link takes while it
	// moves bytes.
	StagingBytes int
	// Err is why the peer is lost, or nil.
	Err error
}

// Links returns this rank's links, by group and peer. A link to another job is
// listed from when it has connected until it is lost.
func (e *Engine) Links() []Link {
	e.mu.Lock()
	defer e.mu.Unlock()
	var links []Link
	for _, l := range slices.SortedFunc(maps.Keys(e.links), compareLinks) {
		if !l.connected || l.channel == nil {
			continue
		}
		ch := l.channel
		link := Link{Peer: l.place.Rank, Sends: l.direction == sending, Wire: ch.carrier.name(), MessageBytes: ch.slotBytes, StagingBytes: ch.bytes()}
		if l.peer != nil {
			link.Group = l.peer.address()
		}
		if l.lost != nil {
			link.Err = l.lost.err()
		}
		links = append(links, link)
	}
	return links
}

func compareLinks(a, b *link) int {
	return cmp.Or(cmp.Compare(a.place.Group, b.place.Group), a.place.Rank-b.place.Rank, int(a.direction-b.direction))
}

// Close fails this rank's open requests with ErrClosed, takes leave of its peers
// and frees the staging. It is not collective: the peers' engines answer by
// themselves, and go on with the requests that do not need this rank. If ctx
// ends first, Close breaks the links and returns the cause. Either way the
// buffers are not touched after it returns.
func (e *Engine) Close(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { e.kill(context.Cause(ctx)) })()

	e.mu.Lock()
	e.closed = true
	open := slices.Collect(maps.Values(e.open))
	for _, t := range open {
		t.fail(e.self.failure(ErrClosed))
	}
	e.mu.Unlock()
	if e.remote != nil {
		e.remote.close()
	}
	for _, t := range open {
		<-t.done
	}

	e.mu.Lock()
	for l := range e.links {
		l.leave()
	}
	e.mu.Unlock()
	e.running.Wait()

	e.mu.Lock()
	linkErr := e.closeErr
	e.closeErr = nil
	e.mu.Unlock()
	if err := errors.Join(context.Cause(ctx), linkErr, e.staging.close()); err != nil {
		return fmt.Errorf("kv: closing: %w", err)
	}
	return nil
}

// lose ends what depended on a link over which nothing more will be accepted.
// The mutex is held.
func (e *Engine) lose(l *link, cause error) {
	if l.lost != nil {
		return
	}
	if l.dial != nil {
		cause = linkError{cause}
	}
	l.lost = l.place.lost(cause)
	if l.connected && l.channel != nil {
		e.counters.LinksLost++
	}
	l.leave()
	if l.dial != nil {
		delete(e.links, l)
		l.peer.forget(l)
	}
	for _, t := range e.open {
		t.lose(l)
	}
}
