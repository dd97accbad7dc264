package arena

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// A lane is what the arena knows about one stream.
//
// Freeing records no event. It stamps the span with the lane and the next tick
// of the arena's clock, and the same lane may reuse the span at once. Only when
// another lane or the driver wants it is an event recorded, which then covers
// every tick so far.
type lane struct {
	stream  device.Stream
	free    [poolCount]index
	waiters int              // reservations that have let go of the lock to call a hook
	done    uint64           // the host has seen the work up to this tick finish
	after   map[*lane]uint64 // the stream waits for these lanes up to these ticks
}

func (h *heap) laneOf(s device.Stream) (*lane, error) {
	if s == h.last.stream {
		return h.last, nil
	}
	if s == nil {
		return nil, fmt.Errorf("arena: %w: nil stream", ErrInvalid)
	}
	l := h.lanes[s]
	if l == nil {
		if len(h.laneOrder) >= h.laneLimit {
			h.pruneLanes()
		}
		l = h.addLane(s)
	}
	h.last = l
	return l, nil
}

func (h *heap) addLane(s device.Stream) *lane {
	l := &lane{stream: s, after: map[*lane]uint64{}}
	h.lanes[s] = l
	h.laneOrder = append(h.laneOrder, l)
	return l
}

// pruneLanes forgets the streams that no span refers to, so that a program
// which makes streams as it goes does not collect them here.
func (h *heap) pruneLanes() {
	keep := map[*lane]bool{h.mover: true}
	for pg := range h.pages() {
		for s := pg.first; s != nil; s = s.next {
			keep[s.lane] = keep[s.lane] || s.state != hole
			if s.owner != nil {
				for _, l := range s.owner.guests {
					keep[l] = true
				}
			}
		}
	}
	h.laneOrder = slices.DeleteFunc(h.laneOrder, func(l *lane) bool {
		drop := !keep[l] && l.waiters == 0
		if drop {
			delete(h.lanes, l.stream)
		}
		clear(l.after)
		return drop
	})
	h.laneLimit = 2*len(h.laneOrder) + 16
}

func (h *heap) tick() uint64 {
	h.clock++
	return h.clock
}

// order makes later work on to follow the work on from up to tick.
func (h *heap) order(from, to *lane, tick uint64) error {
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

// settle blocks until the work on l up to tick is done.
func (h *heap) settle(l *lane, tick uint64) error {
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
	for _, l := range h.laneOrder {
		l.done = h.clock
	}
	return nil
}

// adopt hands a taken span to lane l.
func (h *heap) adopt(s *span, l *lane) error {
	if s.lane == l {
		return nil
	}
	if err := h.order(s.lane, l, s.tick); err != nil {
		return err
	}
	if s.tick <= s.lane.done {
		s.tick = 0
	} else {
		s.tick = h.tick() // l's stream now stands for the earlier use
	}
	s.lane = l
	return nil
}

// lends reports whether l can be made to wait for the last use of s.
func (s *span) lends(l *lane) bool {
	return s.lane == l || s.tick <= s.lane.done || !s.lane.stream.Capturing()
}

func (p *pool) noteSeam(s *span) {
	if s.listed&(1<<p.id) == 0 {
		s.listed |= 1 << p.id
		p.seams = append(p.seams, s)
	}
}

// joinLanes merges into l the pool's neighbouring free spans that belong to
// different lanes.
func (h *heap) joinLanes(p *pool, l *lane) (err error) {
	seams := p.seams
	p.seams = nil
	for _, seam := range seams {
		seam.listed &^= 1 << p.id
	}
	for _, seam := range seams {
		if seam.state != free || seam.page.pool != p || seam.page.guards > 0 || !seam.prev.is(free) && !seam.next.is(free) {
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
