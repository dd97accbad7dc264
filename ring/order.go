package ring

import (
	"fmt"
	"slices"
)

// SetOrder announces the order in which blocks will be fetched, pass after pass,
// so that the right ones are copied ahead. A block may occur more than once, as in
// a forward and a backward sweep, or not at all. The next fetch is expected at the
// start of the order; other fetches are still right, only slower.
//
// Without an order, or after SetOrder(nil), the schedule expects to go on in the
// direction of its last step, up or down.
func (s *Schedule) SetOrder(blocks []int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	for i, block := range blocks {
		if err := s.admitBlock(block); err != nil {
			return fmt.Errorf("ring: block %d at position %d of the order: %w", block, i, err)
		}
	}
	// Fetching the running block again is no step, also from one pass to the next.
	list := slices.Compact(slices.Clone(blocks))
	if n := len(list); n > 1 && list[0] == list[n-1] {
		list = list[:n-1]
	}
	s.order = order{blocks: s.blocks, list: list, at: len(list) - 1}
	if len(list) > 0 && list[0] == s.running {
		s.order.at = 0
	}
	return nil
}

// An order predicts the blocks that follow the running one.
type order struct {
	blocks int
	down   bool  // without a list
	list   []int // as announced
	at     int   // in the list: the running block, or the last that was in order
}

// len returns the number of steps in a pass.
func (o *order) len() int {
	if len(o.list) > 0 {
		return len(o.list)
	}
	return o.blocks
}

// step notes a move from one block, or none, to another.
func (o *order) step(from, to int) {
	switch {
	case len(o.list) > 0:
		if i := slices.Index(o.list[o.at+1:], to); i >= 0 {
			o.at += 1 + i
		} else if i := slices.Index(o.list, to); i >= 0 {
			o.at = i
		}
	case from == none:
		o.down = to == o.blocks-1
	case to == (from+1)%o.blocks:
		o.down = false
	case from == (to+1)%o.blocks:
		o.down = true
	}
}

// after returns the block that is expected n steps after the running one, for an n
// from 1 to the length of a pass.
func (o *order) after(running, n int) int {
	switch {
	case len(o.list) > 0:
		return o.list[(o.at+n)%len(o.list)]
	case o.down:
		return (running - n + o.blocks) % o.blocks
	}
	return (running + n) % o.blocks
}
