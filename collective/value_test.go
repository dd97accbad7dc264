package collective_test

import (
	"context"
	"errors"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
)

type (
	material struct{ Permittivity complex128 }
	settings struct {
		Params map[string]any
		cache  int `msgpack:"-"`
	}
)

func TestOnlyARanksOwnValueKeepsItsSkippedFields(t *testing.T) {
	collective.RegisterValue[material]()
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		me := c.Rank()
		of := func(rank int) settings { // as this rank should see it
			s := settings{Params: map[string]any{"rank": rank, "grid": []float32{1}, "medium": material{2i}}}
			if rank == me {
				s.cache = 7
			}
			return s
		}
		everyone, mine := fill(3, of), filled(3, of(me))
		cast, castErr := collective.BcastValue(ctx, c, of(me), 1)
		scattered, scatterErr := collective.ScatterValue(ctx, c, mine, 2)
		var all, gathered, swapped []settings
		waitErr := collective.WaitAll(ctx, []collective.Request{
			collective.IallgatherValue(c, &all, of(me)), collective.IgatherValue(c, &gathered, of(me), 0), collective.IalltoallValue(c, &swapped, mine),
		})
		if me != 0 {
			gathered = append(gathered, everyone...)
		}
		return errors.Join(castErr, scatterErr, waitErr, equal("bcast", cast, of(1)), equal("scatter", scattered, of(2)),
			equal("allgather", all, everyone), equal("gather", gathered, everyone), equal("alltoall", swapped, everyone))
	})
}

func TestAValueThatCannotArriveEqualIsAnError(t *testing.T) {
	collectivetest.Run(t, 1, func(ctx context.Context, c comm) error {
		dropped := collective.SendValue(ctx, c, struct{ ID, weight int }{1, 2}, 0, 0)
		sendErr := collective.SendValue[any](ctx, c, 300, 0, 0)
		_, _, narrowed := collective.RecvValue[int8](ctx, c, 0, 0)
		own, refused := collective.BcastValue(ctx, c, struct{ weight int }{2}, 0)
		return errors.Join(sendErr, is(refused, collective.ErrArgument), equal("the root's own", own.weight, 2), is(dropped, collective.ErrArgument), is(narrowed, collective.ErrMismatch))
	})
}
