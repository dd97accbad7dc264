package collective_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
)

func TestEveryFormOfTheValueCalls(t *testing.T) {
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		me := c.Rank()
		letters := fill(3, func(to int) string { return fmt.Sprint(me, ">", to) })
		scattered, err := collective.ScatterValue(ctx, c, letters, 1)
		var later string
		var gathered, all, swapped []string
		err = errors.Join(err, collective.WaitAll(ctx, []collective.Request{
			collective.IscatterValue(c, &later, letters, 2), collective.IgatherValue(c, &gathered, letters[0], 0),
			collective.IallgatherValue(c, &all, letters[1]), collective.IalltoallValue(c, &swapped, letters),
		}))
		to := func(rank int) []string { return fill(3, func(from int) string { return fmt.Sprint(from, ">", rank) }) }
		return errors.Join(err, same("scatter", []string{scattered, later}, to(me)[1:]), same("gather", gathered, [][]string{to(0), nil, nil}[me]),
			same("allgather", all, to(1)), same("alltoall", swapped, to(me)))
	})
}

func TestExscan(t *testing.T) {
	collectivetest.Run(t, 4, func(ctx context.Context, c comm) error {
		got, own := []int{-1, -1}, []int{1 << c.Rank()}
		err := errors.Join(collective.Exscan(ctx, c, got[:1], own, collective.Sum), drop(collective.Iexscan(c, got[1:], own, collective.Sum).Wait(ctx)))
		return errors.Join(err, same("sums", got, filled(2, []int{-1, 1, 3, 7}[c.Rank()])))
	})
}

func TestGatherSlicesAndAlltoallSparse(t *testing.T) {
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		me, own := c.Rank(), filled(c.Rank(), c.Rank())
		gathered, err := collective.GatherSlices(ctx, c, own, 1)
		sparse, sparseErr := collective.AlltoallSparse(ctx, c, map[int][]int{(me + 1) % 3: own})
		return errors.Join(err, sparseErr, equal("gather", gathered, [][][]int{nil, {{}, {1}, {2, 2}}, nil}[me]),
			equal("sparse", sparse, map[int][]int{(me + 2) % 3: filled((me+2)%3, (me+2)%3)}))
	})
}

func TestEveryFormOfTheNeighbourCalls(t *testing.T) {
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		g, err := collective.NewGrid(ctx, c, []int{3}, []bool{true})
		if err != nil {
			return err
		}
		me, lower, higher := c.Rank(), (c.Rank()+2)%3, (c.Rank()+1)%3
		counts := []int{1 + lower, 1 + me} // the face above rank r carries 1 + r elements
		src := append(filled(counts[0], 10*me), filled(counts[1], 10*me+1)...)
		gathered, swapped, first, second := make([]int, 2), make([]int, 2), make([]int, len(src)), make([]int, len(src))
		err = errors.Join(collective.NeighborAlltoallv(ctx, g, first, src, counts), collective.WaitAll(ctx, []collective.Request{
			collective.IneighborAllgather(g, gathered, []int{me}), collective.IneighborAlltoall(g, swapped, []int{10 * me, 10*me + 1}),
			collective.IneighborAlltoallv(g, second, src, counts),
		}))
		want := append(filled(counts[0], 10*lower+1), filled(counts[1], 10*higher)...)
		return errors.Join(err, same("allgather", gathered, []int{lower, higher}), same("alltoall", swapped, []int{10*lower + 1, 10 * higher}),
			same("alltoallv", first, want), same("non-blocking alltoallv", second, want))
	})
}
