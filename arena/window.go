package arena

import (
	"slices"

	"github.com/rankwire/rankwire/device"
)

// candidates bounds how many gaps are compared, of those that are long enough.
const candidates = 64

// A window is a place for a block in an address range: free spans and holes, of
// which the holes have to be backed.
type window struct {
	first       *span // holds start
	start, size int
	need        int // bytes to back
	cost        int // see cheapestWindow
}

// cheapestWindow returns the window for a request that needs the least backing.
// If frugal, the idle chunks that a window uses count too, so that it prefers free
// bytes that could serve nowhere else. It adds an address range if none has room.
func (h *heap) cheapestWindow(q *request, frugal bool) (window, error) {
	usable := func(s *span) bool { return s.is(hole) || s.is(free) && s.lends(q.line) }
	best, bestGap, left := window{cost: everything}, 0, candidates
	var gap []*span
	for s := range q.pool.holes.from(0) {
		for s.prev.is(free) && usable(s.prev) {
			s = s.prev
		}
		if s.prev.is(hole) {
			continue // the gap is looked at from its first hole
		}
		for gap = gap[:0]; usable(s); s = s.next {
			gap = append(gap, s)
		}
		length := gap[len(gap)-1].end() - gap[0].off
		if length < q.size {
			continue
		}
		if w := cheapestIn(gap, q.size, frugal); w.cost < best.cost || w.cost == best.cost && length < bestGap {
			best, bestGap = w, length
		}
		left--
		if left == 0 && !frugal {
			break
		}
	}
	if best.first != nil {
		return best, nil
	}
	pg, err := h.addRange(q.pool, q.size)
	if err != nil {
		return window{}, err
	}
	return cheapestIn([]*span{pg.first}, q.size, frugal), nil
}

// cheapestIn tries the windows that start or end where a span of the gap does.
func cheapestIn(gap []*span, size int, frugal bool) window {
	best := window{cost: everything}
	for _, edge := range gap {
		for _, start := range [...]int{edge.off, edge.end() - size} {
			if start < gap[0].off || start+size > gap[len(gap)-1].end() {
				continue
			}
			first := gap[slices.IndexFunc(gap, func(s *span) bool { return s.end() > start })]
			w := window{first: first, start: start, size: size}
			for s := first; s != nil && s.off < start+size; s = s.next {
				lo, hi := w.clip(s)
				if s.state == hole {
					w.need += hi - lo
				} else if frugal {
					w.cost += s.idleWithin(lo, hi)
				}
			}
			w.cost += w.need
			if w.cost < best.cost {
				best = w
			}
		}
	}
	return best
}

// clip returns the part of s that the window needs: the bytes themselves, or for
// a hole the granules around them.
func (w window) clip(s *span) (lo, hi int) {
	lo, hi = w.start, w.start+w.size
	if s.state == hole {
		lo, hi = roundDown(lo, device.Granule), roundUp(hi, device.Granule)
	}
	return max(lo, s.off), min(hi, s.end())
}

// A piece is a taken span of a window, and the state to give it back in.
type piece struct {
	*span
	state state
}

// takePieces takes a window's spans, so that they do not count as idle.
func (h *heap) takePieces(w window) (pieces []piece) {
	for s := w.first; s != nil && s.off < w.start+w.size; s = s.next {
		was := s.state
		lo, hi := w.clip(s)
		s = h.take(s, lo, hi)
		pieces = append(pieces, piece{s, was})
	}
	return pieces
}

func (h *heap) givePieces(pieces []piece) {
	for _, p := range pieces {
		h.give(p.span, p.state)
	}
}

// idleBeside returns how many bytes of idle chunks lie outside a window, which may
// be empty. It counts no further than want.
func (h *heap) idleBeside(w window, want int) (idle int) {
	for s := range h.longFreeSpans() {
		if idle >= want {
			break
		}
		idle += s.idleWithin(s.off, s.end())
		if w.first != nil && s.page == w.first.page {
			idle -= s.idleWithin(w.start, w.start+w.size)
		}
	}
	return idle
}

