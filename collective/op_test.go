package collective_test

import (
	"context"
	"errors"
	"testing"

	"github.com/rankwire/rankwire/collective"
)

// mixed is made of two types of number.
type mixed struct {
	Mass  float64
	Count int64
}

type moments struct {
	Mass     float64
	Momentum [2]float64
}

func TestBuiltInOperatorsOnArraysAndStructs(t *testing.T) {
	value := func(rank, i int) moments {
		return moments{float64(i + rank), [2]float64{float64((i + rank) % 3), float64(-rank)}}
	}
	each := func(f func(a, b float64) float64) func(a, b moments) moments {
		return func(a, b moments) moments {
			return moments{f(a.Mass, b.Mass), [2]float64{f(a.Momentum[0], b.Momentum[0]), f(a.Momentum[1], b.Momentum[1])}}
		}
	}
	add, least := each(func(a, b float64) float64 { return a + b }), each(func(a, b float64) float64 { return min(a, b) })
	whole := collective.SliceFunc("add", true, func(dst, a, b []moments) {
		for i := range dst {
			dst[i] = add(a[i], b[i])
		}
	})
	everywhere(t, 3, func(ctx context.Context, c comm) (err error) {
		for _, n := range []int{1, 3000} {
			err = errors.Join(err, tryAll(ctx, c, n, collective.Sum, value, add), tryAll(ctx, c, n, collective.Min, value, least), tryAll(ctx, c, n, whole, value, add))
		}
		grid, counts := make([][5000]int16, 1), []int{0, 2, 1}
		grid[0][4999-c.Rank()] = 7
		share := make([][2]int8, counts[c.Rank()])
		err = errors.Join(err, collective.Allreduce(ctx, c, grid, grid, collective.Max),
			collective.ReduceScatterv(ctx, c, share, [][2]int8{{1, 2}, {3, 4}, {5, 6}}, counts, collective.Sum))
		return errors.Join(err, same("one large element", grid[0][4996:], []int16{0, 7, 7, 7}),
			same("uneven shares", share, [][][2]int8{{}, {{3, 6}, {9, 12}}, {{15, 18}}}[c.Rank()]))
	})
}
