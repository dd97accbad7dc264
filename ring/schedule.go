package ring

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rankwire/rankwire/device"
)

// The limits of a schedule.
const (
	MaxBlocks = 1 << 24
	MaxWindow = 1024
)

const none = -1 // in place of a block

// A Schedule is a sequence of blocks that is visited pass after pass. The rings
// that are attached to it move together: fetching a block from one starts the
// copies of that block and the next for all, on one transfer stream.
type Schedule struct {
	pool                  *Pool
	blocks, window, slots int
	transfer              transfer

	mu         sync.Mutex // held for the length of every call on the schedule or its rings
	closed     bool
	rings      []*Ring
	running    int    // written with the pool's lock too
	storing    [2]int // the blocks that a store uses; belongs to the pool's lock
	order      order
	steps      int // to another block, since resident blocks were last reviewed
	budgetSeen int // the pool's recovery.changes at that review
	round      int // of prefetching
	recording  *Graph
}

// NewSchedule returns a schedule of the given number of blocks, which copies
// window blocks ahead of the running one. A window of 0 means 1.
func (p *Pool) NewSchedule(blocks, window int) (*Schedule, error) {
	if blocks < 1 || blocks > MaxBlocks || window < 0 || window > MaxWindow {
		return nil, fmt.Errorf("ring: %w: %d blocks and a window of %d; want 1 to %d and 0 to %d", ErrInvalid, blocks, window, MaxBlocks, MaxWindow)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	stream, err := p.dev.NewStream()
	if err != nil {
		return nil, fmt.Errorf("ring: %w", err)
	}
	window = cmp.Or(window, 1)
	s := &Schedule{pool: p, blocks: blocks, window: window, slots: slotCount(blocks, window), running: none, storing: [...]int{none, none}}
	s.order.blocks = blocks
	s.transfer.pool, s.transfer.stream = p, stream
	p.schedules = append(p.schedules, s)
	return s, nil
}

// slotCount prefers a count that divides the blocks, since the last blocks of a
// pass then never share a slot with the first of the next.
func slotCount(blocks, window int) int {
	for n := window + 1; n <= 2*window+2; n++ {
		if blocks%n == 0 {
			return n
		}
	}
	return window + 1
}

// Slots returns the number of slots S of each ring. Block i uses slot i mod S.
func (s *Schedule) Slots() int { return s.slots }

// Close releases the schedule's rings, as [Ring.Release] does, and its streams.
func (s *Schedule) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	var errs []error
	for _, r := range s.rings {
		errs = append(errs, r.release())
	}
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.schedules = slices.DeleteFunc(p.schedules, func(other *Schedule) bool { return other == s })
	p.rings = slices.DeleteFunc(p.rings, func(r *Ring) bool { return r.schedule == s })
	if s.transfer.back != nil {
		errs = append(errs, s.transfer.back.Close())
	}
	return errors.Join(append(errs, s.transfer.stream.Close())...)
}

// admit checks what every call for a block on a stream needs.
func (s *Schedule) admit(stream device.Stream, block int) error {
	if stream == nil && !s.closed {
		return fmt.Errorf("%w: nil stream", ErrInvalid)
	}
	return s.admitBlock(block)
}

func (s *Schedule) admitBlock(block int) error {
	switch {
	case s.closed:
		return ErrClosed
	case block < 0 || block >= s.blocks:
		return fmt.Errorf("%w: there are %d blocks", ErrInvalid, s.blocks)
	}
	return nil
}

// drain blocks until no copier is at work for the schedule.
func (s *Schedule) drain() {
	s.transfer.drain()
	for _, r := range s.rings {
		r.writer.drain()
	}
}

// advance makes block the running one. The work on the last one is all queued.
func (s *Schedule) advance(block int) error {
	if block == s.running {
		return nil
	}
	for _, r := range s.rings {
		if s.running != none && r.slots != nil {
			if err := r.slotOf(s.running).leave(s.pool); err != nil {
				return err
			}
		}
		r.fetched, r.reader = nil, nil
	}
	s.order.step(s.running, block)
	s.pool.mu.Lock()
	s.running = block
	s.pool.trim()
	s.pool.mu.Unlock()
	return s.regrow()
}
