package rankwire

import (
	"context"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/internal/rendezvous"
)

// traceEvery is how often spans are sent. The endpoint holds a million at most.
const traceEvery = 100 * time.Millisecond

// A tracer sends a rank's spans to the launcher as the job runs, so that memory
// stays bounded and a job that hangs or is killed still leaves a trace. A nil tracer
// does nothing.
type tracer struct {
	endpoint *endpoint.Endpoint
	member   *rendezvous.Member
	offset   int64 // from this host's clock to the launcher's
	anyOpen  bool  // the launcher shows some span as open

	turn    chan struct{} // holds a value during a flush
	running context.Context
	halt    context.CancelFunc
}

func startTracer(ctx context.Context, e *endpoint.Endpoint, m *rendezvous.Member, oneHost bool) *tracer {
	t := &tracer{endpoint: e, member: m, turn: make(chan struct{}, 1)}
	t.running, t.halt = context.WithCancel(context.Background())
	if !oneHost {
		t.offset = int64(m.ClockOffset(ctx))
	}
	go func() {
		for {
			select {
			case <-t.running.Done():
				return
			case <-time.After(traceEvery):
				t.flush(context.Background())
			}
		}
	}()
	return t
}

// flush gives up when ctx ends, since the launcher may be stopped.
func (t *tracer) flush(ctx context.Context) {
	if t == nil || !t.takeTurn(ctx) {
		return
	}
	defer func() { <-t.turn }()
	spans := t.endpoint.Spans()
	for _, list := range [][]activity.Span{spans.Ended, spans.Open} {
		for i := range list {
			list[i].Start += t.offset
			list[i].End += t.offset
		}
	}
	if len(spans.Ended) > 0 || len(spans.Open) > 0 || t.anyOpen {
		_ = t.member.SendSpans(ctx, spans) // fails only when the launcher, and so the trace, is out of reach
	}
	t.anyOpen = len(spans.Open) > 0
}

// takeTurn waits for a flush that is under way. If none is, it succeeds even after ctx has ended.
func (t *tracer) takeTurn(ctx context.Context) bool {
	select {
	case t.turn <- struct{}{}:
		return true
	default:
	}
	select {
	case t.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t *tracer) stop(ctx context.Context) {
	if t != nil {
		t.halt()
		t.flush(ctx)
	}
}
