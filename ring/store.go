package ring

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/device"
)

// An update is new contents for a block's tensors, or for some of them.
type update struct {
	first    int // the index of tensors[0]
	tensors  []Tensor
	partial  bool
	fillSlot bool
}

func (u update) end() int { return u.first + len(u.tensors) }

// Store makes the tensors the state of a block. Device tensors are read after the
// work that is queued on s. The caller may free or reuse its own when Store returns,
// with or without an error; ctx is heeded only until the copying begins.
//
// The first store after a reset sets the layout, which every other block must
// have, and takes the ring's memory. Storing a block again ends the use of its
// fetched tensors, which may themselves be what is stored.
//
// When a block is stored again from the device, its way to the host overlaps the
// work that follows. If the tensors are those that s has fetched, changed in place,
// Store does not wait for s either.
//
// After an error, an [*Error], the block has the state that was last stored, as
// after [Ring.Discard]. Fetch it again to repeat the step.
func (r *Ring) Store(ctx context.Context, s device.Stream, block int, tensors ...Tensor) error {
	r.schedule.mu.Lock()
	defer r.schedule.mu.Unlock()
	return r.store(ctx, s, block, update{tensors: tensors})
}

// StoreTensor is [Ring.Store] for the tensor at one index of a stored block. The
// others keep their stored state, are not copied, and may still be used.
func (r *Ring) StoreTensor(ctx context.Context, s device.Stream, block, index int, tensor Tensor) error {
	r.schedule.mu.Lock()
	defer r.schedule.mu.Unlock()
	return r.store(ctx, s, block, update{first: index, tensors: []Tensor{tensor}, partial: true})
}

// StoreAndFetch is [Ring.Store] and then [Ring.Fetch], for the pass that
// computes the state. Device tensors go to the slot directly, and not by way of
// the host. If it is the fetch that fails, the block is stored.
func (r *Ring) StoreAndFetch(ctx context.Context, s device.Stream, block int, tensors ...Tensor) ([]device.Buffer, error) {
	r.schedule.mu.Lock()
	defer r.schedule.mu.Unlock()
	if err := r.store(ctx, s, block, update{tensors: tensors, fillSlot: true}); err != nil {
		return nil, err
	}
	fetched, err := r.fetch(ctx, s, block, false)
	return fetched, r.wrap("fetch", block, err)
}

// Discard undoes the changes to a block's fetched tensors that have not been
// stored, for a step that failed halfway. The next fetch returns the stored state.
func (r *Ring) Discard(block int) error {
	r.schedule.mu.Lock()
	defer r.schedule.mu.Unlock()
	if err := r.schedule.admitBlock(block); err != nil {
		return r.wrap("discard", block, err)
	}
	r.discard(block)
	return nil
}

func (r *Ring) discard(block int) {
	if r.slots == nil {
		return
	}
	r.dropFromSlots(block)
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	if pl := r.residents[block]; pl != nil {
		pl.filled = false
	}
}

func (r *Ring) store(ctx context.Context, s device.Stream, block int, u update) error {
	if err := r.schedule.admitBlock(block); err != nil {
		return r.wrap("store", block, err)
	}
	err := r.admitStore(ctx, s, block, u)
	if err == nil {
		err = r.apply(ctx, s, block, u)
	}
	if err != nil {
		r.discard(block)
		return r.wrap("store", block, err)
	}
	if !r.stored[block] {
		r.stored[block] = true
		r.count++
	}
	r.counters.stores.Add(1)
	return nil
}

func (r *Ring) admitStore(ctx context.Context, s device.Stream, block int, u update) error {
	if err := errors.Join(r.schedule.admit(s, block), context.Cause(ctx)); err != nil {
		return err
	}
	if s.Capturing() || r.schedule.recording != nil {
		return fmt.Errorf("%w: a store cannot be recorded", ErrGraph)
	}
	columns, err := columnsOf(u.first, u.tensors)
	switch {
	case err != nil:
		return err
	case u.partial:
		err = r.admitTensor(block, u.first)
	case r.count == 0:
		return r.plan(columns)
	case len(columns) != len(r.layout.columns):
		err = fmt.Errorf("%w: %d tensors, but the first block had %d", ErrLayout, len(columns), len(r.layout.columns))
	}
	if err != nil {
		return err
	}
	return r.layout.match(u.first, columns)
}

// apply puts an update in the block's record and in one place on the device, if
// there is one worth keeping. Every other copy of the block is dropped.
func (r *Ring) apply(ctx context.Context, s device.Stream, block int, u update) error {
	r.protect(block, r.schedule.running) // which may be a source
	defer r.protect(none, none)
	if u.fillSlot {
		if err := r.schedule.advance(block); err != nil {
			return err
		}
	}
	back, err := r.prepareWriteBack(block, u)
	if err != nil {
		return err
	}
	sl := r.slotOf(block)
	resident, target := r.targetFor(s, block, u)
	if !back || !r.follows(s, block) || target == sl.place && r.fetched != target {
		if err := r.quiesce(ctx, block, target); err != nil {
			return err
		}
	}
	if back {
		err = r.writeLater(ctx, s, block, u, target)
	} else {
		err = r.write(ctx, s, block, u, target)
	}
	if err != nil {
		return err
	}
	r.dropFromSlots(block)
	if target == sl.place {
		r.put(sl, block)
	} else if target != nil {
		resident.filled = true
	}
	return nil
}

// protect keeps two blocks from being evicted, in place of the two before.
func (r *Ring) protect(a, b int) {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.schedule.storing = [...]int{a, b}
	r.pool.trim()
}

// follows reports whether s has fetched the running block, and so follows every
// upload of its record.
func (r *Ring) follows(s device.Stream, block int) bool {
	return block == r.schedule.running && r.reader == s
}

// targetFor returns the block's resident place, and the place that an update goes
// to. Either may be nil.
func (r *Ring) targetFor(s device.Stream, block int, u update) (resident, target *place) {
	r.pool.mu.Lock()
	resident = r.residents[block]
	r.pool.mu.Unlock()
	sl := r.slotOf(block)
	switch {
	case resident != nil && (resident.filled || !u.partial):
		return resident, resident
	case u.fillSlot:
		r.put(sl, none)
		return resident, sl.place
	case sl.block == block && r.follows(s, block) && r.fetched == sl.place && r.inPlace(u, sl.place):
		return resident, sl.place
	}
	return resident, nil
}

// inPlace reports whether a place has all of an update already.
func (r *Ring) inPlace(u update, pl *place) bool {
	for e, p := range r.layout.pieces(u) {
		if p.device != e.in(pl.buffer) {
			return false
		}
	}
	return true
}

// quiesce waits until the transfer stream is done with a block's record, and with
// its slot if the target may be in use there.
func (r *Ring) quiesce(ctx context.Context, block int, target *place) error {
	t, sl, rec := &r.schedule.transfer, r.slotOf(block), &r.records[block]
	if !rec.read && (target == nil || !sl.busy) {
		return nil
	}
	if err := t.last.await(ctx); err != nil {
		return err
	}
	if err := r.pool.finish(t.stream); err != nil {
		return err
	}
	if sl.job != nil && sl.job.err != nil {
		r.put(sl, none)
	}
	sl.job, sl.busy, rec.read = nil, false, false
	return nil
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

// overwrite queues the copy of some extents of one place into another, on s.
func (r *Ring) overwrite(dst, src *place, extents []extent, s device.Stream) error {
	if err := r.exclude(dst, s); err != nil {
		return err
	}
	if err := copyExtents(s, dst, src, extents); err != nil {
		return err
	}
	return dst.markChanged(r.pool.dev, s)
}
