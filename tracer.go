package rankwire

import (
	"context"
	"sync"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/rendezvous"
)

// A tracer sends a rank's spans to the launcher as the job runs, so that memory
// stays bounded and a job that is killed still leaves a trace. A nil tracer does nothing.
type tracer struct {
	endpoint *collective.Endpoint
	member   *rendezvous.Member
	offset   int64 // from this host's clock to the launcher's
	done     chan struct{}
	mu       sync.Mutex
}

func startTracer(ctx context.Context, e *collective.Endpoint, m *rendezvous.Member, oneHost bool) *tracer {
	t := &tracer{endpoint: e, member: m, done: make(chan struct{})}
	if !oneHost {
		t.offset = int64(m.ClockOffset(ctx))
	}
	go func() {
		for {
			select {
			case <-t.done:
				return
			case <-time.After(100 * time.Millisecond): // the endpoint holds a million spans at most
				t.flush(context.Background())
			}
		}
	}()
	return t
}

func (t *tracer) flush(ctx context.Context) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	records := t.endpoint.Spans()
	spans := make([]rendezvous.Span, len(records))
	for i, s := range records {
		spans[i] = rendezvous.Span{Name: s.Name, Start: s.Start + t.offset, End: s.End + t.offset, Peer: s.Peer, Bytes: s.Bytes}
	}
	_ = t.member.SendSpans(ctx, spans) // fails only when the launcher, and so the trace, is gone
}

func (t *tracer) stop(ctx context.Context) {
	if t != nil {
		close(t.done)
		t.flush(ctx)
	}
}
