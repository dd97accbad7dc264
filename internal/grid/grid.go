// Package grid is the geometry of ranks on a Cartesian grid. It is pure.
package grid

import (
	"slices"

	"github.com/rankwire/rankwire/internal/engine"
)

// Shape is a grid in which the last coordinate varies fastest. It never changes.
type Shape struct {
	Dims     []int
	Periodic []bool
}

// Signed describes the shape in one list, in which the dimensions that wrap are negative.
func (s Shape) Signed() []int {
	signed := append([]int{}, s.Dims...)
	for d, wraps := range s.Periodic {
		if wraps {
			signed[d] = -signed[d]
		}
	}
	return signed
}

// Coords returns a rank's place.
func (s Shape) Coords(rank int) []int {
	coords := make([]int, len(s.Dims))
	for d, n := range slices.Backward(s.Dims) {
		coords[d], rank = rank%n, rank/n
	}
	return coords
}

// RankAt returns the rank at a place, which may be engine.NoRank.
func (s Shape) RankAt(coords []int) (rank int) {
	for d, n := range s.Dims {
		at := coords[d]
		if s.Periodic[d] {
			at = (at%n + n) % n
		}
		if at < 0 || at >= n {
			return engine.NoRank
		}
		rank = rank*n + at
	}
	return rank
}

// Shift returns whom a rank receives from and sends to when data moves some steps along a dimension.
func (s Shape) Shift(rank, dim, steps int) (from, to int) {
	coords := s.Coords(rank)
	coords[dim] -= steps
	from = s.RankAt(coords)
	coords[dim] += 2 * steps
	return from, s.RankAt(coords)
}

// Faces lists a rank's lower and higher neighbour in each dimension.
func (s Shape) Faces(rank int) (faces []int) {
	for d := range s.Dims {
		lower, higher := s.Shift(rank, d, 1)
		faces = append(faces, lower, higher)
	}
	return faces
}

// Sub returns the shape of the ranks that differ from one only in the kept dimensions, and the
// lowest of those ranks.
func (s Shape) Sub(rank int, keep func(dim int) bool) (sub Shape, first int) {
	corner := s.Coords(rank)
	for d := range corner {
		if keep(d) {
			corner[d] = 0
			sub.Dims, sub.Periodic = append(sub.Dims, s.Dims[d]), append(sub.Periodic, s.Periodic[d])
		}
	}
	return sub, s.RankAt(corner)
}
