package collective

import (
	"context"
	"slices"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
)

// Graph is a Comm whose ranks are joined by directed edges, for the calls that take a
// [Neighborhood]. Calls that take a *Comm, such as [Send], take g.Comm.
//
// An edge may lead from a rank to itself. Where several lead from one rank to another, the
// first in the sender's list is the first in the receiver's, and so on. An entry that is
// [NoRank] has a block in the buffers, which is neither sent nor written.
type Graph struct {
	*Comm
	neighbors call.Neighbors
}

var graphLabel = mismatch.NewLabel("NewGraph")

// NewGraph is collective, and makes a new Comm in which this rank receives from sources and
// sends to destinations, in the order given. It is an error, on all ranks, if only one end
// of an edge lists it.
func NewGraph(ctx context.Context, c *Comm, sources, destinations []int) (*Graph, error) {
	incoming, err := c.countSources(ctx, sources, destinations)
	if err != nil {
		return nil, err
	}
	for rank, listed := range c.countEdges(sources) {
		if listed != incoming[rank] {
			return nil, c.refuse(ctx, graphLabel, fault.Argumentf("rank %d has rank %d among its sources %d times, but is among that rank's destinations %d times",
				c.at.Rank, rank, listed, incoming[rank]))
		}
	}
	return c.graph(ctx, sources, destinations)
}

// NewGraphTo is [NewGraph] for ranks that know only whom they send to. Their sources are
// found for them, in order of rank.
func NewGraphTo(ctx context.Context, c *Comm, destinations []int) (*Graph, error) {
	incoming, err := c.countSources(ctx, nil, destinations)
	if err != nil {
		return nil, err
	}
	var sources []int
	for rank, n := range incoming {
		for range n {
			sources = append(sources, rank)
		}
	}
	return c.graph(ctx, sources, destinations)
}

// countSources checks the lists, and returns how many edges each rank has to this one.
func (c *Comm) countSources(ctx context.Context, sources, destinations []int) ([]int, error) {
	for _, rank := range slices.Concat(sources, destinations) {
		if rank != NoRank && (rank < 0 || rank >= c.at.Size) {
			return nil, c.refuse(ctx, graphLabel, fault.Argumentf("rank %d is not among the communicator's %d", rank, c.at.Size))
		}
	}
	return c.parent().Count(ctx, graphLabel, c.countEdges(destinations))
}

func (c *Comm) countEdges(ranks []int) []int {
	counts := make([]int, c.at.Size)
	for _, rank := range ranks {
		if rank != NoRank {
			counts[rank]++
		}
	}
	return counts
}

func (c *Comm) graph(ctx context.Context, sources, destinations []int) (*Graph, error) {
	own, err := c.dup(ctx, graphLabel)
	if err != nil {
		return nil, err
	}
	return &Graph{own, call.GraphNeighbors(sources, destinations)}, nil
}

// Sources returns the ranks that this one receives from.
func (g *Graph) Sources() []int { return slices.Clone(g.neighbors.Sources) }

// Destinations returns the ranks that this one sends to.
func (g *Graph) Destinations() []int { return slices.Clone(g.neighbors.Destinations) }

func (g *Graph) neighborhood() (*Comm, *call.Neighbors) { return g.Comm, &g.neighbors }
