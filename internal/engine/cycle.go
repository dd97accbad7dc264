package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/transport"
)

// trail follows waits from rank to rank, starting at a blocked send. If it comes
// back, that send can end only if its receiver buffers it beyond the budget.
type trail struct {
	Round  uint64 `msgpack:"round"`
	Ranks  []int  `msgpack:"ranks"`
	Closed bool   `msgpack:"closed"` // it came back: buffer my messages
}

func (e *Engine) searchCycle(to *peer) {
	e.cycles++
	emitValue(e, to, transport.Header{Kind: cycleFrame}, trail{Round: e.cycles, Ranks: []int{e.Rank}})
}

func (e *Engine) followTrail(from *peer, payload []byte) {
	t, err := codec.Unmarshal[trail](payload, controlLimit)
	switch {
	case err != nil || len(t.Ranks) == 0:
	case t.Closed:
		e.relent(from)
	case t.Ranks[0] == e.Rank:
		e.closeCycle(append(t.Ranks, e.Rank))
	case e.peer(t.Ranks[0]).trail != t.Round:
		e.peer(t.Ranks[0]).trail = t.Round
		t.Ranks = append(t.Ranks, e.Rank)
		var next []int
		for _, w := range e.blocked() {
			if w.some || w.op.entry.source == AnySource && w.op.kind != runOp || now()-w.since < choresEvery {
				return // this rank may yet move
			}
			next = append(next, e.awaited(w.op)...)
		}
		slices.Sort(next)
		for _, rank := range slices.Compact(next) {
			emitValue(e, e.peer(rank), transport.Header{Kind: cycleFrame}, t)
		}
	}
}

func (e *Engine) closeCycle(ranks []int) {
	for _, w := range e.blocked() {
		if o := w.op; o.kind != sendOp || o.state != unmatched || o.peer.rank != ranks[1] || now()-w.since < choresEvery {
			continue
		}
		if !e.Strict {
			emitValue(e, w.op.peer, transport.Header{Kind: cycleFrame}, trail{Ranks: ranks, Closed: true})
			return
		}
		names := make([]string, len(ranks))
		for i, rank := range ranks {
			names[i] = strconv.Itoa(rank)
		}
		e.revoke(w.op.group(), fmt.Errorf("%w: wait cycle %s from the Send at %s; use Sendrecv or Isend", ErrDeadlock, strings.Join(names, "->"), w.site.String()))
		return
	}
}

// relent buffers a peer's messages until this rank receives one of them.
func (e *Engine) relent(p *peer) {
	p.lenient = true
	for _, m := range e.unexpected.items(func(k envelope) bool { return k.index() == exactly && k.tag < collectiveTag }) {
		if m.from == p && m.offered {
			e.fill(m)
		}
	}
}

// blocked lists the waiters that are stuck until a peer acts. A receive on a
// tolerant group is taken to be a server listening.
func (e *Engine) blocked() (stuck []*waiter) {
	for _, w := range e.waiters {
		o := w.op
		if o == nil || w.done || !o.active() {
			continue
		}
		if listening := o.group().tolerant && o.state == unmatched && o.kind != sendOp; !listening {
			stuck = append(stuck, w)
		}
	}
	return stuck
}

// awaited lists the world ranks that have yet to meet an op or its transfers.
func (e *Engine) awaited(o *op) (ranks []int) {
	candidates := []*op{o}
	if o.kind == runOp {
		candidates = e.ops
	}
	for _, c := range candidates {
		if (c == o || c.parent == o.run) && c.state == unmatched && c.entry.source != AnySource {
			ranks = append(ranks, o.group().members[c.entry.source])
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}