// takeWindow backs the holes in a window, and takes it for the request.
func (h *heap) takeWindow(q *request, w window) (*span, error) {
	pieces := h.takePieces(w)
	for i := range pieces {
		var err error
		if p := &pieces[i]; p.state == free {
			err = h.adopt(p.span, q.line)
		} else {
			w.need -= p.len
			err = h.fill(q, p, w.need)
		}
		if err != nil {
			h.givePieces(pieces)
			return nil, err
		}
	}
	s := pieces[0].span
	for range pieces[1:] {
		h.absorb(s)
	}
	if s.off < w.start {
		margin := s
		s = h.split(margin, w.start-s.off)
		h.give(margin, free)
	}
	if s.len > w.size {
		h.give(h.split(s, w.size), free)
	}
	return s, nil
}

// fill backs a piece that is a hole, when later more bytes will be needed too.
// Within the allowance it creates chunks, and beyond it remaps idle ones. The
// piece grows if its last chunk reaches into a hole that follows. After an error
// the piece is the part that has been backed, or else still the hole.
func (h *heap) fill(q *request, p *piece, later int) error {
	p.line, p.tick = q.line, 0
	done, err := 0, error(nil)
	if h.total.Reserved+p.len+later > h.allowance(q) && h.updates() == Allow {
		done, err = h.fillFromIdle(p.span, spareAfter(p.span))
	}
	if err == nil && done < p.len {
		err = h.fillAnew(q, p.span, done, later)
	}
	if err != nil && done > 0 {
		h.give(h.split(p.span, done), hole)
	}
	if err == nil || done > 0 {
		p.state = free
	}
	return err
}

// spareAfter returns by how much a chunk may reach past a taken hole. Only the
// adaptive pool is left with large chunks that are partly used, since any other
// pool can borrow the rest.
func spareAfter(s *span) int {
	if s.next.is(hole) && s.page.pool.id == adaptivePool {
		return s.next.len
	}
	return 0
}

// fillAnew creates chunks for a taken hole, of which done bytes are backed.
func (h *heap) fillAnew(q *request, s *span, done, later int) error {
	allowance, rest := h.allowance(q), s.len-done
	if h.updates() == Allow { // what is idle now was too large for the hole
		if err := h.unback(h.idleChunks(h.total.Reserved+rest-allowance, nil)); err != nil {
			return err
		}
	}
	if h.total.Reserved+rest > q.limit {
		return ErrOutOfMemory
	}
	size := h.chunkSize(q)
	if extra := (size - rest%size) % size; extra <= spareAfter(s) && h.total.Reserved+rest+extra+later <= allowance {
		h.extend(s, extra)
	}
	return h.create(extent{s.page, s.off + done, s.end()}, size)
}

// fillFromIdle remaps idle chunks to the start of a taken hole, which may grow by
// up to spare bytes, and returns how many bytes it has backed.
func (h *heap) fillFromIdle(s *span, spare int) (done int, err error) {
	room := s.len + spare
	runs := h.idleChunks(s.len, func(c chunk) bool {
		if c.len > room {
			return false
		}
		room -= c.len
		return true
	})
	if len(runs) == 0 {
		return 0, nil
	}
	done = bytesIn(runs)
	h.extend(s, done-s.len)
	sources, err := h.takeIdle(runs)
	if err != nil {
		return 0, err
	}
	from := make([]extent, len(sources))
	for i, source := range sources {
		from[i] = extent{source.page, source.off, source.end()}
	}
	left := hole
	err = h.remap(s, from)
	if err != nil {
		left, done = free, 0
	}
	for _, source := range sources {
		h.give(source, left)
	}
	return done, err
}

// extend adds to a taken hole the first n bytes of the hole that follows it.
func (h *heap) extend(s *span, n int) {
	if n > 0 {
		h.take(s.next, s.end(), s.end()+n)
		h.absorb(s)
	}
}
