package arena

import (
	"errors"
	"slices"
)

// Relocate moves blocks that are neither held nor guarded, so as to give memory
// back to the driver, and returns the bytes moved. In address ranges it slides
// them together and releases the idle chunks. With [Config.WholePages] it moves
// them off outdated pages, as far as there is room, and releases each page as it
// empties, so it needs little more memory than one page.
//
// Relocate waits for the work that uses those blocks and for the copies. After an
// error every block has its bytes; those whose copy failed have not moved. Unless
// updates are allowed, the error is [ErrForbidden].
func (a *Arena) Relocate() (moved int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.mayRelease("relocation"); err != nil {
		return 0, err
	}
	before := a.work.BytesRelocated
	if a.cfg.WholePages {
		err = a.evacuateOutdated(func(*cell) bool { return true })
	} else {
		err = a.compactRanges()
	}
	return a.work.BytesRelocated - before, errors.Join(err, a.settle(a.mover, a.tick()))
}

// compactRanges applies every remedy as far as it goes.
func (h *heap) compactRanges() error {
	h.work.Plans++
	q := request{pool: &h.pools[dedicatedPool], line: h.mover, limit: h.cfg.Budget}
	for _, r := range remedies {
		if err := h.apply(r, &q, h.total.Reserved-h.total.Live); err != nil {
			return err
		}
		if err := h.releaseIdle(h.mover); err != nil {
			return err
		}
	}
	return nil
}

// relieve relocates if something is outdated and the next page would leave
// less than one more page of room. It is a precaution: a failure harms no block
// and does not concern the allocation that prompted it.
func (h *heap) relieve() {
	p := &h.pools[adaptivePool]
	if p.outdated == 0 || h.stuck || h.room()-p.pageSize >= p.pageSize || h.updates() != Allow {
		return
	}
	_ = h.evacuateOutdated(func(c *cell) bool { return !c.fixed })
}

// evacuateOutdated empties the outdated pages that are worth it. A block is in two
// places while it moves, so they go in batches of about the slack.
func (h *heap) evacuateOutdated(worth func(*cell) bool) error {
	h.work.Plans++
	p, before := &h.pools[adaptivePool], h.work.BytesRelocated
	defer func() { h.stuck = h.work.BytesRelocated == before }()
	target := func(_ *cell, size int) (*span, error) { return h.fromWholePages(p, h.mover, size) }
	cells := slices.DeleteFunc(p.cells(), func(c *cell) bool { return !c.page.outdated || !worth(c) })
	for len(cells) > 0 {
		n := 1
		for left := h.slack(0) - cells[0].used; n < len(cells) && cells[n].used <= left; n++ {
			left -= cells[n].used
		}
		if _, err := h.evacuate(cells[:n], h.mover, target); err != nil {
			return err
		}
		if err := h.releaseSpent(); err != nil {
			return err
		}
		cells = cells[n:]
	}
	return h.releaseSpent()
}
