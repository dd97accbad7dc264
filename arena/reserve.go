package arena

import "fmt"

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

// A request is an allocation that the fast path could not serve.
type request struct {
	pool     *pool
	line     *timeline
	size     int  // a multiple of the alignment
	limit    int  // on reserved bytes: the budget, or less if the device is known to be short
	thorough bool // cheap moves were not enough, so any amount of copying is worthwhile
}

// reserve is the slow path of every allocation. It returns a taken span of
// timeline l for n bytes, or nil for none. It may let go of the lock meanwhile.
func (h *heap) reserve(p *pool, l *timeline, n int, updates Updates) (*span, error) {
	if err := h.admit(n); err != nil || n == 0 {
		return nil, err
	}
	q := request{pool: p, line: l, size: roundUp(n, alignment), limit: h.cfg.Budget}
	updates = max(updates, h.updates())
	if updates == Forbidden {
		s, err := h.fromRoom(p, l, q.size)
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
	s, err := h.place(&q)
	if full(err) {
		s, err = h.reclaim(&q)
	}
	if full(err) {
		return nil, h.outOfMemory(n)
	}
	if err != nil {
		return nil, err
	}
	if p.grows(q.size) {
		h.grow(q.size, s.page)
	}
	s.page.blocks++ // the caller is about to put a block there
	h.relieve()
	s.page.blocks--
	return s, nil
}

// place serves a request in the ordinary way.
func (h *heap) place(q *request) (*span, error) {
	switch {
	case h.cfg.WholePages:
		return h.fromWholePages(q.pool, q.line, q.size)
	case q.pool.id == dedicatedPool:
		return h.fromOwnPage(q)
	}
	return h.fromRanges(q)
}

// fromWholePages takes size bytes from the room held, or else from a new page.
func (h *heap) fromWholePages(p *pool, l *timeline, size int) (*span, error) {
	if !p.grows(size) {
		if s, err := h.fromRoom(p, l, size); s != nil || err != nil {
			return s, err
		}
	}
	return h.fromNewPage(p, l, size, h.pageSizeFor(p, size))
}

// fromRoom takes size bytes from backed free spans, or returns nil. It prefers
// those of l, since any other costs a wait.
func (h *heap) fromRoom(p *pool, l *timeline, size int) (*span, error) {
	s := h.bestFit(p, l, size)
	if s == nil {
		if err := h.joinSeams(p, l); err != nil {
			return nil, err
		}
		s = h.bestFit(p, l, size)
	}
	if s == nil {
		return nil, nil
	}
	return h.takeFor(l, s, size)
}

// takeFor takes the first size bytes of a free span of any timeline for l.
func (h *heap) takeFor(l *timeline, s *span, size int) (*span, error) {
	s = h.take(s, s.off, s.off+size)
	if err := h.adopt(s, l); err != nil {
		h.give(s, free)
		return nil, err
	}
	return s, nil
}

func (h *heap) bestFit(p *pool, l *timeline, size int) (best *span) {
	for s := range l.free[p.id].from(size) {
		return s
	}
	for _, other := range h.lines {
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

// fromNewPage adds a whole page and takes its first size bytes.
func (h *heap) fromNewPage(p *pool, l *timeline, size, pageSize int) (*span, error) {
	pg, err := h.addWholePage(p, l, pageSize)
	if err != nil {
		return nil, err
	}
	return h.take(pg.first, 0, size), nil
}
