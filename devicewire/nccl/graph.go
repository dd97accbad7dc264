package nccl

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rankwire/rankwire/device"
)

// A graph holds work of a communicator. NCCL cannot end a communicator while one
// exists, so an abort closes them all.
type graph struct {
	owner *communicator

	mu       sync.Mutex // keeps an abort's Close apart from a replay and from the user's Close
	recorded device.Graph
}

// CanCapture implements [devicewire.Capturer]. A replay could not wait for its
// place among the launches of Concurrent groups.
func (w *wire) CanCapture() bool { return !w.concurrent }

// Capture implements [devicewire.Capturer].
func (w *wire) Capture(s device.Stream, body func() error) (device.Graph, error) {
	recorded, err := s.Capture(body)
	if err != nil {
		return nil, err
	}
	g := &graph{owner: w.communicator, recorded: recorded}
	w.graphsMu.Lock()
	w.graphs[g] = true
	w.graphsMu.Unlock()
	// An abort that began meanwhile has missed this graph, and waits for it.
	if err := w.failed(); err != nil {
		_ = g.Close() // the failure is what matters
		return nil, err
	}
	return g, nil
}

// Replay implements [devicewire.Capturer].
func (w *wire) Replay(_ context.Context, s device.Stream, recorded device.Graph) error {
	g := recorded.(*graph)
	return w.afterLastLaunch(s, func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		if err := w.failed(); err != nil {
			return err
		}
		return s.Replay(g.recorded)
	})
}

func (g *graph) Close() error {
	g.owner.graphsMu.Lock()
	delete(g.owner.graphs, g)
	g.owner.graphsMu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.recorded.Close()
}

func (c *communicator) closeGraphs() {
	c.graphsMu.Lock()
	graphs := slices.Collect(maps.Keys(c.graphs))
	c.graphsMu.Unlock()
	for _, g := range graphs {
		_ = g.Close() // only a faulted device refuses, and it has said so already
	}
}
