package cpu

// A pile is a list of rows in pages. Piles that grow take the pages that piles
// that shrink have just given back, so moving a sum takes no second copy of it.
type pile struct {
	page []uint64 // being filled
	used int      // words of it
	full [][]uint64
	_    int // one cache line in all
}

// words returns the size of the rows.
func (p *pile) words() int {
	if len(p.full) == 0 {
		return p.used
	}
	return p.used + len(p.full)*len(p.full[0])
}

// pages returns the number of pages, and at the rows in one of them.
func (p *pile) pages() int { return len(p.full) + min(p.used, 1) }

func (p *pile) at(i int) []uint64 {
	if i < len(p.full) {
		return p.full[i]
	}
	return p.page[:p.used]
}

// forget empties p when its pages have been given back.
func (p *pile) forget() { *p = pile{full: p.full[:0]} }

// A pool hands out pages of one size.
type pool struct {
	pageWords int
	free      [][]uint64
	slab      []uint64 // not yet cut into pages
	slabPages int
}

const (
	pageBytes    = 6 << 10
	maxSlabBytes = 16 << 20
)

func newPool(stride int) pool {
	return pool{pageWords: max(8, pageBytes/(8*stride)) * stride, slabPages: 16}
}

func (a *pool) get() (page []uint64) {
	if last := len(a.free) - 1; last >= 0 {
		page, a.free = a.free[last], a.free[:last]
		return page
	}
	return a.cut()
}

// stock makes sure that n pages are free and have been written to.
func (a *pool) stock(n int) {
	for len(a.free) < n {
		page := a.cut()
		page[0], page[len(page)/2] = 1, 1
		a.put(page)
	}
}

func (a *pool) cut() (page []uint64) {
	if len(a.slab) == 0 {
		a.slabPages = min(4*a.slabPages, max(1, maxSlabBytes/(8*a.pageWords)))
		a.slab = make([]uint64, a.slabPages*a.pageWords)
		adviseHugePages(a.slab)
	}
	page, a.slab = a.slab[:a.pageWords:a.pageWords], a.slab[a.pageWords:]
	return page
}

func (a *pool) put(page []uint64) { a.free = append(a.free, page[:a.pageWords]) }

// turnPage gives a pile whose page is full a new one.
func (a *pool) turnPage(p *pile) {
	if p.page != nil {
		p.full = append(p.full, p.page)
	}
	p.page, p.used = a.get(), 0
}

func (a *pool) append(p *pile, rows []uint64) {
	for len(rows) > 0 {
		if p.used == len(p.page) {
			a.turnPage(p)
		}
		n := copy(p.page[p.used:], rows)
		p.used, rows = p.used+n, rows[n:]
	}
}

// move empties one pile into another.
func (a *pool) move(to, from *pile) {
	for i := range from.pages() {
		a.append(to, from.at(i))
		a.put(from.at(i))
	}
	from.forget()
}

// copy appends the rows of one pile to another.
func (a *pool) copy(to, from *pile) {
	for i := range from.pages() {
		a.append(to, from.at(i))
	}
}

// release empties a pile.
func (a *pool) release(p *pile) {
	for i := range p.pages() {
		a.put(p.at(i))
	}
	p.forget()
}
