package arena

import (
	"cmp"
	"fmt"
)

// admit refuses a request that no state of the arena could serve.
func (h *heap) admit(n int) error {
	switch largest := min(h.cfg.LargestPage, roundDown(h.cfg.Budget, alignment)); {
	case h.closed:
		return ErrClosed
	case n < 0:
		return fmt.Errorf("arena: %w: a block of %d bytes", ErrInvalid, n)
	case n > largest:
		return fmt.Errorf("arena: %d bytes are %w: the largest page is %d bytes and the budget %d",
			n, ErrTooBig, h.cfg.LargestPage, h.cfg.Budget)
	}
	return nil
}

// reserve is the slow path of every allocation. It returns a taken span of
// lane l for n bytes, or nil for none. It may let go of the lock meanwhile.
func (h *heap) reserve(p *pool, l *lane, n int, updates Updates) (*span, error) {
	if err := h.admit(n); err != nil || n == 0 {
		return nil, err
	}
	size := roundUp(n, alignment)
	updates = max(updates, h.updates())
	if updates == Forbidden {
		s, err := h.fromRoom(p, l, size)
		if s == nil && err == nil {
			err = fmt.Errorf("arena: %w: no room for %d bytes in the pages held", ErrForbidden, n)
		}
		return s, err
	}
	if updates == Allow && h.due {
		if err := h.releaseSpent(); err != nil {
			return nil, err
		}
		h.due = false
	}
	s, err := h.place(p, l, size)
	if full(err) {
		s, err = h.reclaim(p, l, size)
	}
	if full(err) {
		return nil, h.outOfMemory(n)
	}
	if err != nil {
		return nil, err
	}
	if p.grows(size) {
		h.grow(size, s.page)
	}
	s.page.blocks++ // the caller is about to put a block there
	h.relieve()
	s.page.blocks--
	return s, nil
}

// place finds size bytes in the ordinary way: in the room held, in a page that
// can be backed further, or in a new page.
func (h *heap) place(p *pool, l *lane, size int) (*span, error) {
	if !p.grows(size) {
		if s, err := h.fromPages(p, l, size); s != nil || err != nil {
			return s, err
		}
	}
	return h.fromNewPage(p, l, size, h.pageSizeFor(p, size), h.cfg.WholePages || p.id == dedicatedPool)
}

// fromPages takes size bytes from the open pages, backing them as needed. It
// returns nil if they have no gap that long.
func (h *heap) fromPages(p *pool, l *lane, size int) (*span, error) {
	if s, err := h.fromRoom(p, l, size); s != nil || err != nil {
		return s, err
	}
	if first, start := h.cheapestWindow(p, l, size); first != nil {
		return h.takeWindow(first, l, start, size)
	}
	return nil, nil
}

// fromRoom takes size bytes from backed free spans, or returns nil. It prefers
// l's own, since another lane's cost a wait.
func (h *heap) fromRoom(p *pool, l *lane, size int) (*span, error) {
	s := h.bestFit(p, l, size)
	if s == nil {
		if err := h.joinLanes(p, l); err != nil {
			return nil, err
		}
		if s = h.bestFit(p, l, size); s == nil {
			return nil, nil
		}
	}
	return h.takeFor(l, s, size)
}

// takeFor takes the first size bytes of a free span of any lane for l.
func (h *heap) takeFor(l *lane, s *span, size int) (*span, error) {
	s = h.take(s, s.off, s.off+size)
	if err := h.adopt(s, l); err != nil {
		h.give(s, free)
		return nil, err
	}
	return s, nil
}

func (h *heap) bestFit(p *pool, l *lane, size int) (best *span) {
	for s := range l.free[p.id].from(size) {
		return s
	}
	for _, other := range h.laneOrder {
		for s := range other.free[p.id].from(size) {
			if s.lends(l) {
				if best == nil || s.len < best.len {
					best = s
				}
				break
			}
		}
	}
	return best
}

// fromNewPage adds a page and takes its first size bytes.
func (h *heap) fromNewPage(p *pool, l *lane, size, pageSize int, whole bool) (*span, error) {
	pg, err := h.addPage(p, l, pageSize, whole)
	if err != nil {
		return nil, err
	}
	var s *span
	if whole {
		s = h.take(pg.first, 0, size)
	} else if s, err = h.takeWindow(pg.first, l, 0, size); err != nil {
		if pg.blocks > 0 { // making way has moved them here
			return nil, err
		}
		return nil, cmp.Or(h.releasePage(pg), err)
	}
	h.stuck = false
	return s, nil
}
