package engine

import (
	"iter"
	"time"

	"github.com/rankwire/rankwire/internal/engine/link"
	"github.com/rankwire/rankwire/internal/engine/wait"
)

// peer is what this rank knows of another one, or of itself as a sender.
type peer struct {
	link.Link
	arriving arriving
	health

	received int64 // bytes of its messages that have reached their receives
	borrowed int   // how many of this rank's sends are lent to it
	// helpShare is the part of a message, in 256ths, that it writes in the time for
	// which this rank reads the rest.
	helpShare int
	// prefetch says to take its offered messages at once, to break a cycle of waits. It
	// lasts until this rank next receives from it.
	prefetch bool
}

// health is whether a peer is still there.
type health struct {
	broken   error // its link did, at brokenAt
	brokenAt time.Duration
	dead     error // it counts as dead
	cutOff   bool  // only because of the link, which other ranks may not know
	left     bool  // it is closing
	pinged   bool  // and has yet to answer
}

func (h *health) reachable() bool { return h.broken == nil && h.dead == nil }

// peerTable has the peers by world rank. Each is made on first use, because in a large
// job most pairs never talk.
type peerTable struct {
	cfg        *Config
	links      *link.Set
	background *wait.Background
	byRank     []*peer
	window     int // each sender's share of the budget for unexpected messages
}

func newPeerTable(cfg *Config, links *link.Set, background *wait.Background) peerTable {
	size := len(cfg.Routes)
	return peerTable{cfg, links, background, make([]*peer, size), max(cfg.BufferBytes/max(size-1, 1), link.MinWindow)}
}

func (t *peerTable) get(rank int) *peer {
	if p := t.byRank[rank]; p != nil {
		return p
	}
	return t.open(rank)
}

func (t *peerTable) open(rank int) *peer {
	route := t.cfg.Routes[rank]
	if rank == t.cfg.Rank {
		route = t.cfg.Loopback()
		t.links.Add(route)
		t.background.Delegate() // a sleeping poller has not armed it
	}
	p := &peer{helpShare: 96} // under half to begin with, because writing is the slower copy
	t.links.Open(&p.Link, rank, route, t.window)
	if rank == t.cfg.Rank {
		p.Queue = nil // no message comes while this rank looks for it
	}
	t.byRank[rank] = p
	return p
}

// dead returns why a rank counts as dead, or nil.
func (t *peerTable) dead(rank int) error {
	if p := t.byRank[rank]; p != nil {
		return p.dead
	}
	return nil
}

// all yields the peers that have been used.
func (t *peerTable) all() iter.Seq[*peer] {
	return func(yield func(*peer) bool) {
		for _, p := range t.byRank {
			if p != nil && !yield(p) {
				return
			}
		}
	}
}
