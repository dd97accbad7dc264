package collective_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
)

func backward[T any](s []T) collective.View[T] {
	return collective.ViewOf(s, collective.Strided(len(s)-1, len(s), 1, -1))
}

func TestBadLayouts(t *testing.T) {
	cases := map[string]collective.Layout{
		"Range(-1, 2)":                collective.Range(-1, 2),
		"negative count or index":     collective.Strided(1, 3, 1, -1),
		"or is too large":             collective.Strided(0, 1<<40, 1, 1<<40),
		"other dimensions":            collective.Block([]int{4, 4}, []int{0}, []int{1, 1}),
		"does not lie in an array":    collective.Block([]int{4, 4}, []int{0, 2}, []int{1, math.MaxInt}),
		"negative extent, or is too":  collective.Block([]int{1 << 40, 1 << 40}, []int{0, 0}, []int{1, 1}),
		"entry 1 of an indexed list":  collective.Parts(collective.Range(0, 1), collective.Indexed([]int{0, -3})),
		"2 counts have 1 displacemen": collective.Displaced([]int{1, 1}, []int{0}),
		"index 16 of a slice of leng": collective.Indexed([]int{3, 16}),
		"picks an element twice":      collective.Strided(0, 2, 3, 2),
	}
	collectivetest.Run(t, 2, func(ctx context.Context, c comm) (err error) {
		for text, l := range cases {
			bad := collective.ViewOf(make([]int, 16), l)
			for _, got := range []error{
				drop(collective.RecvView(ctx, c, bad, 0, 0)), drop(collective.IrecvView(c, bad, 0, 0).Wait(ctx)),
				drop(collective.SendrecvView(ctx, c, bad, 0, 0, bad, 0, 0)), collective.CopyView(bad, bad),
			} {
				err = errors.Join(err, is(got, collective.ErrArgument), mentions(got, text))
			}
		}
		bad := collective.ViewOf([]int{}, collective.Range(0, 1))
		err = errors.Join(err, is(collective.SendView(ctx, c, bad, 0, 0), collective.ErrArgument), is(drop(collective.IsendView(c, bad, 0, 0).Wait(ctx)), collective.ErrArgument),
			is(collective.Range(0, -1).Err(), collective.ErrArgument), c.Err(), drop(c.Agree(ctx, true)))
		if c.Rank() == 1 {
			bad = collective.Whole([]int{0})
		}
		return errors.Join(err, is(collective.AllreduceView(ctx, c, bad, bad, collective.Sum), collective.ErrRevoked, collective.ErrArgument))
	})
}

func TestAViewThatIsTooShortIsUntouched(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, c comm) error {
		if c.Rank() == 0 {
			return collective.SendView(ctx, c, backward(filled(50_000, 1)), 1, 0)
		}
		buf := make([]int, 100_000)
		s, err := collective.RecvView(ctx, c, collective.ViewOf(buf, collective.Strided(0, 49_999, 1, 2)), 0, 0)
		return errors.Join(is(err, collective.ErrTruncated), equal("count", s.Count, 50_000), same("buffer", buf, make([]int, len(buf))))
	})
}

// The message is next in its queue, where a receive looks before it is matched.
func TestAStridedReceiveOfAMessageThatHasComeIsChecked(t *testing.T) {
	const room = 3
	sent := make(chan int, 1)
	newWorld(t, "shm", 2, nil).Run(func(ctx context.Context, c comm) (err error) {
		for round := 0; round < 16 && err == nil; round++ {
			n, blocking := room-1+round%4, round/4%2 == 0
			if c.Rank() == 0 {
				err = collective.Send(ctx, c, []int{1, 2, 3, 4, 5}[:n], 1, round)
				sent <- round
				err = errors.Join(err, c.Barrier(ctx))
				continue
			}
			got := make([]int, 2*room)
			view := collective.ViewOf(got, collective.Strided(0, room, 1, 2))
			var s collective.Status
			<-sent
			if blocking {
				s, err = collective.RecvView(ctx, c, view, 0, collective.AnyTag)
			} else {
				s, err = collective.IrecvView(c, view, 0, round).Wait(ctx)
			}
			want := make([]int, 2*room)
			if n > room {
				err = is(err, collective.ErrTruncated)
			} else {
				copy(want, []int{1, 0, 2, 0, 3}[:2*n-1])
				err = errors.Join(err, same("count and tag", []int{s.Count, s.Tag}, []int{n, round}))
			}
			err = errors.Join(err, same("buffer", got, want), c.Barrier(ctx))
		}
		return err
	})
}

