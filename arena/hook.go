package arena

import "slices"

// hookRounds bounds how often one request calls a hook that keeps making progress.
const hookRounds = 1024

type hook struct {
	available func() int // nil if the hook does not say
	free      func(need int) int
}

// OnPressure adds a hook that the arena calls when a request does not fit even
// after compaction. The hook should free blocks worth about need bytes, and
// return how many it really freed; it is called again while that helps. It runs
// on the goroutine that is allocating, without the arena's lock, and must not
// allocate from the arena. Hooks are called in the order in which they were added.
func (a *Arena) OnPressure(free func(need int) (freed int)) (remove func()) {
	return a.OnPressureUpTo(nil, free)
}

// OnPressureUpTo is [Arena.OnPressure] for a hook that knows how much it could
// free. The arena first calls available, under the same rules as free. If all
// hooks together could not make the request fit, it refuses without calling any,
// so that a probe for the largest batch does not empty a cache.
func (a *Arena) OnPressureUpTo(available func() int, free func(need int) (freed int)) (remove func()) {
	k := &hook{available, free}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hooks = append(a.hooks, k)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.hooks = slices.DeleteFunc(a.hooks, func(other *hook) bool { return other == k })
	}
}

// afterHooks calls the hooks until the request can be served.
func (h *heap) afterHooks(q *request) (*span, error) {
	hooks := slices.Clone(h.hooks)
	if len(hooks) == 0 {
		return nil, ErrOutOfMemory
	}
	available := 0
	if err := h.unlocked(q.line, func() { available = availableFrom(hooks) }); err != nil {
		return nil, err
	}
	if h.deficit(q.size) > available {
		return nil, ErrOutOfMemory
	}
	for _, k := range hooks {
		for range hookRounds {
			need, freed := h.shortfall(q.size), 0
			clock, room := h.clock, h.room()
			if err := h.unlocked(q.line, func() { freed = k.free(need) }); err != nil {
				return nil, err
			}
			if h.clock == clock && h.room() <= room { // every Free advances the clock
				break
			}
			if s, err := h.rearrange(q); !full(err) {
				return s, err
			}
			if freed <= 0 {
				break
			}
		}
	}
	return nil, ErrOutOfMemory
}

// availableFrom returns the most that the hooks could free.
func availableFrom(hooks []*hook) (sum int) {
	for _, k := range hooks {
		if k.available == nil {
			return everything
		}
		sum += min(max(k.available(), 0), everything-sum)
	}
	return sum
}

// deficit returns by how much size more live bytes would exceed what the arena
// can have, if none were lost to fragmentation.
func (h *heap) deficit(size int) int {
	return h.padded + size - min(h.total.Reserved+h.room(), h.cfg.Budget)
}

// shortfall returns how many bytes to ask of a hook. Without a deficit the idle
// bytes are between blocks that cannot move, and do not count.
func (h *heap) shortfall(size int) int {
	if deficit := h.deficit(size); deficit > 0 {
		return deficit
	}
	return max(size-h.room(), alignment)
}

// unlocked calls f without the lock, and fails if the arena may no longer release
// memory afterwards. Meanwhile l is not forgotten.
func (h *heap) unlocked(l *timeline, f func()) (err error) {
	l.waiters++
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		l.waiters--
		err = h.mayRelease("reclaiming memory")
	}()
	f()
	return nil
}
