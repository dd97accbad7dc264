package arena

import (
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// candidates bounds how many gaps are compared, of those that are long enough.
const candidates = 64

// cheapestWindow looks in p's open pages for size bytes of free spans and
// holes that need the least new backing. It returns where they start and the
// span that holds that offset, or nil.
func (h *heap) cheapestWindow(p *pool, l *lane, size int) (first *span, start int) {
	usable := func(s *span) bool { return s.is(hole) || s.is(free) && s.lends(l) }
	bestCost, bestGap, left := everything, 0, candidates
	var gap []*span
	for s := range p.holes.from(0) {
		for s.prev.is(free) && usable(s.prev) {
			s = s.prev
		}
		if s.prev.is(hole) {
			continue // the gap is looked at from its first hole
		}
		for gap = gap[:0]; usable(s); s = s.next {
			gap = append(gap, s)
		}
		lo, hi := gap[0].off, gap[len(gap)-1].end()
		if hi-lo < size {
			continue
		}
		if left--; left < 0 {
			break
		}
		for _, edge := range gap {
			for _, at := range [...]int{edge.off, edge.end() - size} {
				if at < lo || at+size > hi {
					continue
				}
				from := slices.IndexFunc(gap, func(s *span) bool { return s.end() > at })
				cost := unbacked(gap[from], at, size)
				if cost < bestCost || cost == bestCost && hi-lo < bestGap {
					bestCost, bestGap, first, start = cost, hi-lo, gap[from], at
				}
			}
		}
	}
	return first, start
}

// clip returns the part of s that a window needs: the bytes themselves, or for
// a hole the granules around them.
func (s *span) clip(start, size int) (lo, hi int) {
	lo, hi = start, start+size
	if s.state == hole {
		lo, hi = roundDown(lo, device.Granule), roundUp(hi, device.Granule)
	}
	return max(lo, s.off), min(hi, s.end())
}

// unbacked returns how many bytes must be backed for a window that starts in s.
func unbacked(s *span, start, size int) (n int) {
	for ; s != nil && s.off < start+size; s = s.next {
		if s.state == hole {
			lo, hi := s.clip(start, size)
			n += hi - lo
		}
	}
	return n
}

// takeWindow backs the holes in a window that starts in first, and takes it for l.
func (h *heap) takeWindow(first *span, l *lane, start, size int) (*span, error) {
	// The pieces are taken first, so that making way cannot unback them.
	var pieces []*span
	var states []state
	need := unbacked(first, start, size)
	for s := first; s != nil && s.off < start+size; s = s.next {
		states = append(states, s.state)
		lo, hi := s.clip(start, size)
		s = h.take(s, lo, hi)
		pieces = append(pieces, s)
	}
	err := h.makeWay(l, need, size)
	for i, s := range pieces {
		if err != nil {
			break
		}
		if states[i] == free {
			err = h.adopt(s, l)
		} else if err = h.back(s, l); err == nil {
			states[i] = free
		}
	}
	if err != nil {
		for i, s := range pieces {
			h.give(s, states[i])
		}
		return nil, err
	}
	s := pieces[0]
	for range pieces[1:] {
		h.absorb(s)
	}
	if s.off < start {
		margin := s
		s = h.split(margin, start-s.off)
		h.give(margin, free)
	}
	if s.len > size {
		h.give(h.split(s, size), free)
	}
	return s, nil
}

// back puts memory behind a hole that has been taken.
func (h *heap) back(s *span, l *lane) error {
	h.work.DriverCalls++
	if err := h.dev.Back(s.buffer()); err != nil {
		return fmt.Errorf("arena: backing %d bytes: %w", s.len, err)
	}
	h.work.BytesBacked += s.len
	h.account(s.page, s.len)
	s.lane, s.tick = l, 0
	return nil
}

// makeWay prepares to back need bytes for a block of size bytes. It gives up as
// many idle granules as keep the arena within its allowance. If that leaves it
// over by half its slack again, the waste is in granules that are partly used,
// and it compacts them.
func (h *heap) makeWay(l *lane, need, size int) error {
	allowance, slack := h.allowance(size)
	excess := func() int { return h.total.Reserved + need - allowance }
	if excess() > 0 && h.updates() == Allow {
		if err := h.unbackIdle(excess()); err != nil {
			return err
		}
		for l != h.mover && excess() > slack/2 && h.total.Reserved+need > h.untidy && h.total.Live+size < allowance {
			// Looking at every block takes time, so a round has to gain enough
			// to last, and one that gains little puts off the next.
			before := h.total.Reserved
			if err := h.compact(excess()+slack, sparsest, before+slack/2); err != nil {
				return err
			}
			if err := h.unbackIdle(excess()); err != nil {
				return err
			}
			if before-h.total.Reserved < slack/8 {
				h.untidy = h.total.Reserved + need + slack/2
			}
		}
	}
	if h.total.Reserved+need > h.cfg.Budget {
		return ErrOutOfMemory
	}
	return nil
}

// idle returns the whole granules in a free span that can be given back.
func (s *span) idle() (lo, hi int) {
	if s.page.whole || s.page.guards > 0 {
		return 0, 0
	}
	lo = roundUp(s.off, device.Granule)
	return lo, max(lo, roundDown(s.end(), device.Granule))
}

// unbackIdle gives back idle granules until it has given want bytes or has no
// more. It starts with pages that serve nothing new, and with short spans,
// which are the least likely to serve a request.
func (h *heap) unbackIdle(want int) error {
	indexes := []*index{&h.shut}
	for _, l := range h.laneOrder {
		indexes = append(indexes, &l.free[adaptivePool], &l.free[smallPool], &l.free[persistentPool])
	}
	var victims []*span
	found := 0
	for _, x := range indexes {
		for s := range x.from(device.Granule) {
			if found >= want {
				break
			}
			if lo, hi := s.idle(); lo < hi {
				victims = append(victims, s)
				found += hi - lo
			}
		}
	}
	for _, s := range victims {
		lo, hi := s.idle()
		if hi-lo > want {
			if part := roundUp(want, device.Granule); s.prev.is(hole) {
				hi = lo + part
			} else {
				lo = hi - part
			}
		}
		if err := h.settle(s.lane, s.tick); err != nil {
			return err
		}
		h.work.DriverCalls++
		if err := h.dev.Unback(s.page.mem.Slice(lo, hi-lo)); err != nil {
			return fmt.Errorf("arena: unbacking %d bytes: %w", hi-lo, err)
		}
		h.account(s.page, lo-hi)
		h.give(h.take(s, lo, hi), hole)
		want -= hi - lo
	}
	return nil
}
