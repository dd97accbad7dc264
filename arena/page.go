package arena

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/rankwire/rankwire/device"
)

const (
	smallPool = iota
	adaptivePool
	persistentPool
	dedicatedPool
	poolCount
)

// A pool is the pages that serve one kind of request.
type pool struct {
	Usage
	id       int
	pageSize int
	limit    int // the largest request that needs no new page size or page of its own
	pages    []*page
	outdated int
	holes    index   // of open pages
	seams    []*span // spans that were filed next to a free span of another lane
}

// A page is one device allocation, or one range of addresses.
type page struct {
	pool     *pool
	mem      device.Buffer
	first    *span // nil once it is released
	position int   // in its pool
	listed   bool  // as spent
	whole    bool  // one allocation
	open     bool  // serves new blocks
	outdated bool
	guards   int
	blocks   int
	backed   int
}

func (h *heap) initPools() {
	for id := range h.pools {
		h.pools[id].id = id
	}
	h.pools[smallPool].pageSize = min(smallPage, h.cfg.LargestPage)
	h.pools[smallPool].limit = smallLimit
	h.pools[persistentPool].limit = h.cfg.LargestPage
	h.setPageSize(h.pageSizeFor(&h.pools[adaptivePool], 0))
}

// route returns the pool for n bytes.
func (h *heap) route(mode Mode, n int) *pool {
	switch {
	case mode == Persistent:
		return &h.pools[persistentPool]
	case mode == Dedicated:
		return &h.pools[dedicatedPool]
	case n <= smallLimit:
		return &h.pools[smallPool]
	}
	return &h.pools[adaptivePool]
}

// pageSizeFor returns the size of a page that p adds to serve n bytes.
func (h *heap) pageSizeFor(p *pool, n int) int {
	switch {
	case p.id == smallPool:
		return p.pageSize
	case p.id == adaptivePool:
		return min(max(roundUp(n+mib, mib), minPage, p.pageSize), h.cfg.LargestPage)
	case p.id == persistentPool && !h.cfg.WholePages:
		return min(max(n, persistentPage), h.cfg.LargestPage)
	}
	return n
}

func (h *heap) setPageSize(size int) {
	p := &h.pools[adaptivePool]
	p.pageSize, p.limit = size, size-mib
	if size == h.cfg.LargestPage {
		p.limit = size
	}
}

// grows reports whether serving n bytes from p raises the page size.
func (p *pool) grows(n int) bool { return p.id == adaptivePool && n > p.limit }

// grow raises the page size for n bytes, and outdates every page but keep.
func (h *heap) grow(n int, keep *page) {
	p := &h.pools[adaptivePool]
	h.setPageSize(h.pageSizeFor(p, n))
	for _, pg := range p.pages {
		if pg != keep && !pg.outdated {
			pg.outdated = true
			p.outdated++
			h.refile(pg)
		}
	}
}

// refile opens or shuts a page after its guards or its age have changed.
func (h *heap) refile(pg *page) {
	open := !pg.outdated && pg.guards == 0 && pg.pool.id != dedicatedPool
	h.noteSpent(pg)
	if open == pg.open {
		return
	}
	pg.open = open
	for s := pg.first; s != nil; s = s.next {
		if s.state != taken {
			s.unfile()
			h.file(s)
		}
	}
}

// spent reports whether the page is empty and will never serve again.
func (pg *page) spent() bool {
	return pg.blocks == 0 && pg.guards == 0 && (pg.outdated || pg.pool.id == dedicatedPool)
}

func (h *heap) pages() iter.Seq[*page] {
	return func(yield func(*page) bool) {
		for i := range h.pools {
			for _, pg := range h.pools[i].pages {
				if !yield(pg) {
					return
				}
			}
		}
	}
}

// addPage gets a page from the driver: one free span of lane l if it is whole,
// and otherwise one hole.
func (h *heap) addPage(p *pool, l *lane, size int, whole bool) (*page, error) {
	pg := &page{pool: p, whole: whole, open: p.id != dedicatedPool}
	s := &span{page: pg, lane: l, state: hole}
	var err error
	if whole {
		if h.total.Reserved+size > h.cfg.Budget {
			return nil, ErrOutOfMemory
		}
		s.state = free
		pg.mem, err = h.dev.Alloc(size)
	} else {
		pg.mem, err = h.dev.Reserve(roundUp(size, device.Granule))
	}
	h.work.DriverCalls++
	if err != nil {
		return nil, fmt.Errorf("arena: adding a page of %d bytes: %w", size, err)
	}
	if whole {
		h.account(pg, size)
	}
	pg.first, s.len = s, pg.mem.Len
	h.file(s)
	pg.position, p.pages = len(p.pages), append(p.pages, pg)
	return pg, nil
}

// noteSpent has the next reservation release the page, if it is spent.
func (h *heap) noteSpent(pg *page) {
	if pg.spent() && !pg.listed {
		pg.listed, h.due = true, true
		h.spent = append(h.spent, pg)
	}
}

// releaseSpent releases the pages that are empty and will never serve again.
func (h *heap) releaseSpent() error {
	for n := len(h.spent); n > 0; n-- {
		pg := h.spent[n-1]
		if pg.first != nil && pg.spent() {
			if err := h.releasePage(pg); err != nil {
				return err
			}
		}
		pg.listed, h.spent = false, slices.Delete(h.spent, n-1, n)
	}
	return nil
}

// releasePage returns an empty page to the driver, once the device is done with it.
func (h *heap) releasePage(pg *page) error {
	for s := pg.first; s != nil; s = s.next {
		if s.state == free {
			if err := h.settle(s.lane, s.tick); err != nil {
				return err
			}
		}
	}
	return h.dropPage(pg)
}

func (h *heap) dropPage(pg *page) error {
	release := h.dev.Unreserve
	if pg.whole {
		release = h.dev.Free
	}
	h.work.DriverCalls++
	if err := release(pg.mem); err != nil {
		return fmt.Errorf("arena: releasing a page: %w", err)
	}
	for s := pg.first; s != nil; s = s.next {
		if s.state != taken {
			s.unfile()
			s.state = retired
		}
	}
	h.account(pg, -pg.backed)
	p := pg.pool
	last := len(p.pages) - 1
	p.pages[pg.position], p.pages[last].position = p.pages[last], pg.position
	p.pages, pg.first = slices.Delete(p.pages, last, last+1), nil
	if pg.outdated {
		p.outdated--
	}
	return nil
}

// account notes that the memory behind pg has changed by delta bytes.
func (h *heap) account(pg *page, delta int) {
	pg.backed += delta
	pg.pool.addReserved(delta)
	h.total.addReserved(delta)
}

// everything is a number of bytes that no release reaches.
const everything = math.MaxInt
