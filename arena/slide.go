package arena

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/device"
)

const (
	// A copy may not overlap itself, so blocks slide over a gap in pieces no longer
	// than the gap. A gap that needs more than maxPieces is left where it is, which
	// wastes at most that part of the blocks' bytes.
	maxPieces = 64

	// When even such a gap is needed, blocks go through host memory rather than
	// in more than maxTinyPieces copies of under tinyPiece bytes.
	maxTinyPieces = 1024
	tinyPiece     = 256 << 10
	hostPiece     = 8 * mib
)

// A segment is a sequence of free spans and movable blocks that starts with a free
// span. Sliding its blocks down leaves one gap at its end.
type segment struct {
	first      *span
	end        int
	free, live int
}

// yield returns how many bytes of idle chunks sliding adds, or everything if it
// makes room for the request itself.
func (g segment) yield(q *request) int {
	pg := g.first.page
	if pg.pool == q.pool && g.free >= q.size {
		return everything
	}
	return max(bytesOf(pg.chunksWithin(g.end-g.free, g.end))-g.idle(), 0)
}

// idle returns the bytes of the segment's chunks that are idle already.
func (g segment) idle() (n int) {
	for s := g.first; s != nil && s.off < g.end; s = s.next {
		if s.state == free && s.len >= device.Granule {
			n += bytesOf(s.page.chunksWithin(s.off, s.end()))
		}
	}
	return n
}

// stretchFrom returns the last of the adjacent movable blocks that start with s.
func stretchFrom(s *span) (last *span) {
	for s.next != nil && s.next.movable() {
		s = s.next
	}
	return s
}

// segmentsOf returns the segments between s and the offset end that have blocks
// to slide. Unless thorough, a segment ends before blocks that are too long for
// the gap that would reach them.
func segmentsOf(s *span, end int, thorough bool) (segments []segment) {
	for s != nil && s.off < end {
		if s.state != free {
			s = s.next
			continue
		}
		g := segment{first: s}
		for ; s != nil && s.off < end && (s.state == free || s.movable()); s = s.next {
			if s.state == free {
				g.free += s.len
			} else if last := stretchFrom(s); thorough || last.end()-s.off <= maxPieces*g.free {
				g.live += last.end() - s.off
				s = last
			} else {
				break
			}
			g.end = s.end()
		}
		if g.live > 0 {
			segments = append(segments, g)
		}
	}
	return segments
}

// shortened returns the end part of the segment that has at least want free
// bytes for the least copying per byte. Blocks that live long collect at the
// start, and are mostly left alone.
func (g segment) shortened(want int) segment {
	best, rest := g, g
	for s := g.first; s != nil && s.off < g.end && rest.free >= want && rest.live > 0; s = s.next {
		if s.state != free {
			rest.live -= s.len
			continue
		}
		rest.first = s
		if rest.cost() < best.cost() && s.next.movable() && stretchFrom(s.next).end()-s.end() <= maxPieces*s.len {
			best = rest
		}
		rest.free -= s.len
	}
	return best
}

func (g segment) cost() float64 { return float64(g.live) / float64(g.free) }

// slideSegments is the remedy that slides blocks together where they are.
func (h *heap) slideSegments(q *request, want int) error {
	var segments []segment
	for pg := range h.pages() {
		if pg.pool.compacts() && pg.open {
			segments = append(segments, segmentsOf(pg.first, pg.mem.Len, q.thorough)...)
		}
	}
	slices.SortStableFunc(segments, func(a, b segment) int { return cmp.Compare(a.cost(), b.cost()) })
	for _, g := range segments {
		if short := g.shortened(max(want, q.size)); short.yield(q) >= want {
			g = short
		}
		yield := g.yield(q)
		if yield == 0 && !q.thorough && !g.endsAtHole() {
			continue
		}
		if err := h.slide(g, q.line); err != nil || yield >= want {
			return err
		}
		want -= yield
	}
	return nil
}

// endsAtHole reports whether the segment's gap could be part of a window.
func (g segment) endsAtHole() bool {
	s := g.first
	for s != nil && s.off < g.end {
		s = s.next
	}
	return s.is(hole)
}

// slide moves a segment's blocks down, with copies on l. After an error every
// block has its bytes, whether or not it has moved.
func (h *heap) slide(g segment, l *timeline) error {
	now := h.tick()
	gap := h.take(g.first, g.first.off, g.first.end())
	err := h.adopt(gap, l)
	for err == nil && gap.end() < g.end {
		if gap.next.state == free {
			err = h.absorbFree(gap)
		} else {
			err = h.slideStretch(gap, l, now)
		}
	}
	h.give(gap, free)
	return err
}

// absorbFree extends a taken gap over the free span after it.
func (h *heap) absorbFree(gap *span) error {
	next := h.take(gap.next, gap.next.off, gap.next.end())
	if err := h.adopt(next, gap.line); err != nil {
		h.give(next, free)
		return err
	}
	h.absorb(gap)
	return nil
}

// slideStretch exchanges a taken gap of l with the adjacent blocks after it.
func (h *heap) slideStretch(gap *span, l *timeline, now uint64) error {
	first, last := gap.next, stretchFrom(gap.next)
	var blocks []*record
	for s := first; s != last.next; s = s.next {
		blocks = append(blocks, s.owner)
	}
	if err := h.awaitUsers(blocks, l, now); err != nil {
		return err
	}
	both := extent{gap.page, gap.off, last.end()}
	err := h.shiftDown(l.stream, both.buffer(), gap.len)
	gap.tick = h.tick()
	if err != nil {
		return errors.Join(err, h.settle(l, h.tick())) // the blocks' own streams have not waited for the copies
	}
	before, after := gap.prev, last.next
	gap.page.link(before, first)
	gap.page.link(last, gap)
	gap.page.link(gap, after)
	for _, r := range blocks {
		r.span.off -= gap.len
	}
	gap.off = last.end()
	return h.handBack(blocks, l)
}

// link makes b follow a. Either may be nil, for an end of the page.
func (pg *page) link(a, b *span) {
	if a == nil {
		pg.first = b
	} else {
		a.next = b
	}
	if b != nil {
		b.prev = a
	}
}

// shiftDown moves the bytes of b, from offset by on, to its start. If a copy
// fails, it takes back those before it.
func (h *heap) shiftDown(s device.Stream, b device.Buffer, by int) error {
	n, size, move := b.Len-by, by, s.Copy
	if n > maxTinyPieces*by && by < tinyPiece {
		size = min(n, hostPiece)
		host := make([]byte, size)
		move = func(dst, src device.Buffer) error {
			if err := s.Download(host[:src.Len], src); err != nil {
				return err
			}
			return s.Upload(dst, host[:src.Len])
		}
	}
	for off := 0; off < n; off += size {
		length := min(size, n-off)
		h.work.Copies++
		err := move(b.Slice(off, length), b.Slice(off+by, length))
		if err == nil {
			continue
		}
		for back := off - size; back >= 0; back -= size {
			err = errors.Join(err, move(b.Slice(back+by, size), b.Slice(back, size)))
		}
		return fmt.Errorf("arena: sliding %d bytes: %w", n, err)
	}
	return nil
}
