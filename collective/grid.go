package collective

import (
	"context"
	"slices"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/grid"
)

// Grid is a Comm whose ranks lie on a Cartesian grid, with the last coordinate
// varying fastest. Calls that take a *Comm, such as [Send], take g.Comm.
//
// Each rank has two faces in each dimension: face 2d looks toward lower
// coordinates in dimension d, and face 2d+1 toward higher ones. In the neighbour
// collectives, block f of src leaves through face f, and block f of dst comes in
// through it. A face at an edge that does not wrap leaves its block of dst alone.
type Grid struct {
	*Comm
	shape grid.Shape
	faces call.Neighbors
}

var gridLabel = mismatch.NewLabel("NewGrid")

// NewGrid is collective, and lays the ranks of a new Comm out on a grid of up to
// 16 dimensions. Those given as 0 are chosen to be as equal as possible. Periodic
// says which wrap around; nil means none.
func NewGrid(ctx context.Context, c *Comm, dims []int, periodic []bool) (*Grid, error) {
	g := &Grid{shape: grid.Shape{Dims: grid.Fill(c.at.Size, dims), Periodic: make([]bool, len(dims))}}
	var k engine.Collective
	switch {
	case len(dims) > call.MaxDims:
		call.Refuse(&k, "a grid has at most %d dimensions, not %d", call.MaxDims, len(dims))
	case periodic != nil && len(periodic) != len(dims):
		call.Refuse(&k, "periodic has %d entries for %d dimensions", len(periodic), len(dims))
	case g.shape.Dims == nil:
		call.Refuse(&k, "%d ranks do not make a grid of %v; a dimension given as 0 is chosen to fit", c.at.Size, dims)
	}
	if k.Err != nil {
		return nil, c.refuse(ctx, gridLabel, k.Err)
	}
	copy(g.shape.Periodic, periodic)
	var err error
	if g.Comm, err = c.dup(ctx, gridLabel, g.shape.Signed()...); err != nil {
		return nil, err
	}
	g.faces = call.GridNeighbors(g.shape.Faces(g.at.Rank))
	return g, nil
}

func (g *Grid) neighborhood() (*Comm, *call.Neighbors) { return g.Comm, &g.faces }

// Dims returns the grid's extent in each dimension.
func (g *Grid) Dims() []int { return slices.Clone(g.shape.Dims) }

// Coords returns a rank's place.
func (g *Grid) Coords(rank int) []int { return g.shape.Coords(rank) }

// RankAt returns the rank at a place, which may be [NoRank].
func (g *Grid) RankAt(coords []int) (rank int) { return g.shape.RankAt(coords) }

// Shift returns the ranks that this one receives from and sends to when data moves
// some steps along a dimension. Either may be [NoRank].
func (g *Grid) Shift(dim, steps int) (from, to int) { return g.shape.Shift(g.at.Rank, dim, steps) }

// Sub is collective. It returns the grid of the ranks that differ from this one only
// in the given dimensions, such as its row.
func (g *Grid) Sub(ctx context.Context, keep ...int) (*Grid, error) {
	sub, first := g.shape.Sub(g.at.Rank, func(d int) bool { return slices.Contains(keep, d) })
	if len(sub.Dims) != len(keep) {
		g.Revoke(fault.Argumentf("in Sub: %v are not distinct dimensions of a grid of %v", keep, g.shape.Dims))
	}
	part, err := g.Split(ctx, first, 0)
	if err != nil {
		return nil, err
	}
	defer part.Free()
	return NewGrid(ctx, part, sub.Dims, sub.Periodic)
}
