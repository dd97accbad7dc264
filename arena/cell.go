package arena

import (
	"cmp"
	"slices"
)

// A cell is a part of a page that is worth having once its blocks have left: a
// whole page, a chunk, or the place for a new block.
type cell struct {
	extent
	blocks []*record // that touch it
	used   int       // by them, within the cell or not
	fixed  bool      // something in it cannot move
}

// newCell returns the cell from lo to hi, given a span that it touches.
func newCell(s *span, lo, hi int) *cell {
	c := &cell{extent: extent{s.page, lo, hi}}
	for s.off > lo {
		s = s.prev
	}
	for ; s != nil && s.off < hi; s = s.next {
		if s.owner != nil {
			c.blocks = append(c.blocks, s.owner)
			c.used += s.len
		}
		c.fixed = c.fixed || s.state != free && !s.movable()
	}
	return c
}

func (c *cell) waste() int { return c.len() - c.used }

// sparse reports whether emptying the cell is worth the copies.
func (c *cell) sparse() bool { return c.waste() >= c.len()/8 }

// cells returns p's whole pages and chunks that have blocks, the sparsest first.
func (p *pool) cells() []*cell {
	var cells []*cell
	for _, pg := range p.pages {
		if pg.whole && !pg.single && pg.guards == 0 {
			cells = append(cells, newCell(pg.first, 0, pg.mem.Len))
		}
		s := pg.first
		for _, c := range pg.chunks {
			for s.end() <= c.off {
				s = s.next
			}
			if s.end() < c.end() { // otherwise it is idle or full
				cells = append(cells, newCell(s, c.off, c.end()))
			}
		}
	}
	cells = slices.DeleteFunc(cells, func(c *cell) bool { return len(c.blocks) == 0 })
	density := func(c *cell) float64 { return float64(c.used) / float64(c.len()) }
	slices.SortStableFunc(cells, func(a, b *cell) int { return cmp.Compare(density(a), density(b)) })
	return cells
}

// fence takes the free bytes from lo to hi, so that nothing is put there. The
// block s is among those bytes.
func (h *heap) fence(s *span, lo, hi int) (fences []*span) {
	for s.off > lo {
		s = s.prev
	}
	for ; s != nil && s.off < hi; s = s.next {
		if s.state == free {
			s = h.take(s, max(s.off, lo), min(s.end(), hi))
			fences = append(fences, s)
		}
	}
	return fences
}
