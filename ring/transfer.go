package ring

import (
	"context"
	"sync"

	"github.com/rankwire/rankwire/device"
)

// A job is the queuing of some copies, which goes on in the background if it
// needs the copiers.
type job struct {
	done chan struct{} // closed once all is queued; nil if that was so from the start
	err  error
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

// inBackground returns a job that runs f after another job, which may be nil.
func inBackground(after *job, f func() error) *job {
	j := &job{done: make(chan struct{})}
	go func() {
		defer close(j.done)
		_ = after.await(context.Background()) // cannot fail
		j.err = f()
	}()
	return j
}

// A transfer is a schedule's streams for copies, and the jobs that wait their turn
// to fill a slot. Those go in order, because each begins with a wait that would
// hold up whatever is left of the one before.
type transfer struct {
	pool    *Pool
	stream  device.Stream // into slots
	back    device.Stream // for write-back; nil until the first
	last    *job          // the latest job that went to the background
	tracers sync.WaitGroup
}

// drain blocks until every job has queued its copies.
func (t *transfer) drain() { _ = t.last.await(context.Background()) }

// load starts the copy of a block into a slot, which has no open use and no job
// under way. The source is resident if that is not nil, or else the slot in which
// the block is a guest, or else its record. The job's error is seen when the
// block is fetched.
func (r *Ring) load(sl *slot, block int, resident *place) {
	t, rec := &r.schedule.transfer, &r.records[block]
	var fill func() error
	staged := false
	switch from := r.guests[block]; {
	case resident != nil:
		fill = func() error {
			if err := resident.use(t.stream); err != nil {
				return err
			}
			return copyExtents(t.stream, sl.place, resident, r.layout.all)
		}
	case from != nil:
		arrival := from.job
		r.put(from, none)
		from.busy = true
		fill = func() error {
			if arrival != nil && arrival.err != nil {
				return arrival.err
			}
			return copyExtents(t.stream, sl.place, from.place, r.layout.all)
		}
	default:
		rec.read, staged = true, !rec.pinned && r.staging != nil
		if block == r.schedule.running {
			r.reader = nil
		}
		written := r.writer.written[block]
		fill = func() error { return r.upload(sl, block, written) }
	}
	run := func() error {
		if err := sl.follow(t.stream); err != nil {
			return err
		}
		if err := fill(); err != nil {
			return err
		}
		return t.stream.Record(sl.ready)
	}
	r.put(sl, block)
	sl.busy, sl.changer = true, nil
	if t.last.finished() && !staged {
		sl.job = &job{err: run()}
	} else {
		sl.job = inBackground(t.last, run)
		t.last = sl.job
	}
}

// upload queues the copy of a block's record into a slot, after the write-back
// that written stands for, if any.
func (r *Ring) upload(sl *slot, block int, written device.Event) (err error) {
	t, rec, bytes := &r.schedule.transfer, &r.records[block], bytesIn(r.layout.all)
	if written != nil {
		if err := t.stream.Wait(written); err != nil {
			return err
		}
	}
	defer t.trace(t.stream, Copy{Ring: r.options.Name, Block: block, Bytes: bytes})()
	if !rec.pinned && r.staging != nil {
		err = r.staging.upload(t.stream, sl.place, r, rec)
	} else {
		err = r.uploadDirectly(sl, rec)
	}
	if err == nil {
		r.counters.uploaded.Add(int64(bytes))
	}
	return err
}

func (r *Ring) uploadDirectly(sl *slot, rec *record) error {
	extents, buffer := r.layout.all, []byte(nil)
	if rec.spilled {
		extents, buffer = cut(extents, maxStage), make([]byte, min(maxStage, r.layout.size()))
	}
	for _, e := range extents {
		var bytes []byte
		if rec.spilled {
			bytes = buffer[:e.len]
			if err := r.readRecord(rec, bytes, e.off); err != nil {
				return err
			}
		} else {
			bytes = e.of(rec.bytes)
		}
		if err := r.schedule.transfer.stream.Upload(e.in(sl.buffer), bytes); err != nil {
			return err
		}
	}
	return nil
}
