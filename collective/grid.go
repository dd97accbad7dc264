package collective

import (
	"context"
	"slices"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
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
	dims     []int
	periodic []bool
	faces    call.Neighbors
}

var gridLabel = mismatch.NewLabel("NewGrid")

// NewGrid is collective, and lays the ranks of a new Comm out on a grid of up to
// 16 dimensions. Those given as 0 are chosen to be as equal as possible. Periodic
// says which wrap around; nil means none.
func NewGrid(ctx context.Context, c *Comm, dims []int, periodic []bool) (*Grid, error) {
	g := &Grid{dims: fillDims(c.at.Size, dims), periodic: make([]bool, len(dims))}
	var k engine.Collective
	switch {
	case len(dims) > call.MaxDims:
		call.Refuse(&k, "a grid has at most %d dimensions, not %d", call.MaxDims, len(dims))
	case periodic != nil && len(periodic) != len(dims):
		call.Refuse(&k, "periodic has %d entries for %d dimensions", len(periodic), len(dims))
	case g.dims == nil:
		call.Refuse(&k, "%d ranks do not make a grid of %v; a dimension given as 0 is chosen to fit", c.at.Size, dims)
	}
	if k.Err != nil {
		return nil, c.refuse(ctx, gridLabel, k.Err)
	}
	copy(g.periodic, periodic)
	shape := slices.Clone(g.dims)
	for d, wraps := range periodic {
		if wraps {
			shape[d] = -shape[d]
		}
	}
	var err error
	if g.Comm, err = c.dup(ctx, gridLabel, shape...); err != nil {
		return nil, err
	}
	var faces []int
	for d := range dims {
		lower, higher := g.Shift(d, 1)
		faces = append(faces, lower, higher)
	}
	g.faces = call.GridNeighbors(faces)
	return g, nil
}

func (g *Grid) neighborhood() (*Comm, *call.Neighbors) { return g.Comm, &g.faces }

// fillDims replaces zeros so that the product is size, or returns nil.
func fillDims(size int, dims []int) []int {
	free := 0
	for _, n := range dims {
		switch {
		case n == 0:
			free++
		case n < 0 || size%n != 0:
			return nil
		default:
			size /= n
		}
	}
	factors, ok := factorize(size, free, size)
	if !ok {
		return nil
	}
	filled := append([]int{}, dims...)
	for d := range filled {
		if filled[d] == 0 {
			filled[d], factors = factors[0], factors[1:]
		}
	}
	return filled
}

// factorize writes n as count descending factors of at most limit, with the first
// ones as small as can be.
func factorize(n, count, limit int) ([]int, bool) {
	if count == 0 {
		return nil, n == 1
	}
	for f := 1; f <= min(n, limit); f++ {
		if n%f != 0 {
			continue
		}
		if rest, ok := factorize(n/f, count-1, f); ok {
			return append([]int{f}, rest...), true
		}
	}
	return nil, false
}

// Dims returns the grid's extent in each dimension.
func (g *Grid) Dims() []int { return slices.Clone(g.dims) }

// Coords returns a rank's place.
func (g *Grid) Coords(rank int) []int {
	coords := make([]int, len(g.dims))
	for d, n := range slices.Backward(g.dims) {
		coords[d], rank = rank%n, rank/n
	}
	return coords
}

// RankAt returns the rank at a place, which may be [NoRank].
func (g *Grid) RankAt(coords []int) (rank int) {
	for d, n := range g.dims {
		at := coords[d]
		if g.periodic[d] {
			at = (at%n + n) % n
		}
		if at < 0 || at >= n {
			return NoRank
		}
		rank = rank*n + at
	}
	return rank
}

// Shift returns the ranks that this one receives from and sends to when data moves
// some steps along a dimension. Either may be [NoRank].
func (g *Grid) Shift(dim, steps int) (from, to int) {
	coords := g.Coords(g.at.Rank)
	coords[dim] -= steps
	from = g.RankAt(coords)
	coords[dim] += 2 * steps
	return from, g.RankAt(coords)
}

// Sub is collective. It returns the grid of the ranks that differ from this one only
// in the given dimensions, such as its row.
func (g *Grid) Sub(ctx context.Context, keep ...int) (*Grid, error) {
	corner := g.Coords(g.at.Rank)
	dims, periodic := []int{}, []bool{}
	for d := range corner {
		if slices.Contains(keep, d) {
			corner[d], dims, periodic = 0, append(dims, g.dims[d]), append(periodic, g.periodic[d])
		}
	}
	if len(dims) != len(keep) {
		g.Revoke(fault.Argumentf("in Sub: %v are not distinct dimensions of a grid of %v", keep, g.dims))
	}
	part, err := g.Split(ctx, g.RankAt(corner), 0)
	if err != nil {
		return nil, err
	}
	defer part.Free()
	return NewGrid(ctx, part, dims, periodic)
}
