package engine

import (
	"syscall"
	"time"

	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/match"
)

// polling notices a rank that waits without blocking: it calls Test, Iprobe or a receive
// with a timeout again and again, and no data moves. Stall reports list it as a wait.
//
// A rank that computes between its polls is not waiting. It is told apart by the processor
// time that it uses outside the calls: a real share of its time, and more for each poll
// than a bare loop would.
type polling struct {
	due   bool // the timers want a sample
	polls int64

	first, last pollSample
	call        polledCall
}

type pollSample struct {
	at      time.Duration
	polls   int64
	traffic uint64
	working time.Duration // processor time, less that of waiting in calls
}

// polledCall is the latest call that found nothing.
type polledCall struct {
	name string
	comm *Comm
	match.Envelope
	site callsite.Stack
}

const (
	// pollGap is the longest pause within one loop of polls.
	pollGap = 10 * time.Second
	// workPerPoll is more than a poll and a sleep cost.
	workPerPoll = 100 * time.Microsecond
)

// traffic changes whenever this rank sends, receives or starts a collective.
func (e *Engine) traffic() uint64 {
	return uint64(e.observer.stats.BytesSent+e.observer.stats.BytesReceived) + e.collectives.history.Count()
}

// foundNothing counts a call that ended without what it was looking for.
func (e *Engine) foundNothing(name string, c *Comm, k match.Envelope) {
	p := &e.polling
	p.polls++
	if !p.due || c.serves() && callsite.Goroutine() != e.blocked.mainGoroutine {
		return
	}
	p.due, p.call.name, p.call.comm, p.call.Envelope = false, name, c, k
	p.call.site.Capture()
	p.add(pollSample{e.clock.Now(), p.polls, e.traffic(), processorTime() - e.observer.stats.Waiting})
}

func (p *polling) add(s pollSample) {
	working := s.working - p.last.working
	computed := working > (s.at-p.last.at)/4 && working > time.Duration(s.polls-p.last.polls)*workPerPoll
	if computed || !p.current(s.at, s.traffic) {
		p.first = s
	}
	p.last = s
}

// current reports whether the rank is still in the loop of its last sample.
func (p *polling) current(now time.Duration, traffic uint64) bool {
	return p.last.at != 0 && p.last.traffic == traffic && now-p.last.at < pollGap
}

// waited is how long the rank has been polling in vain.
func (p *polling) waited(now time.Duration, traffic uint64) time.Duration {
	if !p.current(now, traffic) || p.call.comm.err != nil {
		return 0
	}
	return p.last.at - p.first.at
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
