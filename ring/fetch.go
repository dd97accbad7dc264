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
// change to the tensors must be stored, or it may or may not be seen again.
//
// Fetch starts the copies of the next blocks, wrapping into the next pass. It
// does not wait for the device, except that a pageable record must have passed
// through staging. Blocks may be fetched in any order, at the cost of copies that
// overlap nothing. After an error, an [*Error], the stored state is intact and
// the call may be repeated.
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

	r.pool.mu.Lock()
	resident := r.residents[block] // it is running, so it stays
	r.pool.mu.Unlock()
	if resident != nil && !resident.filled {
		resident = nil
	}
	if resident != nil && !inSlot {
		sched.prefetch()
		if err := resident.use(s); err != nil {
			return nil, err
		}
		return resident.tensors, nil
	}

	sl := r.slotOf(block)
	if sl.block != block {
		if err := r.demand(ctx, block, resident); err != nil {
			return nil, err
		}
	}
	sched.prefetch()
	if err := r.stall(ctx, sl.job); err != nil {
		return nil, err
	}
	if sl.job != nil && sl.job.err != nil {
		sl.block = none
		return nil, sl.job.err
	}
	if err := sl.enter(r.pool, s); err != nil {
		return nil, err
	}
	return sl.tensors, nil
}

// demand loads a block that was not copied ahead.
func (r *Ring) demand(ctx context.Context, block int, resident *place) error {
	t, sl := &r.schedule.transfer, r.slotOf(block)
	before := sl.job
	if resident != nil {
		before = t.last // so that the copy is queued before the block can be evicted
	} else {
		r.counters.misses.Add(1)
	}
	if err := r.stall(ctx, before); err != nil {
		return err
	}
	if err := sl.leave(r.pool); err != nil {
		return err
	}
	r.load(block, resident)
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
