package ring

import (
	"context"
	"math"
	"sync"

	"github.com/rankwire/rankwire/device"
)

// A job queues the copy of one block into its slot.
type job struct {
	ring     *Ring
	block    int
	resident *place        // the source, or nil for the block's record
	done     chan struct{} // closed once all is queued; nil if that was so from the start
	err      error
}

func (j *job) finished() bool {
	if j == nil || j.done == nil {
		return true
	}
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// await blocks until the job has queued its copies, or failed.
func (j *job) await(ctx context.Context) error {
	if j.finished() {
		return nil
	}
	select {
	case <-j.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// A transfer is a schedule's transfer stream and the jobs that wait their turn
// on it. Jobs go in order, because each begins with a wait that would hold up
// whatever is left of the one before.
type transfer struct {
	pool    *Pool
	stream  device.Stream
	last    *job // the latest job that went to the background
	tracers sync.WaitGroup
}

// load starts the copy of a block into its slot, which has no open use and no
// job under way. The job's error is seen when the block is fetched.
func (r *Ring) load(block int, resident *place) {
	t, sl := &r.schedule.transfer, r.slotOf(block)
	j := &job{ring: r, block: block, resident: resident}
	sl.block, sl.job = block, j
	if t.last.finished() && !j.staged() {
		j.err = t.run(j)
		return
	}
	before := t.last
	t.last, j.done = j, make(chan struct{})
	go func() {
		defer close(j.done)
		_ = before.await(context.Background()) // cannot fail
		j.err = t.run(j)
	}()
}

// drain blocks until every job has queued its copies.
func (t *transfer) drain() { _ = t.last.await(context.Background()) }

func (j *job) staged() bool {
	return j.resident == nil && !j.ring.records[j.block].pinned && j.ring.staging != nil
}

func (t *transfer) run(j *job) (err error) {
	r, sl := j.ring, j.ring.slotOf(j.block)
	if err := sl.follow(t.stream); err != nil {
		return err
	}
	bytes := 0
	for e := range r.layout.extents(math.MaxInt) {
		bytes += e.len
	}
	if t.pool.cfg.Trace != nil {
		defer t.trace(Copy{r.options.Name, j.block, bytes})()
	}
	switch record := r.records[j.block].bytes; {
	case j.staged():
		err = r.staging.upload(t.stream, sl.buffer, record, &r.layout)
	case j.resident != nil:
		bytes = 0
		err = r.eachExtent(func(e extent) error {
			return t.stream.Copy(sl.buffer.Slice(e.off, e.len), j.resident.buffer.Slice(e.off, e.len))
		})
	default:
		err = r.eachExtent(func(e extent) error { return t.stream.Upload(sl.buffer.Slice(e.off, e.len), e.of(record)) })
	}
	if err != nil {
		return err
	}
	r.counters.uploaded.Add(int64(bytes))
	return t.stream.Record(sl.ready)
}

func (r *Ring) eachExtent(f func(extent) error) error {
	for e := range r.layout.extents(math.MaxInt) {
		if err := f(e); err != nil {
			return err
		}
	}
	return nil
}
