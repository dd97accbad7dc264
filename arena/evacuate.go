package arena

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A move is a block and the taken span that it is to be copied to.
type move struct {
	rec *record
	to  *span
}

// A targetFunc takes size bytes for a block of a cell, or returns nil or
// [ErrOutOfMemory] if there is no room.
type targetFunc func(c *cell, size int) (*span, error)

// evacuate plans, copies on l and commits the moves that empty cells of the blocks
// that are not held. A cell for which target has too little room is left alone. If
// a copy fails, nothing has moved.
func (h *heap) evacuate(cells []*cell, l *timeline, target targetFunc) (moved int, err error) {
	now := h.tick()
	var fences []*span
	for _, c := range cells {
		fences = append(fences, h.fence(c.blocks[0].span, c.lo, c.hi)...)
	}
	moves, err := h.plan(cells, target)
	for _, s := range fences {
		h.give(s, free)
	}
	blocks := make([]*record, len(moves))
	for i, m := range moves {
		blocks[i] = m.rec
	}
	if err == nil {
		err = h.awaitUsers(blocks, l, now)
	}
	if err == nil {
		err = h.copyAll(moves, l)
	}
	if err != nil {
		h.abandon(moves)
		return 0, errors.Join(err, h.settle(l, h.tick())) // the copies that were queued still read the blocks
	}
	for _, m := range moves {
		r := m.rec
		m.to.line, r.span.line = r.span.line, l
		h.unbind(r, h.tick())
		h.bind(r, m.to)
		moved += r.len
	}
	return moved, h.handBack(blocks, l)
}

// plan finds a target for each block of the cells, the largest of a cell first. It
// counts c.used down, so that target sees how much is still to come.
func (h *heap) plan(cells []*cell, target targetFunc) (moves []move, err error) {
	planned := map[*record]bool{} // a block may touch two cells
	for _, c := range cells {
		slices.SortStableFunc(c.blocks, func(a, b *record) int { return cmp.Compare(b.len, a.len) })
		start := len(moves)
		for _, r := range c.blocks {
			if r.span.movable() && !planned[r] {
				to, err := target(c, r.span.len)
				if err != nil && !full(err) {
					return moves, err
				}
				if to == nil {
					h.abandon(moves[start:])
					moves = moves[:start]
					break
				}
				moves = append(moves, move{r, to})
			}
			c.used -= r.span.len
		}
		for _, m := range moves[start:] {
			planned[m.rec] = true
		}
	}
	return moves, nil
}

func (h *heap) copyAll(moves []move, l *timeline) error {
	for _, m := range moves {
		m.to.tick = h.tick()
		h.work.Copies++
		if err := l.stream.Copy(m.to.buffer().Slice(0, m.rec.len), m.rec.buffer()); err != nil {
			return fmt.Errorf("arena: relocating %d bytes: %w", m.rec.len, err)
		}
	}
	return nil
}

// abandon frees the targets of moves. Copies to them may be running; their
// ticks keep them from any other use until those are done.
func (h *heap) abandon(moves []move) {
	for _, m := range moves {
		h.give(m.to, free)
	}
}

// users returns the timelines whose work may be using s.
func (s *span) users() []*timeline {
	if s.owner == nil {
		return []*timeline{s.line}
	}
	return append([]*timeline{s.line}, s.owner.guests...)
}

// awaitUsers makes the copies on l follow the work on the blocks up to now.
func (h *heap) awaitUsers(blocks []*record, l *timeline, now uint64) error {
	for _, r := range blocks {
		for _, user := range r.span.users() {
			if err := h.order(user, l, now); err != nil {
				return err
			}
		}
	}
	return nil
}

// handBack makes the first stream of each block that has moved follow the copies
// on l. Its other streams follow that one when they next hold the block.
func (h *heap) handBack(blocks []*record, l *timeline) (err error) {
	copied := h.tick()
	for _, r := range blocks {
		if h.order(l, r.span.line, copied) != nil {
			err = h.settleAll() // the move cannot be undone
		}
		r.span.tick, r.guests = h.tick(), r.guests[:0]
		h.work.BytesRelocated += r.len
	}
	return err
}

// vacateChunks is the remedy for gaps that held blocks keep apart. It fills them
// with the blocks of the sparsest chunks.
func (h *heap) vacateChunks(q *request, want int) error {
	for _, id := range [...]int{adaptivePool, smallPool} {
		p := &h.pools[id]
		cells := slices.DeleteFunc(p.cells(), func(c *cell) bool { return c.fixed })
		n := 0
		for left := 2 * want; left > 0 && n < len(cells); n++ { // some will find no room
			left -= cells[n].len()
		}
		_, err := h.evacuate(cells[:n], q.line, func(_ *cell, size int) (*span, error) { return h.fromRoom(p, q.line, size) })
		if err != nil {
			return err
		}
	}
	return nil
}

// The effort that widenGap makes: how many gaps it looks at, how many plans it
// tries, and how many blocks one may move.
const (
	widenGaps   = 16
	widenPlans  = 3
	widenBlocks = 16
)

// widenGap serves a request by moving the neighbours of a long gap into other
// gaps. That copies about as many bytes as the request has, where sliding would
// copy many times more. It returns nil if no such move is possible.
func (h *heap) widenGap(q *request) (*span, error) {
	if !q.pool.compacts() {
		return nil, nil
	}
	var gaps []*span
	for s := range q.line.free[q.pool.id].longest() {
		gaps = append(gaps, s)
		if len(gaps) == widenGaps {
			break
		}
	}
	var cells []*cell
	for _, s := range gaps {
		for _, lo := range [...]int{s.off, s.end() - q.size} {
			if c := cellAround(s, lo, lo+q.size, gaps); c != nil {
				cells = append(cells, c)
			}
		}
	}
	slices.SortStableFunc(cells, func(a, b *cell) int { return cmp.Compare(a.used, b.used) })
	target := func(_ *cell, size int) (*span, error) { return h.fromRoom(q.pool, q.line, size) }
	for _, c := range cells[:min(len(cells), widenPlans)] {
		moved, err := h.evacuate([]*cell{c}, q.line, target)
		if err != nil {
			return nil, err
		}
		if moved > 0 {
			return h.fromRoom(q.pool, q.line, q.size)
		}
	}
	return nil, nil
}

// cellAround returns the cell from lo to hi around a gap, if it has few blocks and
// each would fit one of the other gaps.
func cellAround(s *span, lo, hi int, gaps []*span) *cell {
	if lo < 0 || hi > s.page.mem.Len {
		return nil
	}
	first, last := s, s
	for range widenBlocks {
		if first.off > lo {
			first = first.prev
		} else if last.end() < hi {
			last = last.next
		}
	}
	if first.off > lo || last.end() < hi {
		return nil
	}
	c := newCell(s, lo, hi)
	if c.fixed || len(c.blocks) == 0 {
		return nil
	}
	for _, r := range c.blocks {
		fits := func(gap *span) bool {
			return gap.len >= r.span.len && (gap.page != s.page || gap.end() <= lo || gap.off >= hi)
		}
		if !slices.ContainsFunc(gaps, fits) {
			return nil
		}
	}
	return c
}
