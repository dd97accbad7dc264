package arena

import (
	"fmt"
	"slices"
)

// hookRounds bounds how often one request calls a hook that keeps reporting progress.
const hookRounds = 64

type hook struct{ free func(need int) int }

// OnPressure adds a hook that the arena calls before it reports a lack of
// memory. The hook should free blocks worth about need bytes, and return how
// many it really freed; it is called again while that helps. It runs on the
// goroutine that is allocating, without the arena's lock, and must not allocate
// from the arena. Hooks are called in the order in which they were added.
func (a *Arena) OnPressure(free func(need int) (freed int)) (remove func()) {
	k := &hook{free}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hooks = append(a.hooks, k)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.hooks = slices.DeleteFunc(a.hooks, func(other *hook) bool { return other == k })
	}
}

// Cleanup returns every empty page and idle granule to the driver, except on
// guarded pages. It waits for the work that last used them, and moves nothing.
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
// several lanes that may cover a granule between them go to l.
func (h *heap) releaseIdle(l *lane) error {
	for _, pg := range slices.Collect(h.pages()) {
		if pg.blocks == 0 && pg.guards == 0 {
			if err := h.releasePage(pg); err != nil {
				return err
			}
		}
	}
	for i := range h.pools {
		if err := h.joinLanes(&h.pools[i], l); err != nil {
			return err
		}
	}
	return h.unbackIdle(everything)
}

// reclaim finds size bytes after the ordinary way has run out of memory, with
// remedies of rising cost.
func (h *heap) reclaim(p *pool, l *lane, size int) (s *span, err error) {
	err = ErrOutOfMemory
	retry := func() bool {
		if err = h.releaseIdle(l); err == nil {
			s, err = h.place(p, l, size)
		}
		return !full(err)
	}
	squeeze := func() bool {
		if s, err = h.fromPages(p, l, size); s == nil && (err == nil || full(err)) {
			s, err = h.fromNewPage(p, l, size, size, true)
		}
		return !full(err)
	}
	if h.updates() != Allow {
		squeeze()
		return s, err
	}
	if retry() {
		return s, err
	}
	for _, k := range slices.Clone(h.hooks) {
		for range hookRounds {
			freed := h.callHook(k, l, h.shortfall(size))
			if h.closed || h.updates() != Allow { // changed while the lock was free
				return nil, h.mayRelease("reclaiming memory")
			}
			if retry() {
				return s, err
			}
			if freed <= 0 {
				break
			}
		}
	}
	// Compaction gets more thorough each time that a page of just this size
	// does not fit either.
	for effort := range utmost + 1 {
		for h.total.Live+size <= h.total.Reserved+h.room() {
			before := h.total.Reserved
			if err = h.compact(h.shortfall(size), effort, everything); err != nil || retry() || effort >= repack && squeeze() {
				return s, err
			}
			if h.total.Reserved >= before {
				break
			}
		}
		if squeeze() {
			break
		}
	}
	return s, err
}

// shortfall returns how many more bytes would make room for size bytes.
func (h *heap) shortfall(size int) int { return max(size-h.room(), alignment) }

func (h *heap) callHook(k *hook, l *lane, need int) int {
	l.waiters++
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		l.waiters--
	}()
	return k.free(need)
}

func (h *heap) outOfMemory(n int) error {
	e := &OutOfMemoryError{Request: n, Live: h.total.Live, Reserved: h.total.Reserved, Free: h.room(), Budget: h.cfg.Budget}
	for _, l := range h.laneOrder {
		for i := range l.free {
			for s := range l.free[i].from(e.LargestFree) {
				e.LargestFree = max(e.LargestFree, s.len)
			}
		}
	}
	return e
}
