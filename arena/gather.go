package arena

import (
	"cmp"
	"slices"
)

// A run is the spans of an address range from one hole to the next.
type run struct {
	first, last *span
	free        int
}

func (r run) extent() extent { return extent{r.first.page, r.first.off, r.last.end()} }

// looseRuns returns the pool's runs that have both free bytes and blocks, all
// movable. Those with the most free bytes for their length come first.
func (p *pool) looseRuns() (runs []run) {
	for _, pg := range p.pages {
		for s := pg.first; s != nil && !pg.whole; {
			if s.state == hole {
				s = s.next
				continue
			}
			r, loose := run{first: s}, true
			for ; s != nil && s.state != hole; s = s.next {
				r.last = s
				if s.state == free {
					r.free += s.len
				} else if !s.movable() {
					loose = false
				}
			}
			if loose && r.free > 0 && r.free < r.extent().len() {
				runs = append(runs, r)
			}
		}
	}
	density := func(r run) float64 { return float64(r.extent().len()) / float64(r.free) }
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(density(a), density(b)) })
	return runs
}

// gatherRuns is the remedy for blocks that holes keep apart. It remaps runs so
// that they lie end to end, which needs no memory, and slides them together.
func (h *heap) gatherRuns(q *request, want int) error {
	for _, id := range [...]int{adaptivePool, smallPool} {
		if err := h.gather(&h.pools[id], q, want); err != nil {
			return err
		}
	}
	return h.slideSegments(q, want)
}

func (h *heap) gather(p *pool, q *request, want int) error {
	runs := p.looseRuns()
	length, gain, n := 0, 0, 0
	// Up to one chunk of what is gained stays in a chunk that is partly used.
	for ; n < len(runs) && (q.thorough || gain < want+h.slack(q.size)/4); n++ {
		length += runs[n].extent().len()
		gain += runs[n].free
	}
	runs = runs[:n]
	if n == 0 || n == 1 && !q.thorough {
		return nil
	}
	target, err := h.longestHole(p, length+q.size)
	if err != nil {
		return err
	}
	runs = slices.DeleteFunc(runs, func(r run) bool { return r.last.next == target })
	if len(runs) == 0 {
		return nil
	}
	return h.remapRuns(runs, target, q.line)
}

// longestHole returns the pool's longest hole, which is a new address range if no
// other has size bytes.
func (h *heap) longestHole(p *pool, size int) (*span, error) {
	for s := range p.holes.longest() {
		if s.len >= size {
			return s, nil
		}
		break
	}
	pg, err := h.addRange(p, size)
	if err != nil {
		return nil, err
	}
	return pg.first, nil
}

// remapRuns moves runs, with their blocks, to the start of a hole.
func (h *heap) remapRuns(runs []run, target *span, l *timeline) error {
	from, length, now := make([]extent, len(runs)), 0, h.tick()
	for i, r := range runs {
		from[i] = r.extent()
		length += from[i].len()
		for s := r.first; s != r.last.next; s = s.next {
			for _, user := range s.users() {
				if err := h.settle(user, now); err != nil {
					return err
				}
			}
		}
	}
	to := h.take(target, target.off, target.off+length)
	if err := h.remap(to, from); err != nil {
		h.give(to, hole)
		return err
	}
	// The spans of each run go in front of to, which shrinks to nothing.
	pg := to.page
	var gaps []*span
	for i, r := range runs {
		left := &span{page: from[i].page, line: l, off: from[i].lo, len: from[i].len()}
		left.page.link(r.first.prev, left)
		left.page.link(left, r.last.next)
		pg.link(to.prev, r.first)
		pg.link(r.last, to)
		for s := r.first; s != to; s = s.next {
			if s.state == free {
				s.unfile()
				s.state, s.line, s.tick = taken, l, 0
				gaps = append(gaps, s)
			} else {
				s.page.blocks--
				pg.blocks++
			}
			s.page, s.off = pg, to.off
			to.off += s.len
		}
		h.give(left, hole)
	}
	pg.link(to.prev, to.next)
	for _, s := range gaps {
		h.give(s, free)
	}
	return nil
}
