package exchange

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/ranktest"
)

// Each round repeats one plan for about as long as it takes to become steady. Some
// or all ranks then change it, rightly or wrongly.
func TestRoutesChangeAfterASteadyRun(t *testing.T) {
	const ranks = 4
	ranktest.Run(t, ranks, func(ctx context.Context, r *rankwire.Rank) error {
		me, random := r.World.Rank(), rand.New(rand.NewPCG(1, 2))
		x, err := NewHost(ctx, r.World, Config{Columns: []int{8}, ChunkBytes: 64})
		if err != nil {
			return err
		}
		to, buckets, serial := []int{1, 2, 3, 0}, 1, 0
		// The routes are changed in place, as in a Step that is reused.
		step := &Step[[]byte]{Sends: make([]Route, 1), Recvs: make([]Route, 1)}
		run := func(spoil func()) error {
			serial++
			from, rows := slices.Index(to, me), random.IntN(20)
			values := func(rank int) []int { return slices.Repeat([]int{serial*ranks + rank}, rows) }
			var got []int
			step.Sends[0], step.Recvs[0], step.Buckets, step.Err = Route{Peer: to[me]}, Route{Peer: from}, buckets, nil
			step.Export = func(out []Block[[]byte]) error {
				out[0].Offsets[1] = int64(rows)
				err := out[0].Reserve(out[0].Scan())
				copy(View[int](out[0].Columns[0]), values(me))
				return err
			}
			step.Consume = func(c *Chunk[[]byte]) error {
				got = append(got, View[int](c.Columns[0])...)
				return nil
			}
			// A rank that is its own partner cannot disagree on the buckets.
			culprit := serial % ranks
			for i := 0; i < ranks && to[culprit] == culprit; i++ {
				culprit = (culprit + 1) % ranks
			}
			if spoil != nil && me == culprit {
				spoil()
			}
			err := x.Run(ctx, step)
			if err == nil && !slices.Equal(got, values(from)) {
				return fmt.Errorf("step %d brought %v, not %v", serial, got, values(from))
			}
			return err
		}
		own := errors.New("this rank has failed")
		mistakes := []struct {
			spoil func()
			want  error
		}{
			{func() { step.Sends[0].Label++ }, ErrPlan},
			{func() { step.Recvs[0].Peer = ranks }, ErrPlan},
			{func() { step.Buckets++ }, ErrPlan},
			{func() { step.Err = own }, nil},
		}
		for round := range 40 {
			length := steadyRepeats - 1 + random.IntN(5)
			for range length {
				if err := run(nil); err != nil {
					return err
				}
			}
			if length > steadyRepeats && !x.plan.steady() {
				return fmt.Errorf("the plan is not steady after %d steps", length)
			}
			switch kind := round % 8; kind {
			case 4: // the ranks that keep their routes learn of it only in the vote
				i, j := random.IntN(ranks), random.IntN(ranks)
				to[i], to[j] = to[j], to[i]
			case 5:
				buckets = 1 + random.IntN(5000)
			case 6:
				to = random.Perm(ranks)
			case 7:
				if err := x.Settle(ctx, nil); err != nil {
					return err
				}
			default:
				m := mistakes[kind]
				err := run(m.spoil)
				if _, vetoed := errors.AsType[*VetoError](err); !vetoed || m.want != nil && !errors.Is(err, m.want) {
					return errors.Join(fmt.Errorf("mistake %d was not vetoed for its cause", kind), err)
				}
			}
		}
		return x.Close()
	})
}
