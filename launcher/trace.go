package launcher

import (
	"io"
	"sync"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/launcher/internal/tracefile"
)

const (
	// maxSpans is about what a trace viewer can still open.
	maxSpans = 8 << 20

	// writeEvery is how often the trace is brought up to date.
	writeEvery = 100 * time.Millisecond
)

// A trace passes the ranks' spans to the trace file while the job runs. It writes on
// a goroutine of its own, because spans arrive on the one that handles heartbeats.
// A nil trace does nothing.
type trace struct {
	file    *tracefile.Writer
	closing chan struct{}
	closed  chan error

	mu      sync.Mutex
	queue   []tracefile.Batch
	kept    int
	dropped int
}

// startTrace returns nil if out is.
func startTrace(out io.Writer, hosts []string) *trace {
	if out == nil {
		return nil
	}
	t := &trace{file: tracefile.NewWriter(out, hosts, time.Now()), closing: make(chan struct{}), closed: make(chan error)}
	go t.run()
	return t
}

// add takes a batch of spans from the given attempt at the job.
func (t *trace) add(attempt, rank int, spans activity.Spans) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	room := min(len(spans.Ended), maxSpans-t.kept)
	t.kept += room
	t.dropped += len(spans.Ended) - room
	spans.Ended = spans.Ended[:room]
	t.queue = append(t.queue, tracefile.Batch{Attempt: attempt, Rank: rank, Spans: spans})
}

func (t *trace) take() []tracefile.Batch {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.queue
	t.queue = nil
	return queue
}

func (t *trace) run() {
	ticker := time.NewTicker(writeEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			t.file.Write(t.take())
		case <-t.closing:
			t.file.Write(t.take())
			t.closed <- t.file.Close()
			return
		}
	}
}

// overflow returns how many spans came too late to be kept.
func (t *trace) overflow() int {
	if t == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.dropped
}

// close finishes the file, and returns the first error in writing it.
func (t *trace) close() error {
	if t == nil {
		return nil
	}
	close(t.closing)
	return <-t.closed
}
