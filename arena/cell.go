package arena

import (
	"cmp"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// A cell is the least that can be given back once its blocks have left: a whole
// page, or a run of granules that blocks straddle.
type cell struct {
	lo, hi int
	blocks []*record
	used   int
}

func (c *cell) page() *page { return c.blocks[0].span.page }

func (c *cell) waste() int { return c.hi - c.lo - c.used }

// sparse reports whether emptying the cell is worth the copies.
func (c *cell) sparse() bool { return c.waste() >= (c.hi-c.lo)/8 }

func (c *cell) movable() bool {
	return !slices.ContainsFunc(c.blocks, func(r *record) bool { return r.holds > 0 })
}

// cells returns the cells of p's unguarded pages, the sparsest first.
func (p *pool) cells() []*cell {
	var cells []*cell
	count := 0
	for _, pg := range p.pages {
		count += pg.blocks
	}
	blocks := make([]*record, 0, count) // each cell has a part of it
	for _, pg := range p.pages {
		var c *cell
		for s := pg.first; s != nil && pg.guards == 0; s = s.next {
			if s.owner == nil {
				continue
			}
			lo, hi := 0, pg.mem.Len
			if !pg.whole {
				lo, hi = roundDown(s.off, device.Granule), roundUp(s.end(), device.Granule)
			}
			if c == nil || lo >= c.hi {
				c = &cell{lo: lo}
				cells = append(cells, c)
			}
			blocks = append(blocks, s.owner)
			c.hi, c.used, c.blocks = hi, c.used+s.len, blocks[len(blocks)-len(c.blocks)-1:]
		}
	}
	density := func(c *cell) float64 { return float64(c.used) / float64(c.hi-c.lo) }
	slices.SortFunc(cells, func(a, b *cell) int { return cmp.Compare(density(a), density(b)) })
	return cells
}

// fence takes the cell's free spans, so that nothing is moved into it.
func (h *heap) fence(c *cell) (fences []*span) {
	s := c.blocks[0].span
	for s.off > c.lo {
		s = s.prev
	}
	for ; s != nil && s.off < c.hi; s = s.next {
		if s.state == free {
			s = h.take(s, max(s.off, c.lo), min(s.end(), c.hi))
			fences = append(fences, s)
		}
	}
	return fences
}
