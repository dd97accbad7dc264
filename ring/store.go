package ring

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/rankwire/rankwire/device"
)

// Store makes the tensors the state of a block. Device tensors are read after
// the work that is queued on s. They are all copied when Store returns, with or
// without an error, so the caller may then free them; ctx is heeded only until
// the copying begins.
//
// The first store after a reset sets the layout, which every other block must
// have, and takes the ring's memory. Storing a block again ends the use of its
// fetched tensors, which may themselves be what is stored. After an error, an
// [*Error], the block has the state that it had before.
func (r *Ring) Store(ctx context.Context, s device.Stream, block int, tensors ...Tensor) error {
	r.schedule.mu.Lock()
	defer r.schedule.mu.Unlock()
	return r.wrap("store", block, r.store(ctx, s, block, tensors, false))
}

// StoreAndFetch is [Ring.Store] and then [Ring.Fetch], for the pass that
// computes the state. Device tensors go to the slot directly, and not by way of
// the host. If it is the fetch that fails, the block is stored.
func (r *Ring) StoreAndFetch(ctx context.Context, s device.Stream, block int, tensors ...Tensor) ([]device.Buffer, error) {
	r.schedule.mu.Lock()
	defer r.schedule.mu.Unlock()
	if err := r.store(ctx, s, block, tensors, true); err != nil {
		return nil, r.wrap("store", block, err)
	}
	fetched, err := r.fetch(ctx, s, block, false)
	return fetched, r.wrap("fetch", block, err)
}

func (r *Ring) store(ctx context.Context, s device.Stream, block int, tensors []Tensor, fillSlot bool) error {
	if err := r.admitStore(ctx, s, block, tensors); err != nil {
		return err
	}
	resident := r.beginStore(block)
	defer r.endStore()
	if fillSlot {
		if err := r.schedule.advance(block); err != nil {
			return err
		}
	}
	sl := r.slotOf(block)
	if err := r.quiesce(ctx, sl); err != nil {
		return err
	}
	target := resident
	if resident != nil {
		resident.filled = false
	} else if fillSlot {
		target = sl.place
	}
	if sl.block == block || target == sl.place {
		sl.block = none
	}
	if target != nil {
		if err := r.exclude(target, s); err != nil {
			return err
		}
	}
	if err := r.write(s, block, tensors, target); err != nil {
		return err
	}
	if resident != nil {
		resident.filled = true
	} else if fillSlot {
		sl.block = block
	}
	if !r.stored[block] {
		r.stored[block] = true
		r.count++
	}
	r.counters.stores.Add(1)
	return nil
}

func (r *Ring) admitStore(ctx context.Context, s device.Stream, block int, tensors []Tensor) error {
	if err := errors.Join(r.schedule.admit(s, block), context.Cause(ctx)); err != nil {
		return err
	}
	if s.Capturing() || r.schedule.recording != nil {
		return fmt.Errorf("%w: a store cannot be recorded", ErrGraph)
	}
	columns, err := columnsOf(tensors)
	switch {
	case err != nil:
		return err
	case r.count > 0:
		return r.layout.match(columns)
	}
	return r.plan(columns)
}

// quiesce waits for the copies into a slot, which read the records of its blocks.
func (r *Ring) quiesce(ctx context.Context, sl *slot) error {
	if sl.job == nil {
		return nil
	}
	if err := sl.job.await(ctx); err != nil {
		return err
	}
	if err := r.pool.finish(r.schedule.transfer.stream); err != nil {
		return err
	}
	if sl.job.err != nil {
		sl.block = none
	}
	sl.job = nil
	return nil
}

// beginStore returns the block's resident place, if any. Until endStore it is
// not evicted, and nor is the block that is running now, which may be a source.
func (r *Ring) beginStore(block int) *place {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.schedule.storing = [...]int{block, r.schedule.running}
	return r.residents[block]
}

func (r *Ring) endStore() {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.schedule.storing = [...]int{none, none}
	r.pool.trim()
}

// exclude lets s overwrite a place, after the work of all other streams that
// have fetched from the ring.
func (r *Ring) exclude(pl *place, s device.Stream) error {
	for reader := range r.readers {
		if reader != s {
			if err := r.pool.finish(reader); err != nil {
				return err
			}
		}
	}
	return pl.use(s)
}

// write copies the tensors into the block's record and, unless it is nil, into
// target. A stored record is replaced only once nothing can fail any more.
func (r *Ring) write(s device.Stream, block int, tensors []Tensor, target *place) error {
	rec := &r.records[block]
	if rec.bytes == nil {
		rec.bytes = make([]byte, r.layout.size())
	}
	if rec.pinned {
		if err := r.pool.dev.Touch(rec.bytes, device.Write); err != nil {
			return err
		}
	}
	queues := target != nil
	for _, p := range r.layout.pieces(tensors) {
		queues = queues || p.host == nil
	}
	image, aside := rec.bytes, queues && r.stored[block]
	if aside {
		if r.scratch == nil {
			r.scratch = make([]byte, r.layout.size())
		}
		image = r.scratch
	}
	err := r.pack(s, image, tensors, target)
	if queues {
		err = errors.Join(err, r.pool.finish(s))
	}
	switch {
	case err != nil || !aside:
	case rec.pinned:
		for e := range r.layout.extents(math.MaxInt) {
			copy(e.of(rec.bytes), e.of(image))
		}
	default:
		rec.bytes, r.scratch = image, rec.bytes
	}
	return err
}

// pack puts each piece straight into its part of image, and of target.
func (r *Ring) pack(s device.Stream, image []byte, tensors []Tensor, target *place) error {
	aliased := false // a piece is somewhere else in target, which filling might overwrite first
	for e, p := range r.layout.pieces(tensors) {
		if p.host != nil {
			copy(e.of(image), p.host)
		} else if err := s.Download(e.of(image), p.device); err != nil {
			return err
		}
		aliased = aliased || target != nil && target.buffer.Overlaps(p.device) && p.device != target.buffer.Slice(e.off, e.len)
	}
	if target == nil {
		return nil
	}
	for e, p := range r.layout.pieces(tensors) {
		var err error
		if dst := target.buffer.Slice(e.off, e.len); p.host != nil || aliased {
			err = s.Upload(dst, e.of(image))
		} else if dst != p.device {
			err = s.Copy(dst, p.device)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
