package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/internal/schedule"
	"github.com/rankwire/rankwire/transport"
)

// trail follows waits from rank to rank, starting at a blocked send. If it comes
// back, that send can end only if its receiver buffers it beyond the budget.
//
// Or else an answer was still on its way to one of the ranks. Where a cycle is an
// error, the trail therefore retraces its steps, behind any such answer, and each
// rank confirms that it is still in the wait that the trail found.
type trail struct {
	Round  uint64  `msgpack:"round"`
	Ranks  []int   `msgpack:"ranks"`
	Times  []int64 `msgpack:"times"`  // of its visits, each by that rank's clock
	Back   bool    `msgpack:"back"`   // it retraces, and drops a time at each rank
	Closed bool    `msgpack:"closed"` // it came back: buffer my messages
}

func (e *Engine) passTrail(to int, t trail) {
	emitValue(e, e.peer(to), transport.Header{Kind: cycleFrame}, t)
}

func (e *Engine) searchCycle(to *peer) {
	e.cycles++
	e.passTrail(to.rank, trail{Round: e.cycles, Ranks: []int{e.Rank}, Times: []int64{int64(now())}})
}

func (e *Engine) followTrail(from *peer, payload []byte) {
	t, err := codec.Unmarshal[trail](payload, controlLimit)
	switch {
	case err != nil || len(t.Times) == 0 || len(t.Times) > len(t.Ranks):
	case t.Closed:
		e.relent(from)
	case t.Back:
		e.retrace(from, t)
	case t.Ranks[0] == e.Rank && e.Strict:
		t.Back = true
		e.passTrail(from.rank, t)
	case t.Ranks[0] == e.Rank:
		to := t.Ranks[1%len(t.Ranks)]
		if t.Closed = true; e.stuckSend(to, now()-choresEvery) != nil {
			e.passTrail(to, t)
		}
	case e.peer(t.Ranks[0]).trail != t.Round:
		e.peer(t.Ranks[0]).trail = t.Round
		t.Ranks, t.Times = append(t.Ranks, e.Rank), append(t.Times, int64(now()))
		for _, rank := range e.stuckOn(now() - choresEvery) {
			e.passTrail(rank, t)
		}
	}
}

// stuckOn lists the ranks without which this one cannot move, if its waits all
// began before some time.
func (e *Engine) stuckOn(since time.Duration) (ranks []int) {
	for _, w := range e.blocked() {
		if w.some || w.op.entry.source == AnySource && w.op.kind != runOp || w.since > since {
			return nil
		}
		ranks = append(ranks, e.awaited(w.op)...)
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// stuckSend finds a call that has waited since some time for a rank to receive.
func (e *Engine) stuckSend(to int, since time.Duration) *waiter {
	for _, w := range e.blocked() {
		if o := w.op; o.kind == sendOp && o.state == unmatched && o.peer.rank == to && w.since <= since {
			return w
		}
	}
	return nil
}

// retrace confirms this rank's part in a cycle, and reports it if all others have.
func (e *Engine) retrace(from *peer, t trail) {
	here := len(t.Times) - 1
	visit := time.Duration(t.Times[here])
	// A collective that goes on in the background may yet free another rank.
	if len(e.runs.items(func(k envelope) bool { return k.group.running(k.tag).op.waiter == nil })) > 0 {
		return
	}
	if here > 0 {
		if t.Times = t.Times[:here]; slices.Contains(e.stuckOn(visit), from.rank) {
			e.passTrail(t.Ranks[here-1], t)
		}
		return
	}
	if w := e.stuckSend(from.rank, visit); w != nil {
		var names []string
		for _, rank := range append(t.Ranks, e.Rank) {
			names = append(names, strconv.Itoa(rank))
		}
		e.revoke(w.op.group(), fmt.Errorf("%w: wait cycle %s from the Send at %s; use Sendrecv or Isend", ErrDeadlock, strings.Join(names, "->"), w.site.String()))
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
		if c != o && c.parent != o.run || c.state != unmatched || c.entry.source == AnySource {
			continue
		}
		if c == o || c.kind != sendOp || o.run.steps[0].Op == schedule.Wait { // other steps pass a send by
			ranks = append(ranks, o.group().members[c.entry.source])
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}
