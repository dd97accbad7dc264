package arena

import "github.com/rankwire/rankwire/device"

// A Guard fixes the pages that a block is on: nothing on them moves or is given
// back, and they serve nothing new. In an address range those are the 2 MiB
// granules that the block touches. A guard outlives its block, so it protects
// the temporaries of a recorded graph, and memory that was exported.
type Guard struct {
	heap   *heap
	page   *page
	lo, hi int // the granules, in an address range
}

// A guardedGranule keeps its unused bytes as taken spans, which nothing else in
// the arena touches.
type guardedGranule struct {
	guards int
	unused []*span
}

// Guard fixes the pages that b is on, until the guard is released. A carved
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
		g.fix(b.rec.span)
	}
	return g, nil
}

func (g *Guard) fix(s *span) {
	h, pg := g.heap, s.page
	g.page = pg
	pg.guards++
	if pg.whole {
		h.refile(pg)
		return
	}
	if pg.guarded == nil {
		pg.guarded = map[int]*guardedGranule{}
	}
	g.lo, g.hi = roundDown(s.off, device.Granule), roundUp(s.end(), device.Granule)
	for off := g.lo; off < g.hi; off += device.Granule {
		if pg.guarded[off] == nil {
			pg.guarded[off] = new(guardedGranule)
		}
		pg.guarded[off].guards++
	}
	for _, unused := range h.fence(s, g.lo, g.hi) {
		h.giveUnguarded(unused)
	}
}

// fixes reports whether a guard covers any of s.
func (pg *page) fixes(s *span) bool {
	if pg.whole || pg.guards == 0 {
		return pg.guards > 0
	}
	for off := roundDown(s.off, device.Granule); off < s.end(); off += device.Granule {
		if pg.guarded[off] != nil {
			return true
		}
	}
	return false
}

// giveUnguarded frees a taken span of an address range, but for the parts on
// guarded granules, which keep them.
func (h *heap) giveUnguarded(s *span) {
	for s != nil {
		off := roundDown(s.off, device.Granule)
		var rest *span
		if end := off + device.Granule; end < s.end() {
			rest = h.split(s, end-s.off)
		}
		if g := s.page.guarded[off]; g != nil {
			g.unused = append(g.unused, s)
		} else {
			h.give(s, free)
		}
		s = rest
	}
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
	g.page = nil
	if pg == nil || h.closed {
		return
	}
	// Replays may have used the memory since it was freed.
	now := h.tick()
	pg.guards--
	for s := pg.first; pg.whole && pg.guards == 0 && s != nil; s = s.next {
		if s.state == free {
			s.tick = now
		}
	}
	for off := g.lo; off < g.hi; off += device.Granule {
		granule := pg.guarded[off]
		granule.guards--
		if granule.guards > 0 {
			continue
		}
		delete(pg.guarded, off)
		for _, s := range granule.unused {
			s.tick = now
			h.give(s, free)
		}
	}
	h.refile(pg)
	h.stuck, h.due = false, true
}
