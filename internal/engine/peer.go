package engine

import (
	"time"

	"github.com/rankwire/rankwire/transport"
)

// peer is the state of the links with one rank.
type peer struct {
	rank   int
	link   transport.Transport
	direct transport.Direct // link, if it is one
	queue  transport.Queue  // likewise
	stream bool
	eager  int

	credit int // bytes that it will still buffer for us
	owed   int // credit that we have yet to return

	frames  fifo[frame]
	ranges  fifo[dataRange]
	waiting bool // it is in the backlog
	sent    bool // anything, ever
	in      inbound

	share   int    // in 256ths, of a copy that it does as fast as we do the rest
	lenient bool   // buffer its offers, to break a cycle of waits
	trail   uint64 // its last search for a cycle that came by
	pinged  bool
	asks    [2]int // in this round of chores: about sends and receives, and about collectives

	broken   error
	brokenAt time.Duration
	err      error // it is dead
	cut      bool  // or so it seems from here
}

func (p *peer) reachable() bool { return p.broken == nil && p.err == nil }

// An eager message is charged what the receiver needs to keep it.
const (
	messageOverhead = 400
	minWindow       = 32 << 10
)

func charge(n int) int {
	return n + n/4 + messageOverhead // buffers are rounded up
}

func (e *Engine) peer(rank int) *peer {
	if p := e.peers[rank]; p != nil {
		return p
	}
	return e.meet(rank)
}

func (e *Engine) meet(rank int) *peer {
	link := e.Routes[rank]
	if rank == e.Rank {
		link = e.Loopback()
		e.links = append(e.links, link)
		e.delegate() // a sleeper has not armed it
	}
	of := profileOf(link.Name())
	p := &peer{rank: rank, link: link, stream: of.stream, eager: min(of.eager, e.window/4), credit: e.window, share: 96}
	p.direct, _ = link.(transport.Direct)
	if rank != e.Rank {
		p.queue, _ = link.(transport.Queue)
	}
	e.peers[rank] = p
	return p
}

// repay returns the credit of a consumed message, a quarter of the window at a
// time.
func (e *Engine) repay(p *peer, n int) {
	if p.owed += charge(n); p.owed >= e.window/4 {
		e.settleUp(p)
	}
}

func (e *Engine) settleUp(p *peer) {
	e.signal(p, transport.Header{Kind: creditFrame, Check: uint64(p.owed)})
	p.owed = 0
}
