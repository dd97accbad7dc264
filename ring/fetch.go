package ring

import (
	"context"
	"fmt"
	"time"

	"github.com/rankwire/rankwire/device"
)

// Fetch makes a block the running one and returns its tensors on the device, in
// the order in which they were stored. Work that is queued on s may read them
// until the schedule moves to another block. The slice belongs to the ring. A
// change to the tensors must be stored or discarded, or it may or may not be seen
// again. If several streams use a block, order a change after their reads.
//
// Fetch starts the copies of the next blocks, wrapping into the next pass. It
// does not wait for the device, except that a pageable record must have passed
// through staging. Blocks may be fetched in any order, but copies overlap only in
// the order that the schedule expects; see [Schedule.SetOrder]. After an error, an
// [*Error], the stored state is intact and the call may be repeated.
//
// Within [Schedule.Capture], Fetch only returns the addresses of the block's slot.
func (r *Ring) Fetch(ctx context.Context, s device.Stream, block int) ([]device.Buffer, error) {
	r.schedule.mu.Lock()
	defer r.schedule.mu.Unlock()
	tensors, err := r.fetch(ctx, s, block, false)
	return tensors, r.wrap("fetch", block, err)
}

// fetch with inSlot puts even a resident block in its slot.
func (r *Ring) fetch(ctx context.Context, s device.Stream, block int, inSlot bool) ([]device.Buffer, error) {
	sched := r.schedule
	if err := sched.admit(s, block); err != nil {
		return nil, err
	}
	switch capturing := s.Capturing(); {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case !r.stored[block]:
		return nil, ErrNotStored
	case capturing && sched.recording != nil && !inSlot:
		return sched.recording.note(r, block)
	case capturing:
		return nil, fmt.Errorf("%w: record with Schedule.Capture, since copies are not part of a graph", ErrGraph)
	}
	if err := sched.advance(block); err != nil {
		return nil, err
	}
	r.counters.fetches.Add(1)
	r.readers[s] = true

	pl, err := r.bring(ctx, s, block, inSlot)
	if err != nil {
		return nil, err
	}
	r.fetched, r.reader = pl, s
	return pl.tensors, nil
}

// bring returns a place that has the running block for work on s.
func (r *Ring) bring(ctx context.Context, s device.Stream, block int, inSlot bool) (*place, error) {
	r.pool.mu.Lock()
	resident := r.residents[block] // it is running, so it stays
	r.pool.mu.Unlock()
	var source *place
	if resident != nil && resident.filled {
		source = resident
	}
	if source != nil && !inSlot {
		r.schedule.prefetch()
		return source, source.use(s)
	}

	sl := r.slotOf(block)
	if sl.block != block {
		if err := r.demand(ctx, block, source); err != nil {
			return nil, err
		}
	}
	r.schedule.prefetch()
	if err := r.stall(ctx, sl.job); err != nil {
		return nil, err
	}
	if sl.job != nil && sl.job.err != nil {
		r.put(sl, none)
		return nil, sl.job.err
	}
	if err := sl.enter(r.pool, s); err != nil {
		return nil, err
	}
	if resident == nil || source != nil {
		return sl.place, nil
	}
	// The block has been given a place on the device since it was stored.
	if err := r.overwrite(resident, sl.place, r.layout.all, s); err != nil {
		return nil, err
	}
	resident.filled = true
	if inSlot {
		return sl.place, nil
	}
	return resident, nil
}

// demand loads a block that is not in its slot.
func (r *Ring) demand(ctx context.Context, block int, resident *place) error {
	t, sl := &r.schedule.transfer, r.slotOf(block)
	before := sl.job
	if resident != nil {
		before = t.last // so that the copy is queued before the block can be evicted
	} else if r.guests[block] == nil {
		r.counters.misses.Add(1)
	}
	if err := r.flush(ctx, block); err != nil {
		return err
	}
	if err := r.stall(ctx, before); err != nil {
		return err
	}
	if err := sl.leave(r.pool); err != nil {
		return err
	}
	r.load(sl, block, resident)
	return nil
}

// stall awaits a job, and counts the time.
func (r *Ring) stall(ctx context.Context, j *job) error {
	if j.finished() {
		return nil
	}
	start := time.Now()
	defer func() { r.counters.stalled.Add(int64(time.Since(start))) }()
	return j.await(ctx)
}
