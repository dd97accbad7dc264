package engine

import (
	"time"

	"github.com/rankwire/rankwire/internal/activity"
)

// maxSpans bounds a trace that nobody collects, and the spans that nobody ends. Later
// ones are dropped.
const maxSpans = 1 << 20

func (ob *observer) addSpan(name string, began, end time.Duration, peer, bytes int) {
	if ob.trace && len(ob.spans) < maxSpans {
		ob.spans = append(ob.spans, ob.span(name, began, end, peer, bytes))
	}
}

func (ob *observer) span(name string, began, end time.Duration, peer, bytes int) activity.Span {
	return activity.Span{Name: name, Start: ob.clock.UnixNano(began), End: ob.clock.UnixNano(end), Peer: peer, Bytes: int64(bytes)}
}

// Span is a stretch of the job's trace that has begun.
type Span struct {
	e      *Engine
	number uint64
}

type openSpan struct {
	name  string
	began time.Duration
	waits bool // it is a wait on the control plane, and counts in the statistics
}

// Span begins a span, if the job is traced.
func (c *Comm) Span(name string) Span {
	if !c.engine.observer.trace {
		return Span{}
	}
	return c.engine.beginSpan(name, false)
}

// ControlWait begins a wait for other ranks that the engine has no part in. It
// counts in the statistics and the trace until its End.
func (e *Engine) ControlWait(name string) Span { return e.beginSpan(name, true) }

func (e *Engine) beginSpan(name string, waits bool) Span {
	e.lock.Lock()
	defer e.lock.Unlock()
	ob := &e.observer
	ob.begun++
	if waits || len(ob.open) < maxSpans {
		ob.open[ob.begun] = openSpan{name, e.clock.Elapsed(), waits}
	}
	return Span{e, ob.begun}
}

// End records the span.
func (s Span) End() {
	if s.e != nil {
		s.e.endSpan(s.number)
	}
}

func (e *Engine) endSpan(number uint64) {
	e.lock.Lock()
	defer e.lock.Unlock()
	ob, end := &e.observer, e.clock.Elapsed()
	span, open := ob.open[number]
	if !open {
		return
	}
	delete(ob.open, number)
	ob.addSpan(span.name, span.began, end, -1, 0)
	if span.waits {
		ob.stats.Waiting += end - span.began
	}
	if span.waits && ob.timed {
		ob.stats.InCalls += end - span.began
	}
}

// Spans returns those that have ended since the last call, and those that are open:
// the program's own, and the calls that wait.
func (e *Engine) Spans() activity.Spans {
	e.lock.Lock()
	defer e.lock.Unlock()
	ob, now := &e.observer, e.clock.Elapsed()
	spans := activity.Spans{Ended: ob.spans}
	ob.spans = nil
	if !ob.trace {
		return spans
	}
	for _, b := range e.blocked.all {
		if len(b.ops) == 0 { // a Drain whose last request has just ended
			continue
		}
		o := b.ops[len(b.ops)-1]
		peer := -1
		if o.kind != collectiveOp {
			peer = max(o.entry.Source, -1)
		}
		spans.Open = append(spans.Open, ob.span(o.name(), b.Began, now, peer, 0))
	}
	if waited := e.polling.waited(e.clock.Running(now), e.traffic()); waited > 0 {
		spans.Open = append(spans.Open, ob.span("a loop of "+e.polling.call.name, now-waited, now, -1, 0))
	}
	for _, span := range ob.open {
		if len(spans.Open) >= maxOpenSpans {
			break
		}
		spans.Open = append(spans.Open, ob.span(span.name, span.began, now, -1, 0))
	}
	return spans
}

// maxOpenSpans bounds the cost of a program that forgets to end its spans.
const maxOpenSpans = 1 << 10
