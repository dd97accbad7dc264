package ring

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// Options describes a ring.
type Options struct {
	// Name identifies the ring in errors, reports and traces. It must be unique
	// in the pool; "" means "ring0", "ring1" and so on.
	Name string
	// Priority decides who gets the budget for resident blocks: higher first.
	// Give weights a higher one than state.
	Priority int
	// MayReside limits which blocks may stay on the device; nil means all. It
	// is asked on the first store after a reset, and must not call the ring.
	MayReside func(block int) bool
}

// A Ring is one kind of state for each block of a schedule.
type Ring struct {
	schedule *Schedule
	pool     *Pool
	options  Options
	counters counters

	// These belong to the schedule's lock.
	layout     layout
	stored     []bool
	count      int // of stored blocks
	records    []record
	scratch    []byte
	staging    *staging // nil without any
	slots      []*slot  // nil while the ring has no memory
	readers    map[device.Stream]bool
	generation int  // changes with the slots' addresses
	captured   bool // by a graph
	ahead      int  // blocks that this round of prefetching has covered

	// These belong to the pool's lock.
	residents     map[int]*place
	residentBytes int
	shape         shape
}

// Attach adds a ring to the schedule. It takes no memory until its first store.
func (s *Schedule) Attach(options Options) (*Ring, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	options.Name = cmp.Or(options.Name, fmt.Sprint("ring", p.attached))
	if slices.ContainsFunc(p.rings, func(r *Ring) bool { return r.options.Name == options.Name }) {
		return nil, fmt.Errorf("ring: %w: the pool already has a ring named %q", ErrInvalid, options.Name)
	}
	p.attached++
	r := &Ring{schedule: s, pool: p, options: options, stored: make([]bool, s.blocks)}
	s.rings = append(s.rings, r)
	p.rings = slices.Insert(p.rings, 0, r) // of equals, the latest yields first
	slices.SortStableFunc(p.rings, func(a, b *Ring) int { return cmp.Compare(a.options.Priority, b.options.Priority) })
	return r, nil
}

// plan fits the ring's memory to a new layout, and decides where each block
// will live. No block is stored.
func (r *Ring) plan(columns []column) error {
	if r.slots != nil && r.layout.holds(columns) {
		r.layout.columns = columns
	} else {
		if err := r.release(); err != nil {
			return err
		}
		r.layout = newLayout(columns)
		if err := r.allocate(); err != nil {
			return errors.Join(err, r.release())
		}
	}
	for _, sl := range r.slots {
		sl.view(&r.layout)
	}
	streamed, err := r.planResidents()
	if err != nil {
		return err
	}
	r.planRecords(streamed)
	return nil
}

func (r *Ring) allocate() error {
	s := r.schedule
	r.staging = r.pool.useStaging()
	r.slots, r.records, r.readers = []*slot{}, make([]record, s.blocks), map[device.Stream]bool{}
	for range min(s.slots, s.blocks) {
		sl, err := r.newSlot()
		if err != nil {
			return err
		}
		r.slots = append(r.slots, sl)
	}
	return nil
}

// Reset forgets the stored blocks, ends the use of fetched tensors and keeps all
// memory. If the next store has tensors that are no larger, it reuses that memory
// at the same addresses; otherwise it allocates anew. Reset waits for copies that
// are under way. After an error nothing has changed.
func (r *Ring) Reset() error {
	s := r.schedule
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	s.transfer.drain()
	if err := r.pool.finish(s.transfer.stream); err != nil {
		return fmt.Errorf("ring %q: reset: %w", r.options.Name, err)
	}
	for _, sl := range r.slots {
		sl.block, sl.job = none, nil
	}
	r.forget()
	return nil
}

func (r *Ring) forget() {
	clear(r.stored)
	r.count = 0
}

// Release waits for the device, forgets the stored blocks and frees all of the
// ring's memory, even if the device has failed. The ring may be stored to again.
func (r *Ring) Release() error {
	r.schedule.mu.Lock()
	defer r.schedule.mu.Unlock()
	return r.release()
}

func (r *Ring) release() error {
	if r.slots == nil {
		return nil
	}
	p := r.pool
	r.schedule.transfer.drain()
	errs := []error{p.dev.Sync()}
	r.schedule.transfer.tracers.Wait()
	for _, sl := range r.slots {
		errs = append(errs, sl.close())
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pl := range r.residents {
		errs = append(errs, pl.memory.Free())
	}
	r.chargeResidents(-r.residentBytes)
	for _, rec := range r.records {
		if rec.pinned {
			errs = append(errs, p.unpin(rec.bytes))
		}
	}
	errs = append(errs, p.dropStaging())
	r.forget()
	r.slots, r.records, r.scratch, r.staging, r.readers, r.residents = nil, nil, nil, nil, nil, nil
	r.shape, r.captured = shape{}, false
	r.generation++
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("ring %q: release: %w", r.options.Name, err)
	}
	return nil
}
