package arena

import "sync"

// A Guard fixes a whole page: nothing on it moves or is given back, and it
// serves nothing new. It outlives the block that it was taken from, so it
// protects the temporaries of a recorded graph, and memory that was exported.
type Guard struct {
	heap *heap
	page *page
}

// Guard fixes the page that b is on, until the guard is released. A carved
// block gets its memory first.
func (b Block) Guard() (*Guard, error) {
	if b.rec == nil {
		return &Guard{}, nil
	}
	h := b.rec.heap
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := b.check("guard"); err != nil {
		return nil, err
	}
	if err := b.back(h.mover); err != nil {
		return nil, err
	}
	g := &Guard{heap: h}
	if b.rec.span != nil {
		g.page = b.rec.span.page
		g.page.guards++
		h.refile(g.page)
	}
	return g, nil
}

// Release ends the guard; further calls do nothing. Replays that are queued on
// the stream of the page's blocks may still be running. Any other use of the
// freed parts of the page, such as a peer's, must be over.
func (g *Guard) Release() {
	h := g.heap
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	pg := g.page
	if g.page = nil; pg == nil || h.closed {
		return
	}
	if pg.guards--; pg.guards == 0 {
		now := h.tick()
		for s := pg.first; s != nil; s = s.next {
			if s.state == free {
				s.tick = now
			}
		}
	}
	h.refile(pg)
	h.stuck, h.due = false, true
}

// Updates says what the arena may do to its pages.
type Updates uint8

// The policies, from the most lenient to the strictest.
const (
	// Allow lets it add, release and relocate.
	Allow Updates = iota
	// AddOnly lets it add memory, but release and move nothing. It applies by
	// itself while a stream that the arena knows is recording a graph.
	AddOnly
	// Forbidden leaves it only the room that it has.
	Forbidden
)

// Restrict applies a policy to the whole arena until lift is called. While
// several apply, the strictest holds.
func (a *Arena) Restrict(u Updates) (lift func()) {
	count := func(delta int) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.restricted[min(u, Forbidden)] += delta
	}
	count(1)
	return sync.OnceFunc(func() { count(-1) })
}

func (h *heap) updates() Updates {
	if h.restricted[Forbidden] > 0 {
		return Forbidden
	}
	if h.restricted[AddOnly] > 0 {
		return AddOnly
	}
	for _, l := range h.laneOrder {
		if l.stream.Capturing() {
			return AddOnly
		}
	}
	return Allow
}
