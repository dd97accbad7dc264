package engine

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rankwire/rankwire/transport"
)

const (
	choresEvery = 25 * time.Millisecond
	// verdictPatience is how long a broken link waits for the control plane to say
	// what became of its rank, which explains more.
	verdictPatience = 500 * time.Millisecond
	// answerPatience is how long a mismatch waits for the other rank's side.
	answerPatience = 2 * time.Second
	// asksPerRound bounds the questions of each kind to one peer.
	asksPerRound = 8
)

// chores does what is timed, and reports whether anything needs watching.
func (e *Engine) chores() (watching bool) {
	t := now()
	if t < e.nextChores {
		return true
	}
	e.nextChores = t + choresEvery + time.Duration(len(e.ops))*2*time.Microsecond
	if t > e.nextTrim {
		e.nextTrim = t + 2*time.Second
		e.buffers.trim()
	}
	for _, p := range e.peers {
		if p == nil {
			continue
		}
		if p.asks = [2]int{}; p.broken == nil || p.err != nil || e.closing {
			continue
		}
		if watching = true; t-p.brokenAt > verdictPatience {
			e.lose(p, p.broken, true)
		}
	}
	for _, g := range slices.Clone(e.disputed) {
		if t-g.dispute.since > answerPatience {
			e.settle(g, testimony{})
		}
	}
	if e.unfinished > 0 {
		e.askAround()
	}
	return watching || e.unfinished > 0 || len(e.disputed) > 0
}

// overdue reports whether an op has waited long enough to ask its peer again.
func (o *op) overdue() bool { return o.age == 2 || o.age%8 == 4 }

// askAround asks the peers of ops that stay unmatched what they are doing.
// Silence would otherwise hide ranks that both receive, a rank that has left, and
// a cycle of sends.
func (e *Engine) askAround() {
	first := rand.N(len(e.ops)) // so that the bound on questions starves no op
	for i := range e.ops {
		o := e.ops[(first+i)%len(e.ops)]
		if o.state != unmatched || o.entry.source == AnySource {
			continue
		}
		g := o.group()
		p := e.peer(g.members[o.entry.source])
		if o.age++; !o.overdue() || p.waiting {
			continue
		}
		h, asks := transport.Header{Kind: askFrame, Context: g.id}, &p.asks[0]
		if o.parent != nil {
			g.address(&h, askFrame, o.entry.tag)
			h.Check, asks = o.parent.check, &p.asks[1]
		}
		if *asks++; *asks <= asksPerRound && p.rank != e.Rank {
			e.signal(p, h)
		}
		if o.kind == sendOp && o.parent == nil && o.waiter != nil && !o.waiter.some {
			e.searchCycle(p)
		}
	}
}
