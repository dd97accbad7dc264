package arena

import (
	"fmt"
	"slices"
)

// Cleanup returns every empty page and idle chunk to the driver, except what is
// guarded. It waits for the work that last used them, and moves nothing.
// Unless updates are allowed, its error is [ErrForbidden].
func (a *Arena) Cleanup() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.mayRelease("cleanup"); err != nil {
		return err
	}
	return a.releaseIdle(a.mover)
}

func (h *heap) mayRelease(op string) error {
	if h.closed {
		return ErrClosed
	}
	if h.updates() != Allow {
		return fmt.Errorf("arena: %s: %w", op, ErrForbidden)
	}
	return nil
}

// releaseIdle gives back all that no block or guard needs. Free spans of
// several timelines that may cover a chunk between them go to l.
func (h *heap) releaseIdle(l *timeline) error {
	for _, pg := range slices.Collect(h.pages()) {
		if pg.blocks == 0 && pg.guards == 0 {
			if err := h.releasePage(pg); err != nil {
				return err
			}
		}
	}
	if err := h.joinAllSeams(l); err != nil {
		return err
	}
	return h.unback(h.idleChunks(everything, nil))
}

// reclaim serves a request after the ordinary way has run out of memory. Hooks
// come last, since what they free has to be made again.
func (h *heap) reclaim(q *request) (*span, error) {
	s, err := h.rearrange(q)
	if !full(err) || h.updates() != Allow {
		return s, err
	}
	return h.afterHooks(q)
}

// rearrange serves a request from what the arena and the device have now, moving
// whatever it takes.
func (h *heap) rearrange(q *request) (*span, error) {
	if h.updates() == Allow {
		if err := h.releaseSpent(); err != nil {
			return nil, err
		}
	}
	q.limit, q.thorough = min(h.total.Reserved+h.room(), h.cfg.Budget), true
	if h.cfg.WholePages {
		return h.rearrangeWhole(q)
	}
	s, err := h.place(q)
	if !full(err) || q.pool.id == dedicatedPool {
		return s, err
	}
	// The last chunk of another pool is seldom full.
	for _, id := range [...]int{adaptivePool, smallPool, persistentPool} {
		if s, err := h.fromRoom(&h.pools[id], q.line, q.size); s != nil || err != nil {
			return s, err
		}
	}
	// The limit need not be a whole number of granules.
	return h.fromOwnPage(q)
}

func (h *heap) outOfMemory(n int) error {
	e := &OutOfMemoryError{Request: n, Live: h.total.Live, Reserved: h.total.Reserved, Free: h.room(), Budget: h.cfg.Budget}
	for _, l := range h.lines {
		for i := range l.free {
			for s := range l.free[i].from(e.LargestFree) {
				e.LargestFree = max(e.LargestFree, s.len)
			}
		}
	}
	return e
}
