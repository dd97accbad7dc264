package collective_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/collective"
)

// A communicator keeps the descriptions of calls. These differ in one argument at a time, and come
// in an order in which each follows every other.
func TestRepeatedCallsAreNotConfused(t *testing.T) {
	const ranks = 3
	first := collective.Func("first", false, func(a, _ int64) int64 { return a })
	newWorld(t, "shm", ranks, nil).Run(func(ctx context.Context, c comm) error {
		random := rand.New(rand.NewPCG(1, 2))
		for round := range int64(600) {
			n, shift, root := 1+random.IntN(3), []int{0, 1, 8}[random.IntN(3)], random.IntN(ranks)
			memory := slices.Repeat([]int64{round + int64(c.Rank())}, 16)
			dst, src := memory[shift:][:n], memory[:n]
			var want int64
			var err error
			switch random.IntN(4) {
			case 0:
				want, err = ranks*round+3, collective.Allreduce(ctx, c, dst, src, collective.Sum)
			case 1:
				want, err = round+ranks-1, collective.Allreduce(ctx, c, dst, src, collective.Max)
			case 2:
				want, err = round, collective.Allreduce(ctx, c, dst, src, first)
			case 3:
				want, err = round+int64(root), collective.Bcast(ctx, c, dst, root)
			}
			if err != nil || slices.Min(dst) != want || slices.Max(dst) != want {
				return errors.Join(err, fmt.Errorf("round %d gave %v, want %d", round, dst, want))
			}
		}
		return nil
	})
}

// The buffers keep their lengths, so only the counts tell these calls apart.
func TestRepeatedCallsWithOtherCountsAreNotConfused(t *testing.T) {
	const ranks, total = 3, 6
	newWorld(t, "shm", ranks, nil).Run(func(ctx context.Context, c comm) error {
		random, me := rand.New(rand.NewPCG(3, 4)), c.Rank()
		in, out := make([]int, ranks), make([]int, ranks)
		for round := range 400 {
			byDistance := [][]int{{1, 2, 3}, {1, 3, 2}, {1, 0, 5}}[random.IntN(3)]
			gathers := random.IntN(2) == 0
			var want []int
			for peer := range ranks {
				in[peer], out[peer] = byDistance[(me-peer+ranks)%ranks], byDistance[(peer-me+ranks)%ranks]
				if gathers {
					in[peer] = byDistance[peer]
				}
				want = append(want, filled(in[peer], round+peer)...)
			}
			var err error
			got := make([]int, total)
			if gathers {
				err = collective.Allgatherv(ctx, c, got, in, filled(in[me], round+me))
			} else {
				err = collective.Alltoallv(ctx, c, got, in, filled(total, round+me), out)
			}
			if err := errors.Join(err, same("result", got, want)); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestARepeatedCallIsStillChecked(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	x := func(n int) []float64 { return make([]float64, n) }
	for want, last := range map[error]func(ctx context.Context, c comm) error{
		collective.ErrArgument: func(ctx context.Context, c comm) error {
			return collective.Allreduce(ctx, c, x(1), x(2), collective.Sum)
		},
		collective.ErrRevoked: func(_ context.Context, c comm) error {
			return collective.Allreduce(cancelled, c, x(1), x(1), collective.Sum)
		},
		collective.ErrMismatch: func(ctx context.Context, c comm) error {
			if c.Rank() == 0 {
				return collective.Allreduce(ctx, c, x(1), x(1), collective.Sum)
			}
			return collective.Allreduce(ctx, c, make([]int64, 1), make([]int64, 1), collective.Sum)
		},
	} {
		newWorld(t, "shm", 2, nil).Run(func(ctx context.Context, c comm) (err error) {
			for i := 0; i < 20 && err == nil; i++ {
				err = collective.Allreduce(ctx, c, x(1), x(1), collective.Sum)
			}
			if err == nil {
				err = last(ctx, c)
			}
			if !errors.Is(err, want) {
				return errors.Join(err, fmt.Errorf("want %w", want))
			}
			return nil
		})
	}
}
