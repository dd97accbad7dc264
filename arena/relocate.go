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

// Relocate moves the blocks on outdated pages to current ones, as far as they
// are neither held nor guarded and there is room, and releases the pages that
// this empties. It waits for the work that uses those blocks and for the
// copies, and returns the bytes moved. If a copy fails, nothing has moved.
// Unless updates are allowed, its error is [ErrForbidden].
func (a *Arena) Relocate() (moved int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.mayRelease("relocation"); err != nil {
		return 0, err
	}
	return a.evacuateOutdated(func(*cell) bool { return true })
}

// relieve relocates if something is outdated and the next page would leave
// less than one more page of room. It is a precaution: a failure moves nothing
// and does not concern the allocation that prompted it.
func (h *heap) relieve() {
	p := &h.pools[adaptivePool]
	if p.outdated == 0 || h.stuck || h.room()-p.pageSize >= p.pageSize || h.updates() != Allow {
		return
	}
	// Granules that are well filled would only be traded for as many new ones.
	_, _ = h.evacuateOutdated(func(c *cell) bool { return c.movable() && (c.page().whole || c.sparse()) })
}

func (h *heap) evacuateOutdated(worth func(*cell) bool) (moved int, err error) {
	p := &h.pools[adaptivePool]
	cells := slices.DeleteFunc(p.cells(), func(c *cell) bool { return !c.page().outdated || !worth(c) })
	moved, err = h.evacuate(cells, func(c *cell, size int) (*span, error) { return h.place(p, h.mover, size) })
	h.stuck = moved == 0
	if err != nil {
		return 0, err
	}
	return moved, h.releaseSpent()
}

// An effort says how far compaction goes.
type effort int

const (
	// sparsest empties sparse cells into the open pages.
	sparsest effort = iota
	// repack empties well-filled cells too, also into gaps on outdated pages and
	// into new pages that are cut to fit.
	repack
	// smallest is repack of the cells with the fewest bytes, for when there is
	// no room to move any of the sparse ones.
	smallest
	// utmost is repack of as many cells as can go at once.
	utmost
)

// compact empties cells of any age that waste about need bytes between them. A
// block is in two places while it moves, so once ceiling bytes are reserved no
// more granules are backed for targets.
func (h *heap) compact(need int, effort effort, ceiling int) error {
	for _, id := range [...]int{adaptivePool, smallPool} {
		p := &h.pools[id]
		cells := slices.DeleteFunc(p.cells(), func(c *cell) bool {
			return !c.movable() || c.waste() == 0 || effort == sparsest && !c.sparse()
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
		_, err := h.evacuate(cells[:n], func(c *cell, size int) (*span, error) {
			find := h.fromPages
			if h.total.Reserved >= ceiling {
				find = h.fromRoom
			}
			if s, err := find(p, h.mover, size); s != nil || err != nil && !full(err) {
				return s, err
			}
			if effort == sparsest {
				return nil, ErrOutOfMemory
			}
			for s := range h.shut.from(size) {
				if s.page.pool == p && s.page.guards == 0 {
					return h.takeFor(h.mover, s, size)
				}
			}
			return h.fromNewPage(p, h.mover, size, c.used, true)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// evacuate plans, copies and commits the moves that empty cells of the blocks
// that are not held. A cell for which target has too little room is left alone.
func (h *heap) evacuate(cells []*cell, target func(c *cell, size int) (*span, error)) (moved int, err error) {
	h.work.Plans++
	var fences []*span
	for _, c := range cells {
		fences = append(fences, h.fence(c)...)
	}
	var moves []move
	for _, c := range cells {
		planned := len(moves)
		if moves, err = h.plan(moves, c, target); full(err) {
			h.abandon(moves[planned:])
			moves, err = moves[:planned], nil
		} else if err != nil {
			break
		}
	}
	for _, s := range fences {
		h.give(s, free)
	}
	if err == nil {
		err = h.copyAll(moves)
	}
	if err != nil {
		h.abandon(moves)
		// The copies that were queued still read the blocks.
		return 0, errors.Join(err, h.settle(h.mover, h.tick()))
	}
	return h.commit(moves), nil
}

// plan adds a move for each of c's blocks, the largest first. It counts c.used
// down, so that target sees how much is still to come.
func (h *heap) plan(moves []move, c *cell, target func(c *cell, size int) (*span, error)) ([]move, error) {
	slices.SortStableFunc(c.blocks, func(a, b *record) int { return cmp.Compare(b.len, a.len) })
	for _, r := range c.blocks {
		if r.holds == 0 {
			to, err := target(c, r.span.len)
			if err != nil {
				return moves, err
			}
			moves = append(moves, move{r, to})
		}
		c.used -= r.span.len
	}
	return moves, nil
}

// copyAll copies every block after the work on its streams, and waits for that.
func (h *heap) copyAll(moves []move) error {
	if len(moves) == 0 {
		return nil
	}
	now := h.tick()
	for _, m := range moves {
		for _, l := range append([]*lane{m.rec.span.lane}, m.rec.guests...) {
			if err := h.order(l, h.mover, now); err != nil {
				return err
			}
		}
		m.to.tick = h.tick()
		if err := h.mover.stream.Copy(m.to.buffer().Slice(0, m.rec.len), m.rec.buffer()); err != nil {
			return fmt.Errorf("arena: relocating %d bytes: %w", m.rec.len, err)
		}
	}
	return h.settle(h.mover, h.tick())
}

// abandon frees the targets of moves. Copies to them may be running; their
// ticks keep them from any other use until those are done.
func (h *heap) abandon(moves []move) {
	for _, m := range moves {
		h.give(m.to, free)
	}
}

func (h *heap) commit(moves []move) (moved int) {
	for _, m := range moves {
		r := m.rec
		m.to.lane, m.to.tick, r.guests = r.span.lane, 0, r.guests[:0]
		h.unbind(r, 0)
		h.bind(r, m.to)
		moved += r.len
	}
	h.work.BytesRelocated += moved
	return moved
}
