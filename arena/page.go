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
	holes    index
	seams    []*span // see noteSeam
}

// compacts reports whether the pool's blocks may be moved.
func (p *pool) compacts() bool { return p.id == smallPool || p.id == adaptivePool }

// A page is one device allocation, or one range of addresses.
type page struct {
	pool     *pool
	mem      device.Buffer
	first    *span // nil once it is released
	position int   // in its pool
	guards   int
	blocks   int
	backed   int
	open     bool // serves new blocks

	// Of a page that is one allocation:
	whole    bool
	single   bool // made for one block, and released after it
	outdated bool
	listed   bool // as spent

	// Of a range of addresses:
	chunks  []chunk                 // in address order
	guarded map[int]*guardedGranule // by offset
}

func (h *heap) initPools() {
	for id := range h.pools {
		h.pools[id].id = id
	}
	h.pools[adaptivePool].limit = h.cfg.LargestPage
	h.pools[smallPool].limit = smallLimit
	h.pools[persistentPool].limit = h.cfg.LargestPage
	if h.cfg.WholePages {
		h.pools[smallPool].pageSize = min(smallPage, h.cfg.LargestPage)
		h.setPageSize(h.pageSizeFor(&h.pools[adaptivePool], 0))
	}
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

// pageSizeFor returns the size of a whole page that p adds to serve n bytes.
func (h *heap) pageSizeFor(p *pool, n int) int {
	switch p.id {
	case smallPool:
		return p.pageSize
	case adaptivePool:
		return min(max(roundUp(n+mib, mib), minPage, p.pageSize), h.cfg.LargestPage)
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
	open := !pg.whole || !pg.outdated && !pg.single && pg.guards == 0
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
	return pg.blocks == 0 && pg.guards == 0 && (pg.outdated || pg.single)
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

// addWholePage gets an allocation from the driver, and makes it one free span of l.
func (h *heap) addWholePage(p *pool, l *timeline, size int) (*page, error) {
	if h.total.Reserved+size > h.cfg.Budget {
		return nil, ErrOutOfMemory
	}
	h.work.DriverCalls++
	mem, err := h.dev.Alloc(size)
	if err != nil {
		return nil, fmt.Errorf("arena: adding a page of %d bytes: %w", size, err)
	}
	single := p.id == dedicatedPool || !h.cfg.WholePages
	pg := &page{pool: p, mem: mem, whole: true, single: single, open: !single}
	h.account(pg, size)
	h.enter(pg, &span{line: l, state: free})
	h.stuck = false
	return pg, nil
}

// The usual and the greatest length of an address range.
const (
	usualRange   = 256 << 30
	largestRange = 16 << 40
)

// addRange reserves at least size addresses, as one hole. The range is several
// times the memory that it will hold, so that holes which are too short to use
// do not exhaust it.
func (h *heap) addRange(p *pool, size int) (*page, error) {
	roomy := max(4*min(h.cfg.Budget, usualRange/4), 4*min(p.Reserved+size, largestRange/4), size)
	h.work.DriverCalls++
	mem, err := h.dev.Reserve(roundUp(roomy, device.Granule))
	if full(err) { // the process has a limit on its addresses
		h.work.DriverCalls++
		mem, err = h.dev.Reserve(roundUp(size, device.Granule))
	}
	if err != nil {
		return nil, fmt.Errorf("arena: reserving addresses for %d bytes: %w", size, err)
	}
	pg := &page{pool: p, mem: mem, open: true}
	p.pageSize = max(p.pageSize, mem.Len)
	h.enter(pg, &span{line: h.mover, state: hole})
	return pg, nil
}

// enter adds a page to its pool, with s as its only span.
func (h *heap) enter(pg *page, s *span) {
	s.page, s.len = pg, pg.mem.Len
	pg.first, pg.position = s, len(pg.pool.pages)
	pg.pool.pages = append(pg.pool.pages, pg)
	h.file(s)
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
		pg.listed = false
		h.spent = slices.Delete(h.spent, n-1, n)
	}
	return nil
}

// releasePage returns an empty page to the driver, once the device is done with it.
func (h *heap) releasePage(pg *page) error {
	for s := pg.first; s != nil; s = s.next {
		if s.state == free {
			if err := h.settle(s.line, s.tick); err != nil {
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
	h.work.DriverCalls += 1 + runsOf(pg.chunks) + len(pg.chunks)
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
	p.pages[last].position = pg.position
	p.pages[pg.position] = p.pages[last]
	p.pages = slices.Delete(p.pages, last, last+1)
	pg.first = nil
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
