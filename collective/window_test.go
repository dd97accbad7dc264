package collective_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/windowtest"
)

func TestAWindowRefusesBadArgumentsWithNoEffect(t *testing.T) {
	everyWindow(t, 2, 4, func(ctx context.Context, c comm, w window) error {
		peer, two := 1-c.Rank(), []int64{1, 2}
		_, far := w.FetchAndOp(ctx, 1, peer, 1<<61, collective.Sum)
		_, late := w.Iget(two, peer, 3).Wait(ctx)
		for i, err := range []error{
			far, late, w.Put(ctx, two, peer, 3), w.Get(ctx, two, peer, -1), w.Put(ctx, two, 2, 0), w.Flush(ctx, -1), w.Unlock(ctx, peer),
			w.Accumulate(ctx, two, peer, 0, collective.MinLoc), w.GetAccumulate(ctx, two, two, peer, 0, collective.Sum),
			w.Accumulate(ctx, two, peer, 0, collective.Func("first", true, func(a, _ int64) int64 { return a })),
		} {
			if err := is(err, collective.ErrArgument); err != nil {
				return fmt.Errorf("call %d: %w", i, err)
			}
		}
		return errors.Join(w.Put(ctx, two, collective.NoRank, 0), w.FlushAll(ctx), w.Fence(ctx), same("the part", w.Local(), make([]int64, w.Len(peer))))
	})
}

func TestAWindowAccumulatesArrays(t *testing.T) {
	const n = 3000 // so that an element lies across two stripes
	everywhere(t, 3, func(ctx context.Context, c comm) error {
		w, err := collective.AllocWindow[[3]float64](ctx, c, n)
		if err != nil {
			return err
		}
		for rank := range c.Size() {
			err = errors.Join(err, w.Accumulate(ctx, filled(n, [3]float64{1, 2, 3}), rank, 0, collective.Sum))
		}
		return errors.Join(err, w.Fence(ctx), same("sums", w.Local(), filled(n, [3]float64{3, 6, 9})), w.Free(ctx))
	})
}

func TestAWindowFailsWhenARankIsKilled(t *testing.T) {
	for i, wiring := range oracleWirings {
		for n := 2; n <= 7; n++ {
			world := newWorld(t, wiring, n, nil)
			world.Run(func(ctx context.Context, c comm) error {
				if c.Rank() == i%n {
					time.AfterFunc(time.Duration(n*n)*time.Millisecond, func() { world.Kill(i % n) })
				}
				for seed := uint64(n); ; seed++ {
					if err := windowtest.Check(ctx, c, seed, 3); err != nil {
						if errors.Is(err, collective.ErrRevoked) { // by a rank that heard of the death sooner
							return nil
						}
						return is(err, collective.ErrRankFailed)
					}
				}
			})
		}
	}
}

func TestAWindowLockIsReportedAndNotForgotten(t *testing.T) {
	world := newWorld(t, "shm", 3, nil)
	var waited error
	err := world.Try(func(ctx context.Context, c comm) error {
		w, err := collective.AllocWindow[int64](ctx, c, 1)
		if err == nil && c.Rank() == 1 {
			err = w.Lock(ctx, 0)
		}
		if err := errors.Join(err, c.Barrier(ctx)); err != nil {
			return err
		}
		if c.Rank() == 2 {
			waited = w.Lock(ctx, 0)
		}
		for c.Rank() == 1 {
			time.Sleep(time.Millisecond)
			if calls := world.Endpoints[2].Blocked(); len(calls) == 1 && !calls[0].Collective {
				if !slices.Equal(calls[0].Awaiting, []int{1}) || !strings.Contains(calls[0].Site, "window_test.go") {
					return fmt.Errorf("the report is %+v", calls[0])
				}
				break
			}
		}
		return nil
	})
	if got := fmt.Sprint(err); !strings.Contains(got, "still holds the lock") || !strings.Contains(got, "window_test.go") || waited == nil {
		t.Errorf("the job ended with %v, and the wait with %v", err, waited)
	}
}

func TestWindowAtomicsAllocateNothing(t *testing.T) {
	newWorld(t, "inproc", 1, nil).Run(func(ctx context.Context, c comm) error {
		w, err := collective.AllocWindow[int64](ctx, c, 1)
		if err != nil {
			return err
		}
		if n := testing.AllocsPerRun(100, func() { _, err = w.FetchAndOp(ctx, 1, 0, 0, collective.Sum) }); n > 0 {
			t.Errorf("%v allocations in a FetchAndOp", n)
		}
		return errors.Join(err, same("the counter", w.Local(), []int64{101}))
	})
}

func TestAWindowSumsOnlyStructsOfOneNumericType(t *testing.T) {
	type uniform struct{ Mass, Charge float32 }
	type mixed struct {
		Count int32
		Mass  float32
	}
	everywhere(t, 2, func(ctx context.Context, c comm) error {
		summed, err := collective.NewWindow(ctx, c, []uniform{{1, 2}})
		if err != nil {
			return err
		}
		refused, err := collective.NewWindow(ctx, c, []mixed{{1, 2}})
		if err != nil {
			return err
		}
		peer := 1 - c.Rank()
		return errors.Join(summed.Accumulate(ctx, []uniform{{3, 4}}, peer, 0, collective.Sum), summed.Fence(ctx), same("sums", summed.Local(), []uniform{{4, 6}}),
			is(refused.Accumulate(ctx, []mixed{{3, 4}}, peer, 0, collective.Sum), collective.ErrArgument), refused.Fence(ctx),
			same("the refused part", refused.Local(), []mixed{{1, 2}}), equal("the length of no part", summed.Len(collective.NoRank), 0))
	})
}

func TestAReductionRefusesTheOperatorsOfWindows(t *testing.T) {
	newWorld(t, "inproc", 1, nil).Run(func(ctx context.Context, c comm) error {
		return mentions(collective.Allreduce(ctx, c, []int{1}, []int{1}, collective.Replace), "only windows take it")
	})
}
