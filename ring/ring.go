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
	attached   bool
	layout     layout
	stored     []bool
	count      int // of stored blocks
	records    []record
	scratch    []byte
	spill      *spill // nil without records in a file
	writer     writer
	groups     []int         // of blocks that may be resident
	staging    *staging      // nil without any
	slots      []*slot       // nil while the ring has no memory
	guests     map[int]*slot // by block
	readers    map[device.Stream]bool
	fetched    *place        // from which the running block was last fetched, or nil
	reader     device.Stream // that fetched it, and so follows every upload of its record
	generation int           // changes with the slots' addresses
	captured   bool          // by a graph
	ahead      int           // blocks that this round of prefetching has covered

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
	r := &Ring{schedule: s, pool: s.pool, options: options, stored: make([]bool, s.blocks)}
	if err := r.attach(); err != nil {
		return nil, fmt.Errorf("ring: %w", err)
	}
	return r, nil
}

func (r *Ring) attach() error {
	s, p := r.schedule, r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	name := cmp.Or(r.options.Name, fmt.Sprint("ring", p.attached))
	if slices.ContainsFunc(p.rings, func(other *Ring) bool { return other.options.Name == name }) {
		return fmt.Errorf("%w: the pool already has a ring named %q", ErrInvalid, name)
	}
	p.attached++
	if r.options.Name == "" {
		r.options.Name = name
	}
	r.attached = true
	s.rings = append(s.rings, r)
	p.rings = slices.Insert(p.rings, 0, r) // of equals, the latest yields first
	slices.SortStableFunc(p.rings, func(a, b *Ring) int { return cmp.Compare(a.options.Priority, b.options.Priority) })
	return nil
}

func (r *Ring) detach() {
	s, p := r.schedule, r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	is := func(other *Ring) bool { return other == r }
	s.rings, p.rings = slices.DeleteFunc(s.rings, is), slices.DeleteFunc(p.rings, is)
	r.attached = false
}

// plan fits the ring's memory to a new layout, and decides where each block
// will live. No block is stored.
func (r *Ring) plan(columns []column) error {
	if !r.attached {
		if err := r.attach(); err != nil {
			return err
		}
	}
	if r.slots != nil && r.layout.holds(columns) {
		r.layout.setColumns(columns)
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
	streamed, resident, err := r.planResidents()
	if err == nil {
		err = r.planRecords(streamed, resident)
	}
	if err != nil {
		return errors.Join(err, r.release())
	}
	return nil
}

func (r *Ring) allocate() error {
	s := r.schedule
	r.staging = r.pool.useStaging()
	r.slots, r.records, r.readers = []*slot{}, make([]record, s.blocks), map[device.Stream]bool{}
	r.guests = map[int]*slot{}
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
	s.drain()
	if err := errors.Join(r.pool.finish(s.transfer.stream), r.forgetWrites()); err != nil {
		return fmt.Errorf("ring %q: reset: %w", r.options.Name, err)
	}
	for _, sl := range r.slots {
		r.put(sl, none)
		sl.job, sl.busy = nil, false
	}
	r.forget()
	return nil
}

func (r *Ring) forget() {
	clear(r.stored)
	r.count, r.fetched, r.reader = 0, nil, nil
}

// Release waits for the device, forgets the stored blocks and frees all of the
// ring's memory, even if the device has failed. It detaches the ring, whose name is
// free again and leaves the pool's report. A later store attaches it anew.
func (r *Ring) Release() error {
	r.schedule.mu.Lock()
	defer r.schedule.mu.Unlock()
	defer r.detach()
	return r.release()
}

func (r *Ring) release() error {
	if r.slots == nil {
		return nil
	}
	p := r.pool
	r.schedule.drain()
	errs := []error{p.dev.Sync()}
	r.schedule.transfer.tracers.Wait()
	for _, sl := range r.slots {
		errs = append(errs, sl.close())
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pl := range r.residents {
		errs = append(errs, pl.free())
	}
	r.chargeResidents(-r.residentBytes)
	for _, rec := range r.records {
		if rec.pinned {
			errs = append(errs, p.unpin(rec.bytes))
		}
	}
	errs = append(errs, p.dropStaging(), r.writer.close(), r.spill.close())
	p.pageable -= r.shape.pageable * r.shape.recordBytes
	r.spill, r.guests, r.groups = nil, nil, nil
	r.forget()
	r.slots, r.records, r.scratch, r.staging, r.readers, r.residents = nil, nil, nil, nil, nil, nil
	r.shape, r.captured = shape{}, false
	r.generation++
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("ring %q: release: %w", r.options.Name, err)
	}
	return nil
}
