package arena

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// A timeline is what the arena knows about one stream.
//
// Freeing records no event. It stamps the span with the timeline and the next tick
// of the arena's clock, and the same timeline may reuse the span at once. Only when
// another timeline or the driver wants it is an event recorded, which then covers
// every tick so far.
type timeline struct {
	stream  device.Stream
	free    [poolCount]index
	waiters int                  // reservations that have let go of the lock to call a hook
	done    uint64               // the host has seen the work up to this tick finish
	after   map[*timeline]uint64 // the stream waits for these timelines up to these ticks
}

func (h *heap) timelineOf(s device.Stream) (*timeline, error) {
	if s == h.last.stream {
		return h.last, nil
	}
	if s == nil {
		return nil, fmt.Errorf("arena: %w: nil stream", ErrInvalid)
	}
	l := h.byStream[s]
	if l == nil {
		if len(h.lines) >= h.lineLimit {
			h.pruneTimelines()
		}
		l = h.addTimeline(s)
	}
	h.last = l
	return l, nil
}

func (h *heap) addTimeline(s device.Stream) *timeline {
	l := &timeline{stream: s, after: map[*timeline]uint64{}}
	h.byStream[s] = l
	h.lines = append(h.lines, l)
	return l
}

// pruneTimelines forgets the streams that no span refers to, so that a program
// which makes streams as it goes does not collect them here.
func (h *heap) pruneTimelines() {
	keep := map[*timeline]bool{h.mover: true}
	for pg := range h.pages() {
		for s := pg.first; s != nil; s = s.next {
			keep[s.line] = keep[s.line] || s.state != hole
			if s.owner != nil {
				for _, l := range s.owner.guests {
					keep[l] = true
				}
			}
		}
	}
	h.lines = slices.DeleteFunc(h.lines, func(l *timeline) bool {
		drop := !keep[l] && l.waiters == 0
		if drop {
			delete(h.byStream, l.stream)
		}
		clear(l.after)
		return drop
	})
	h.lineLimit = 2*len(h.lines) + 16
}

func (h *heap) tick() uint64 {
	h.clock++
	return h.clock
}

// order makes later work on to follow the work on from up to tick.
func (h *heap) order(from, to *timeline, tick uint64) error {
	if from == to || tick <= from.done || tick <= to.after[from] {
		return nil
	}
	recording := to.stream.Capturing()
	switch {
	case from.stream.Capturing() && !recording:
		return fmt.Errorf("arena: %w: the memory was last used on a stream that is recording a graph", ErrForbidden)
	case recording && !from.stream.Capturing():
		return h.settle(from, tick) // a graph cannot wait for work outside it
	}
	h.work.Waits++
	err := from.stream.Record(h.event)
	if err == nil {
		err = to.stream.Wait(h.event)
	}
	if err == nil && !recording {
		to.after[from] = h.clock
	}
	return h.orSync(err)
}

// orderOrSync makes later work on to follow all that is queued on from, for a
// caller that cannot back out. If the streams cannot be ordered, it waits for
// the whole device.
func (h *heap) orderOrSync(from, to *timeline) error {
	err := h.order(from, to, h.tick())
	if err != nil && !errors.Is(err, ErrForbidden) {
		return h.settleAll()
	}
	return err
}

// settle blocks until the work on l up to tick is done.
func (h *heap) settle(l *timeline, tick uint64) error {
	if tick <= l.done {
		return nil
	}
	h.work.Waits++
	err := l.stream.Sync(context.Background())
	if err == nil {
		l.done = h.clock
	}
	return h.orSync(err)
}

// orSync handles the result of waiting for a stream. The work of a closed
// stream still runs, and only the device as a whole can wait for it.
func (h *heap) orSync(err error) error {
	if errors.Is(err, device.ErrClosed) {
		return h.settleAll()
	}
	if err != nil {
		return fmt.Errorf("arena: waiting for a stream: %w", err)
	}
	return nil
}

// settleAll blocks until all work on the device is done.
func (h *heap) settleAll() error {
	if err := h.dev.Sync(); err != nil {
		return fmt.Errorf("arena: waiting for the device: %w", err)
	}
	for _, l := range h.lines {
		l.done = h.clock
	}
	return nil
}

// adopt hands a taken span to timeline l.
func (h *heap) adopt(s *span, l *timeline) error {
	if s.line == l {
		return nil
	}
	if err := h.order(s.line, l, s.tick); err != nil {
		return err
	}
	if s.tick <= s.line.done {
		s.tick = 0
	} else {
		s.tick = h.tick() // l's stream now stands for the earlier use
	}
	s.line = l
	return nil
}

// lends reports whether l can be made to wait for the last use of s.
func (s *span) lends(l *timeline) bool {
	return s.line == l || s.tick <= s.line.done || !s.line.stream.Capturing()
}

// noteSeam remembers a seam: a place where free spans of two timelines meet, and
// so are not merged.
func (p *pool) noteSeam(s *span) {
	if s.listed&(1<<p.id) == 0 {
		s.listed |= 1 << p.id
		p.seams = append(p.seams, s)
	}
}

// joinSeams merges into l the pool's neighbouring free spans that belong to
// different timelines.
func (h *heap) joinSeams(p *pool, l *timeline) (err error) {
	seams := p.seams
	p.seams = nil
	for _, seam := range seams {
		seam.listed &^= 1 << p.id
	}
	for _, seam := range seams {
		if seam.state != free || seam.page.pool != p || seam.page.whole && seam.page.guards > 0 || !seam.prev.is(free) && !seam.next.is(free) {
			continue // it has changed since
		}
		first := seam
		for first.prev.is(free) {
			first = first.prev
		}
		// What cannot be adopted now is noted again as it is filed.
		var run []*span
		for s := first; s.is(free); s = s.next {
			run = append(run, h.take(s, s.off, s.end()))
		}
		for _, s := range run {
			if err == nil && s.lends(l) {
				err = h.adopt(s, l)
			}
			h.give(s, free)
		}
	}
	return err
}

func (h *heap) joinAllSeams(l *timeline) error {
	for i := range h.pools {
		if err := h.joinSeams(&h.pools[i], l); err != nil {
			return err
		}
	}
	return nil
}
