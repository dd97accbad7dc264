package engine

import (
	"slices"
	"time"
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

// Blocked is a call that is waiting for other ranks.
type Blocked struct {
	Op         string // a collective's has its arguments
	Comm       uint64 // the same on all ranks
	Seq        uint64 // a collective's number on its communicator, from 1
	Collective bool
	Members    []int // world ranks; not to be changed
	Awaiting   []int // those whose next message is missing; all others for AnySource
	Tag        int
	Site       string // file:line
	Waited     time.Duration
}

type observer struct {
	stats Stats
	spans []SpanRecord
}

// maxSpans bounds a trace that nobody collects. Later spans are dropped.
const maxSpans = 1 << 20

// account records a timed call that ends now.
func (e *Engine) account(name string, began time.Duration, peer, bytes int) {
	end := now()
	e.stats.InCalls += end - began
	e.note(name, began, end, peer, bytes)
}

func (e *Engine) note(name string, began, end time.Duration, peer, bytes int) {
	if e.Trace && len(e.spans) < maxSpans {
		zero := started.UnixNano()
		e.spans = append(e.spans, SpanRecord{name, zero + int64(began), zero + int64(end), peer, int64(bytes)})
	}
}

// Span is a stretch of the job's trace that has begun.
type Span struct {
	e     *Engine
	name  string
	began time.Duration
}

// Span begins a span, if the job is traced.
func (g *Group) Span(name string) Span {
	if !g.e.Trace {
		return Span{}
	}
	return Span{g.e, name, now()}
}

// End records the span.
func (s Span) End() {
	if s.e != nil {
		s.record()
	}
}

func (s Span) record() {
	end := now()
	s.e.lock()
	defer s.e.mu.Unlock()
	s.e.note(s.name, s.began, end, -1, 0)
}

// Spans returns those recorded since the last call.
func (e *Engine) Spans() []SpanRecord {
	e.lock()
	defer e.mu.Unlock()
	spans := e.spans
	e.spans = nil
	return spans
}

// Stats returns the totals.
func (e *Engine) Stats() Stats {
	e.lock()
	defer e.mu.Unlock()
	return e.stats
}

// LongestWait is the largest Waited of Blocked, without the cost of the rest.
func (e *Engine) LongestWait() (longest time.Duration) {
	e.lock()
	defer e.mu.Unlock()
	for _, w := range e.blocked() {
		longest = max(longest, now()-w.since)
	}
	return longest
}

// Blocked lists the calls that wait now.
func (e *Engine) Blocked() (calls []Blocked) {
	e.lock()
	defer e.mu.Unlock()
	for _, w := range e.blocked() {
		o, g := w.op, w.op.group()
		c := Blocked{
			Op: o.name(), Comm: g.id, Members: g.members, Awaiting: e.awaited(o),
			Tag: o.entry.tag, Site: w.site.String(), Waited: now() - w.since,
		}
		if o.kind != runOp && o.entry.source == AnySource {
			c.Awaiting = slices.Delete(slices.Clone(g.members), g.me, g.me+1)
		}
		if o.kind == runOp {
			c.Collective, c.Seq, c.Tag = true, g.seqOf(o.entry.tag), 0
			if r := e.history.find(g, o.entry.tag); r != nil {
				c.Op = r.String()
			}
		}
		calls = append(calls, c)
	}
	return calls
}
