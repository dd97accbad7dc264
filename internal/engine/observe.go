package engine

import (
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/wait"
)

// observer keeps a rank's statistics and its trace.
type observer struct {
	clock        *wait.Clock
	timed, trace bool
	stats        activity.Stats // of the calls and waits that have ended
	spans        []activity.Span
	open         map[uint64]openSpan // by their Span's number
	begun        uint64              // Spans so far

	mainGoroutine uintptr
	mainCalls     uint64           // timed calls that it has ended
	listeners     map[uintptr]bool // see Engine.listening
}

// callEnded records a timed call.
func (ob *observer) callEnded(name string, began time.Duration, peer, bytes int) {
	end := ob.clock.Elapsed()
	ob.stats.InCalls += end - began
	if callsite.Goroutine() == ob.mainGoroutine {
		ob.mainCalls++
	}
	ob.addSpan(name, began, end, peer, bytes)
}

func (ob *observer) waited(began, end time.Duration) {
	ob.stats.Waiting += end - began
	if end-began > 10*time.Microsecond {
		ob.addSpan("wait", began, end, -1, 0)
	}
}

// mainWork changes when the main goroutine ends a call, or any goroutine starts a collective.
func (e *Engine) mainWork() uint64 { return e.observer.mainCalls + e.collectives.history.Count() }

// listening reports whether a call only listens in the background. Counting its wait
// as the rank's would make a rank that computes look idle. A goroutine is a listener
// from the first time that the main work goes on while it waits to receive.
func (e *Engine) listening(b *blockedCall) bool {
	ob := &e.observer
	if !ob.timed || b.onMain || slices.ContainsFunc(b.ops, func(o *op) bool { return o.kind != recvOp && o.kind != probeOp }) {
		return false
	}
	if b.mainWork != e.mainWork() {
		ob.listeners[b.goroutine] = true
	}
	return ob.listeners[b.goroutine]
}

// Stats returns the totals.
func (e *Engine) Stats() activity.Stats {
	e.lock.Lock()
	defer e.lock.Unlock()
	ob, now := &e.observer, e.clock.Elapsed()
	s := ob.stats
	s.Elapsed = now
	add := func(waited time.Duration) {
		s.Waiting += waited
		if ob.timed {
			s.InCalls += waited
		}
	}
	for _, b := range e.blocked.all {
		add(now - b.Began)
		if e.listening(b) {
			s.Listening += now - b.Began
		}
	}
	s.WaitingCalls, s.LongestWait = e.countBlocked()
	for _, span := range ob.open {
		if span.waits {
			add(now - span.began)
			s.WaitingCalls++
			s.LongestWait = max(s.LongestWait, now-span.began)
		}
	}
	return s
}
