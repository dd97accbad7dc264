package arena

import (
	"cmp"
	"slices"
)

// An effort says how far the compaction of whole pages goes.
type effort int

const (
	// sparsest empties sparse pages into the open ones.
	sparsest effort = iota
	// repack empties well-filled pages too, also into gaps on outdated pages and
	// into new pages that are cut to fit.
	repack
	// smallest is repack of the pages with the fewest bytes, for when there is
	// no room to move any of the sparse ones.
	smallest
	// utmost is repack of as many pages as can go at once.
	utmost
)

// rearrangeWhole is rearrange for [Config.WholePages]. Compaction gets more
// thorough each time that a page of just the size asked does not fit either.
func (h *heap) rearrangeWhole(q *request) (*span, error) {
	if h.updates() != Allow {
		return h.fromExactPage(q)
	}
	if s, err := h.retryWhole(q, sparsest); !full(err) {
		return s, err
	}
	for effort := range utmost + 1 {
		for h.deficit(q.size) <= 0 {
			before := h.total.Reserved
			if err := h.repackPages(q.line, h.shortfall(q.size), effort); err != nil {
				return nil, err
			}
			if s, err := h.retryWhole(q, effort); !full(err) {
				return s, err
			}
			if h.total.Reserved >= before {
				break
			}
		}
		if s, err := h.fromExactPage(q); !full(err) {
			return s, err
		}
	}
	return nil, ErrOutOfMemory
}

// retryWhole releases the empty pages and places the request again.
func (h *heap) retryWhole(q *request, effort effort) (*span, error) {
	if err := h.releaseIdle(q.line); err != nil {
		return nil, err
	}
	s, err := h.place(q)
	if full(err) && effort >= repack {
		return h.fromExactPage(q)
	}
	return s, err
}

// fromExactPage serves a request from the room held, or from a page of just its size.
func (h *heap) fromExactPage(q *request) (*span, error) {
	if s, err := h.fromRoom(q.pool, q.line, q.size); s != nil || err != nil {
		return s, err
	}
	return h.fromNewPage(q.pool, q.line, q.size, q.size)
}

// repackPages empties whole pages of any age that waste about need bytes between them.
func (h *heap) repackPages(l *timeline, need int, effort effort) error {
	for _, id := range [...]int{adaptivePool, smallPool} {
		p := &h.pools[id]
		cells := slices.DeleteFunc(p.cells(), func(c *cell) bool {
			return c.fixed || c.waste() == 0 || effort == sparsest && !c.sparse()
		})
		if effort == smallest {
			slices.SortStableFunc(cells, func(a, b *cell) int { return cmp.Compare(a.used, b.used) })
		}
		n := 0
		for ; (need > 0 || effort == utmost) && 2*n < len(cells); n++ { // the other half is where they go
			need -= cells[n].waste()
		}
		if n == 0 {
			continue
		}
		h.work.Plans++
		_, err := h.evacuate(cells[:n], l, func(c *cell, size int) (*span, error) {
			if s, err := h.fromRoom(p, l, size); s != nil || err != nil || effort == sparsest {
				return s, err
			}
			for s := range h.shut.from(size) {
				if s.page.pool == p && s.page.guards == 0 {
					return h.takeFor(l, s, size)
				}
			}
			return h.fromNewPage(p, l, size, c.used)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
