package engine

import (
	"time"

	"github.com/rankwire/rankwire/internal/engine/wait"
)

// Stats are a rank's totals since it joined.
type Stats struct {
	Calls         int64
	BytesSent     int64
	BytesReceived int64
	// InCalls is measured only if the job asked for timing or a trace.
	InCalls time.Duration
	// Waiting leaves out the first microsecond or so of each wait.
	Waiting time.Duration
}

// SpanRecord is a stretch of a rank's timeline.
type SpanRecord struct {
	Name       string
	Start, End int64 // Unix nanoseconds
	Peer       int   // in the call's communicator, or -1
	Bytes      int64
}

// observer keeps a rank's statistics and its trace.
type observer struct {
	clock        *wait.Clock
	timed, trace bool
	stats        Stats
	spans        []SpanRecord
}

// maxSpans bounds a trace that nobody collects. Later spans are dropped.
const maxSpans = 1 << 20

// callEnded records a timed call.
func (ob *observer) callEnded(name string, began time.Duration, peer, bytes int) {
	end := ob.clock.Elapsed()
	ob.stats.InCalls += end - began
	ob.addSpan(name, began, end, peer, bytes)
}

func (ob *observer) waited(began, end time.Duration) {
	ob.stats.Waiting += end - began
	if end-began > 10*time.Microsecond {
		ob.addSpan("wait", began, end, -1, 0)
	}
}

func (ob *observer) addSpan(name string, began, end time.Duration, peer, bytes int) {
	if ob.trace && len(ob.spans) < maxSpans {
		ob.spans = append(ob.spans, SpanRecord{name, ob.clock.UnixNano(began), ob.clock.UnixNano(end), peer, int64(bytes)})
	}
}

// Span is a stretch of the job's trace that has begun.
type Span struct {
	e     *Engine
	name  string
	began time.Duration
}

// Span begins a span, if the job is traced.
func (c *Comm) Span(name string) Span {
	if !c.engine.observer.trace {
		return Span{}
	}
	return Span{c.engine, name, c.engine.clock.Elapsed()}
}

// End records the span.
func (s Span) End() {
	if s.e != nil {
		s.record()
	}
}

func (s Span) record() {
	end := s.e.clock.Elapsed()
	s.e.lock.Lock()
	defer s.e.lock.Unlock()
	s.e.observer.addSpan(s.name, s.began, end, -1, 0)
}

// Spans returns those recorded since the last call.
func (e *Engine) Spans() []SpanRecord {
	e.lock.Lock()
	defer e.lock.Unlock()
	spans := e.observer.spans
	e.observer.spans = nil
	return spans
}

// Stats returns the totals.
func (e *Engine) Stats() Stats {
	e.lock.Lock()
	defer e.lock.Unlock()
	return e.observer.stats
}
