package engine

import (
	"math/rand/v2"
	"time"
)

const (
	timerPeriod = 25 * time.Millisecond
	trimPeriod  = 2 * time.Second
	// questionsPerRound bounds those of each kind to one peer.
	questionsPerRound = 8
)

// timers is when the engine's timed work is next due.
type timers struct{ next, nextTrim time.Duration }

// runTimers does what is due, and reports whether anything is being timed.
func (e *Engine) runTimers() (watching bool) {
	now := e.clock.Now()
	if now < e.timers.next {
		return true
	}
	e.timers.next = now + timerPeriod + time.Duration(len(e.ops.slots))*2*time.Microsecond // a round scans them
	if now > e.timers.nextTrim {
		e.timers.nextTrim = now + trimPeriod
		e.receiver.buffers.Trim()
	}
	watching = e.loseBrokenPeers(now)
	e.mismatches.settleOverdue(now)
	e.departures.forgetEnded()
	if e.ops.active > 0 {
		e.askLatePeers()
		e.cycles.search()
	}
	e.polling.due = true
	e.ops.news++
	return watching || e.ops.active > 0 || len(e.disputes.comms) > 0 || e.polling.current(now, e.traffic())
}

// loseBrokenPeers gives up on the peers whose links broke a while ago, and reports whether
// there are others. A closing rank expects its links to end.
func (e *Engine) loseBrokenPeers(now time.Duration) (more bool) {
	for p := range e.peers.all() {
		switch {
		case p.broken == nil || p.dead != nil || e.comms.closing:
		case now-p.brokenAt > failurePatience:
			e.failures.lose(p, p.broken, true)
			e.waiters.WakePoller()
		default:
			more = true
		}
	}
	return more
}

// overdue reports whether an unmatched op has waited long enough to ask its peer again. It asks
// early twice, so that a mistake is reported promptly, and then in every eighth round.
func (o *op) overdue() bool { return o.age == 2 || o.age%8 == 4 }

// askLatePeers asks the peers of ops that stay unmatched what they are doing. Silence would
// otherwise hide ranks that both receive in a collective, and a rank that has left.
func (e *Engine) askLatePeers() {
	type question struct {
		to         *peer
		collective bool
	}
	asked, wildcards := map[question]int{}, map[*Comm]bool{}
	for o := range e.ops.all(rand.N(len(e.ops.slots))) { // so that the bound on questions starves no op
		if o.state != unmatched {
			continue
		}
		o.age++
		if !o.overdue() {
			continue
		}
		if o.entry.Source == AnySource {
			wildcards[o.comm] = wildcards[o.comm] || o.awaitsAnyOther()
			continue
		}
		q := question{e.peers.get(o.comm.members[o.entry.Source]), o.parent != nil}
		asked[q]++
		switch {
		case asked[q] > questionsPerRound || q.to.Backlogged() || q.to.Rank == e.cfg.Rank:
		case q.collective:
			askCall(q.to, o.comm, o.entry.Tag, o.parent.hash)
		default:
			askLeft(q.to, o.comm)
		}
	}
	for c, waiting := range wildcards {
		if waiting {
			e.departures.search(c)
		}
	}
}
