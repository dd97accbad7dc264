package ring

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
)

// A Graph is the recorded work for one block. It reads slots, never resident
// blocks, so it serves every block that has the same slot, wherever that block
// lives by then.
type Graph struct {
	schedule *Schedule
	graph    device.Graph
	block    int // that was fetched while recording
	rings    []capturedRing
}

type capturedRing struct {
	*Ring
	generation int
}

// Capture records the work that body queues on stream, as
// [device.Stream.Capture] does. Body gets its addresses from [Ring.Fetch], for
// one stored block of any of the schedule's rings, and must not use tensors that
// were fetched earlier. Meanwhile nothing is evicted, and the arena only adds
// memory. Other arena blocks that the graph uses must stay held or guarded.
func (s *Schedule) Capture(stream device.Stream, body func() error) (*Graph, error) {
	g := &Graph{schedule: s, block: none}
	if err := s.setRecording(stream, g); err != nil {
		return nil, fmt.Errorf("ring: capture: %w", err)
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.recording = nil
	}()
	s.pool.countRecording(1)
	defer s.pool.countRecording(-1)
	defer s.pool.arena.Restrict(arena.AddOnly)()
	var err error
	g.graph, err = stream.Capture(body)
	if err != nil {
		return nil, fmt.Errorf("ring: capture: %w", err)
	}
	return g, nil
}

func (s *Schedule) setRecording(stream device.Stream, g *Graph) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(stream, 0); err != nil {
		return err
	}
	if s.recording != nil {
		return fmt.Errorf("%w: the schedule is recording already", ErrGraph)
	}
	s.drain() // the copiers wait for events, which a driver may refuse during a capture
	s.recording = g
	return nil
}

// note returns the addresses of a block's slot to the graph that is recording.
func (g *Graph) note(r *Ring, block int) ([]device.Buffer, error) {
	if g.block != none && g.block != block {
		return nil, fmt.Errorf("%w: the graph has fetched block %d, and can serve only one at a time", ErrGraph, g.block)
	}
	g.block, r.captured = block, true
	if c := (capturedRing{r, r.generation}); !slices.Contains(g.rings, c) {
		g.rings = append(g.rings, c)
	}
	return r.slotOf(block).tensors, nil
}

// Replay fetches a block into the slots of the rings that the graph reads, and
// queues the graph on stream. The block must have the slot of the one that was
// recorded. A graph is refused once those rings have allocated anew. Replay
// blocks as [Ring.Fetch] does, and after an error the graph has not been queued.
func (g *Graph) Replay(ctx context.Context, stream device.Stream, block int) error {
	s := g.schedule
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(stream, block); err != nil {
		return fmt.Errorf("ring: replay of block %d: %w", block, err)
	}
	for _, c := range g.rings {
		var err error
		switch {
		case block%s.slots != g.block%s.slots:
			err = fmt.Errorf("%w: it has slot %d, and the graph reads slot %d", ErrGraph, block%s.slots, g.block%s.slots)
		case c.generation != c.Ring.generation:
			err = fmt.Errorf("%w: the slots that the graph reads have been freed", ErrGraph)
		default:
			_, err = c.fetch(ctx, stream, block, true)
		}
		if err != nil {
			return c.wrap("replay", block, err)
		}
	}
	if err := stream.Replay(g.graph); err != nil {
		return fmt.Errorf("ring: replay of block %d: %w", block, err)
	}
	return nil
}

// Close releases the graph.
func (g *Graph) Close() error { return g.graph.Close() }