func TestDisplacementsAndEqualBlocks(t *testing.T) {
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		me := c.Rank()
		placed, matrix := make([]int, 9), fill(6, func(i int) int { return 10*me + i })
		placed[7-3*me] = me + 1
		blocks := collective.ViewOf(placed, collective.Displaced([]int{1, 1, 1}, []int{7, 4, 1}))
		err := errors.Join(collective.AllgatherView(ctx, c, blocks, collective.Whole(placed[7-3*me:][:1])),
			collective.AlltoallView(ctx, c, collective.Whole(matrix), backward(matrix)))
		first := 5 - 2*me
		return errors.Join(err, same("in place", placed, []int{0, 3, 0, 0, 2, 0, 0, 1, 0}),
			same("equal blocks", matrix, []int{first, first - 1, first + 10, first + 9, first + 20, first + 19}))
	})
}

func TestCopyView(t *testing.T) {
	s := fill(5000, func(i int) int { return i })
	err := errors.Join(collective.CopyView(collective.Whole(s), backward(s)), same("reversed", s, fill(len(s), func(i int) int { return len(s) - 1 - i })),
		is(collective.CopyView(collective.Whole(s[1:]), backward(s)), collective.ErrArgument))
	if err != nil {
		t.Error(err)
	}
}

func TestReleaseRefusesMemoryUnderAView(t *testing.T) {
	collectivetest.Run(t, 1, func(ctx context.Context, c comm) error {
		buf, err := collective.Alloc[int](c, 100)
		r := collective.IrecvView(c, backward(buf), 0, 0)
		return errors.Join(err, is(collective.Release(c, buf), collective.ErrArgument), collective.Send(ctx, c, []int{1}, 0, 0), drop(r.Wait(ctx)), collective.Release(c, buf))
	})
}

func TestWarmViewsAndGraphsDoNotAllocate(t *testing.T) {
	for _, wiring := range []string{"inproc", "tcp"} {
		for _, n := range []int{3, largeForAllocations(50_000)} {
			newWorld(t, wiring, 2, nil).Run(func(ctx context.Context, c comm) error {
				peer := peerOf(c)
				g, err := collective.NewGraphTo(ctx, c, []int{peer, peer})
				array, in, out := make([]float64, 4*n), make([][]float64, 2), [][]float64{make([]float64, n), nil}
				column := func(j int) collective.Layout { return collective.Strided(j, n, 1, 4) }
				halos, faces := collective.ViewOf(array, collective.Parts(column(0), column(3))), collective.ViewOf(array, collective.Parts(column(1), column(2)))
				evens, odds := collective.ViewOf(array, collective.Strided(0, 2*n, 1, 2)), collective.ViewOf(array, collective.Strided(1, 2*n, 1, 2))
				step := func() {
					err = cmp.Or(err, collective.NeighborAlltoallView(ctx, g, halos, faces), collective.NeighborSlices(ctx, g, in, out),
						collective.NeighborAlltoallView(ctx, g, evens, odds),
						drop(collective.SendrecvView(ctx, c, halos, peer, 0, faces, peer, 0)), collective.AllreduceView(ctx, c, halos, faces, collective.Sum))
				}
				allocations := steadyAllocations(c, step)
				return errors.Join(err, equal("allocations over "+wiring, allocations, 0))
			})
		}
	}
}

func TestAReductionTakesAListOfOneElement(t *testing.T) {
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		all, rooted, src := []int{-1, -1, -1}, []int{-1, -1, -1}, collective.ViewOf([]int{100, 200, 1}, collective.Indexed([]int{2}))
		second := collective.Indexed([]int{1})
		return errors.Join(collective.AllreduceView(ctx, c, collective.ViewOf(all, second), src, collective.Sum), same("all", all, []int{-1, 3, -1}),
			collective.ReduceView(ctx, c, collective.ViewOf(rooted, second), src, collective.Sum, 0), same("rooted", rooted, []int{-1, []int{3, -1, -1}[c.Rank()], -1}))
	})
}

func TestTheRootOfABcastMayPickAnElementTwice(t *testing.T) {
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		buf, picks, want := []int{0, 0}, collective.Range(0, 2), []int{7, 7}
		if c.Rank() == 1 {
			buf, picks, want = []int{6, 7}, collective.Indexed([]int{1, 1}), []int{6, 7}
		}
		return errors.Join(collective.BcastView(ctx, c, collective.ViewOf(buf, picks), 1), same("buffer", buf, want))
	})
}
