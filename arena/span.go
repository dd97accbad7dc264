package arena

import "github.com/rankwire/rankwire/device"

type state uint8

const (
	taken   state = iota // by a block or a guard, or for the length of one operation; in no index
	free                 // backed, and filed under its timeline or as shut
	hole                 // whole granules with no memory behind them
	retired              // merged into a neighbour, or gone with its page
)

// A span is a piece of a page. A page's spans tile it in address order.
type span struct {
	prev, next       *span
	binPrev, binNext *span
	index            *index
	page             *page
	line             *timeline // whose stream used it last
	tick             uint64    // when that use ended; 0 if no work can be using it
	owner            *record   // of a span that is taken by a block
	off, len         int
	bin              uint16
	state            state
	listed           uint8 // a bit for each pool that has it among its seams
}

func (s *span) end() int { return s.off + s.len }

func (s *span) buffer() device.Buffer { return s.page.mem.Slice(s.off, s.len) }

func (s *span) is(st state) bool { return s != nil && s.state == st }

// movable reports whether s is a block that may be moved now.
func (s *span) movable() bool {
	r := s.owner
	return r != nil && r.holds == 0 && r.pool.compacts() && !s.page.fixes(s)
}

// file puts a free span or a hole into the index where it belongs.
func (h *heap) file(s *span) {
	switch pg := s.page; {
	case s.state == hole:
		pg.pool.holes.insert(s)
	case pg.open:
		s.line.free[pg.pool.id].insert(s)
	default:
		h.shut.insert(s)
	}
	if s.state == free && (s.prev.is(free) || s.next.is(free)) {
		s.page.pool.noteSeam(s)
	}
}

// split shortens s to n bytes and returns the rest. Neither is filed.
func (h *heap) split(s *span, n int) *span {
	rest := h.spareSpans
	if rest == nil {
		rest = new(span)
	}
	h.spareSpans = rest.next
	rest.prev, rest.next = s, s.next
	rest.page, rest.line, rest.tick, rest.state = s.page, s.line, s.tick, s.state
	rest.off, rest.len = s.off+n, s.len-n
	if s.next != nil {
		s.next.prev = rest
	}
	s.next, s.len = rest, n
	return rest
}

// absorb extends s over its successor. Neither is filed.
func (h *heap) absorb(s *span) {
	gone := s.next
	s.len += gone.len
	s.tick = max(s.tick, gone.tick)
	s.next = gone.next
	if s.next != nil {
		s.next.prev = s
	}
	gone.state, gone.next = retired, h.spareSpans
	h.spareSpans = gone
}

// take returns the bytes from lo to hi of a free span or a hole as a taken
// span. What is left on either side stays as it was.
func (h *heap) take(s *span, lo, hi int) *span {
	s.unfile()
	if lo > s.off {
		left := s
		s = h.split(left, lo-left.off)
		h.file(left)
	}
	if hi < s.end() {
		h.file(h.split(s, hi-lo))
	}
	s.state = taken
	return s
}

// give turns a taken span into a free span or a hole, merged with neighbours
// of its kind. Free spans of different timelines stay apart.
func (h *heap) give(s *span, st state) {
	s.state = st
	if n := s.next; n.is(st) && (n.line == s.line || st == hole) {
		n.unfile()
		h.absorb(s)
	}
	if p := s.prev; p.is(st) && (p.line == s.line || st == hole) {
		p.unfile()
		h.absorb(p)
		s = p
	}
	h.file(s)
}
