package collective_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/transport/transporttest"
)

func mentions(err error, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(err), part) {
			return fmt.Errorf("error %q does not mention %q", fmt.Sprint(err), part)
		}
	}
	return nil
}

func sum[T any](n int, op collective.Op) collectivetest.Body {
	return func(ctx context.Context, c comm) error {
		return collective.Allreduce(ctx, c, make([]T, n), make([]T, n), op)
	}
}

func bcastFrom(n int, root func(c comm) int) collectivetest.Body {
	return func(ctx context.Context, c comm) error { return collective.Bcast(ctx, c, make([]int, n), root(c)) }
}

func TestDisagreementIsAnError(t *testing.T) {
	barrier := func(ctx context.Context, c comm) error { return c.Barrier(ctx) }
	nothing := func(context.Context, comm) error { return nil }
	rank := func(n int) func(comm) int { return func(comm) int { return n } }
	uneven := func(n int) collectivetest.Body {
		return func(ctx context.Context, c comm) error {
			return collective.Alltoallv(ctx, c, make([]int, 3*n), filled(3, n), make([]int, 3*n), filled(3, n))
		}
	}
	const site = "failure_test.go:"
	for name, test := range map[string]struct {
		first, others collectivetest.Body
		want          []string
	}{
		"count":           {sum[float32](409600, collective.Sum), sum[float32](409598, collective.Sum), []string{"409600 x float32", "409598 x float32", site}},
		"algorithm":       {sum[float32](409600, collective.Sum), sum[float32](0, collective.Sum), []string{"409600 x float32", "(0 x float32", site}},
		"type":            {sum[int64](4, collective.Sum), sum[float64](4, collective.Sum), []string{"int64", "float64", site}},
		"operator":        {sum[int](4, collective.Sum), sum[int](4, collective.Max), []string{"Sum", "Max", site}},
		"kind":            {bcastFrom(1, rank(0)), barrier, []string{"Bcast(1 x int64, root 0) at collective/" + site, "Barrier() at collective/" + site}},
		"all only send":   {bcastFrom(1, rank(0)), bcastFrom(1, comm.Rank), []string{"Bcast", "root"}},
		"none sends":      {bcastFrom(1, rank(1)), bcastFrom(1, rank(0)), []string{"root 0", "root 1", site}},
		"one leaves":      {nothing, barrier, []string{"called Close", "Barrier"}},
		"nobody receives": {bcastFrom(1, rank(0)), nothing, []string{"called Close", "Bcast"}},
		"block":           {uneven(1), uneven(2), []string{"Alltoallv", "bytes where rank"}},
	} {
		for _, wiring := range []string{"inproc", "hosts"} {
			t.Run(name+" "+wiring, func(t *testing.T) {
				t.Parallel()
				err := newWorld(t, wiring, 3, nil).Try(func(ctx context.Context, c comm) error {
					if c.Rank() == 0 {
						return test.first(ctx, c)
					}
					return test.others(ctx, c)
				})
				if m, ok := errors.AsType[*collective.MismatchError](err); !ok || m.Seq != 1 {
					t.Fatalf("got %v, want a mismatch in collective 1", err)
				}
				if err := errors.Join(is(err, collective.ErrMismatch), mentions(err, test.want...)); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestABadArgumentRevokesOnlyItsComm(t *testing.T) {
	one, two := make([]int, 1), make([]int, 2)
	for want, bad := range map[string]func(c comm) collective.Request{
		"dst has 1 elements, and needs 2":                                   func(c comm) collective.Request { return collective.Iallreduce(c, one, two, collective.Sum) },
		"dst has 2 elements, and needs 1":                                   func(c comm) collective.Request { return collective.Iscatterv(c, two, two, []int{1, 1}, 0) },
		"needs 2: 1 for each of 2 ranks":                                    func(c comm) collective.Request { return collective.Iallgather(c, one, one) },
		"counts add up to 2":                                                func(c comm) collective.Request { return collective.Iallgatherv(c, one, []int{1, 1}, one) },
		"sends itself 1 elements":                                           func(c comm) collective.Request { return collective.Ialltoallv(c, two, []int{2, 0}, two, []int{1, 1}) },
		"1 slices or values for 2":                                          func(c comm) collective.Request { return collective.IscatterSlices(c, nil, [][]int{one}, 0) },
		"[]string: bad argument":                                            func(c comm) collective.Request { return collective.IbcastSlice(c, nil, []string{""}, 0) },
		"on collective_test.mixed; it takes arrays and structs of one type": func(c comm) collective.Request { return collective.Iscan(c, []mixed{}, nil, collective.Sum) },
		"its function takes int8": func(c comm) collective.Request {
			return collective.Iscan(c, one, one, collective.Func("first", false, func(a, _ int8) int8 { return a }))
		},
		"its function takes float64": func(c comm) collective.Request { // of the same size
			return collective.Iscan(c, one, one, collective.Func("first", false, func(a, _ float64) float64 { return a }))
		},
		"unexported field hidden":       func(c comm) collective.Request { return collective.IbcastValue(c, nil, []struct{ hidden int }{{1}}, 0) },
		"root 2 is not":                 func(c comm) collective.Request { return collective.Ibcast(c, one, 2) },
		"no pointers":                   func(c comm) collective.Request { return collective.Ibcast(c, []*int{nil}, 0) },
		"Xor is not defined on float64": func(c comm) collective.Request { return collective.Iscan(c, []float64{}, nil, collective.Xor) },
		"MinLoc is not defined":         func(c comm) collective.Request { return collective.Iscan(c, one, one, collective.MinLoc) },
		"no operator":                   func(c comm) collective.Request { return collective.Iscan(c, one, one, collective.Op{}) },
		"do not divide":                 func(c comm) collective.Request { return collective.Ialltoall(c, one, one) },
		"count for rank 1 is -1":        func(c comm) collective.Request { return collective.Iallgatherv(c, one, []int{1, -1}, one) },
		"1 counts for 2 ranks":          func(c comm) collective.Request { return collective.Igatherv(c, one, one, one, 0) },
		"encode chan":                   func(c comm) collective.Request { return collective.IbcastValue(c, nil, make(chan int), 0) },
		"rank 9 is not":                 func(c comm) collective.Request { return collective.IalltoallSparse(c, nil, map[int][]int{9: one}) },
	} {
		collectivetest.Run(t, 2, func(ctx context.Context, world comm) error {
			c, err := world.Dup(ctx)
			switch {
			case c == nil: // the revocation came during the Dup
			case c.Rank() == 0:
				_, err = bad(c).Wait(ctx)
			default:
				err = c.Barrier(ctx)
			}
			return errors.Join(is(err, collective.ErrArgument, collective.ErrRevoked), mentions(err, want, "rank 0 on localhost"), world.Barrier(ctx))
		})
	}
}

// whenBlocked calls f once a rank waits in a call.
func whenBlocked(e *collectivetest.Endpoint, f func()) {
	for len(e.Blocked()) == 0 {
		time.Sleep(100 * time.Microsecond)
	}
	f()
}

func TestCancellation(t *testing.T) {
	why := errors.New("the user lost interest")
	for _, wiring := range wirings {
		w := newWorld(t, wiring, 2, nil)
		w.Run(func(ctx context.Context, c comm) error {
			cancelled := func() context.Context {
				ctx, cancel := context.WithCancelCause(ctx)
				go whenBlocked(w.Endpoints[c.Rank()], func() { cancel(why) })
				return ctx
			}
			_, err := collective.Recv(cancelled(), c, []int{0}, 1-c.Rank(), 0)
			if err := errors.Join(is(err, context.Canceled, why), c.Barrier(ctx)); err != nil {
				return err
			}
			if _, err := c.Agree(ctx, true); err != nil {
				return err
			}
			if c.Rank() == 0 {
				return is(c.Barrier(cancelled()), context.Canceled, why, collective.ErrRevoked)
			}
			<-c.Done()
			err = c.Barrier(ctx)
			return errors.Join(is(err, collective.ErrRevoked), mentions(err, "rank 0", "in Barrier", why.Error()))
		})
	}
}

func TestNobodyTouchesABufferAfterCancellation(t *testing.T) {
	const size = 6 << 20
	for _, wiring := range wirings {
		newWorld(t, wiring, 2, nil).Run(func(ctx context.Context, world comm) error {
			buf, ones, marks := make([]byte, size), filled[byte](size, 1), filled[byte](size, 2)
			for round := range 8 {
				c, err := world.Dup(ctx)
				if err != nil {
					return err
				}
				brief, cancel := context.WithCancel(ctx)
				copy(buf, ones)
				if c.Rank() == round%2 {
					time.AfterFunc(time.Duration(round)*100*time.Microsecond, cancel)
				}
				err = collective.Bcast(brief, c, buf, 0)
				cancel()
				if err == nil && string(buf) != string(ones) {
					return errors.New("a broadcast succeeded with data written after its sender returned")
				}
				copy(buf, marks)
				if err := world.Barrier(ctx); err != nil || string(buf) != string(marks) {
					return fmt.Errorf("round %d: the buffer changed after the call returned: %w", round, err)
				}
				c.Free()
			}
			return nil
		})
	}
}

func TestConcurrentCollectivesAreAnError(t *testing.T) {
	w := newWorld(t, "inproc", 2, nil)
	w.Run(func(ctx context.Context, c comm) error {
		if c.Rank() == 1 {
			<-c.Done()
			return mentions(c.Err(), "another goroutine")
		}
		second := make(chan error)
		go whenBlocked(w.Endpoints[0], func() { second <- c.Barrier(ctx) })
		return errors.Join(is(c.Barrier(ctx), collective.ErrArgument), is(<-second, collective.ErrArgument))
	})
}

func TestAPanickingOperatorRevokes(t *testing.T) {
	op := collective.Func("explode", true, func(int, int) int { panic("boom") })
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		err := sum[int](5, op)(ctx, c)
		return errors.Join(is(err, collective.ErrRevoked), mentions(err, "panicked: boom"))
	})
}

func TestSurvivorsShrinkAndGoOn(t *testing.T) {
	for _, wiring := range wirings {
		w := newWorld(t, wiring, 4, nil)
		w.Run(func(ctx context.Context, c comm) (err error) {
			for step := 0; err == nil; step++ {
				if c.Rank() == 3 && step == 3 {
					w.Kill(3)
				}
				err = sum[float64](50_000, collective.Sum)(ctx, c)
			}
			if failed, ok := errors.AsType[*collective.RankFailedError](err); !ok || failed.Rank != 3 {
				return fmt.Errorf("want the failure of rank 3, got %w", err)
			}
			if c.Rank() == 1 {
				w.Kill(1) // while the others shrink
			}
			if ok, err := c.Agree(ctx, true); ok || err != nil {
				return fmt.Errorf("agreed %v with the dead: %w", ok, err)
			}
			if c, err = c.Shrink(ctx); err != nil {
				return err
			}
			total := []int{c.WorldRank(c.Rank())}
			ok, err := c.Agree(ctx, true)
			return errors.Join(err, collective.Allreduce(ctx, c, total, total, collective.Sum), same("sum", total, []int{2}), same("agreed", []bool{ok}, []bool{true}))
		})
	}
}

func TestATolerantCommOutlivesADeath(t *testing.T) {
	w := newWorld(t, "inproc", 3, nil)
	var ready sync.WaitGroup
	ready.Add(3)
	w.Run(func(ctx context.Context, world comm) error {
		c, err := world.DupTolerant(ctx)
		ready.Done()
		if err != nil {
			return err
		}
		if c.Rank() == 2 {
			ready.Wait()
			w.Kill(2)
			return nil
		}
		_, lost := collective.Recv(ctx, c, []int{0}, 2, 0)
		got := []int{0}
		_, err = collective.Sendrecv(ctx, c, got, collective.AnySource, 0, []int{7}, 1-c.Rank(), 0)
		return errors.Join(err, same("data", got, []int{7}), is(lost, collective.ErrRankFailed),
			is(c.Barrier(ctx), collective.ErrRankFailed), same("failed", c.Failed(), []int{2}), c.Err())
	})
}

func TestALinkBreaksAtEveryStep(t *testing.T) {
	for _, n := range []int{1, 2, 3, 5, 8, 13} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			err := newWorld(t, "inproc", 2, func(cfg *endpoint.Config) {
				if cfg.Rank == 0 {
					cfg.Routes[1] = transporttest.FailAt(cfg.Routes[1], n)
				}
			}).Try(func(ctx context.Context, c comm) error {
				for {
					x := filled(5000, 1)
					if err := collective.Allreduce(ctx, c, x, x, collective.Sum); err != nil {
						return err
					} else if err := same("sum", x, filled(len(x), 2)); err != nil {
						return err
					}
				}
			})
			if err := is(err, collective.ErrRankFailed, transporttest.ErrInjected); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestClosing(t *testing.T) {
	t.Run("a sender may leave first", func(t *testing.T) {
		everywhere(t, 2, func(ctx context.Context, c comm) error {
			if c.Rank() == 0 {
				return collective.Send(ctx, c, []int{4}, 1, 0)
			}
			_, never := collective.Recv(ctx, c, []int{0}, 0, 1)
			got, _, err := collective.RecvSlice[int](ctx, c, 0, 0)
			return errors.Join(is(never, collective.ErrClosed), mentions(never, "rank 0 on localhost"), err, same("data", got, []int{4}))
		})
	})
	t.Run("an unfinished send is reported", func(t *testing.T) {
		err := newWorld(t, "inproc", 1, nil).Try(func(_ context.Context, c comm) error {
			collective.Isend(c, make([]byte, 1<<20), 0, 0)
			return nil
		})
		if err := errors.Join(is(err, collective.ErrClosed), mentions(err, "unfinished")); err != nil {
			t.Error(err)
		}
	})
	t.Run("calls end", func(t *testing.T) {
		e := newWorld(t, "inproc", 1, nil).Endpoints[0]
		closed := make(chan error)
		go whenBlocked(e, func() { closed <- e.Close(t.Context()) })
		_, blocked := collective.Recv(t.Context(), e.World(), []int{0}, 0, 0)
		if err := errors.Join(<-closed, is(blocked, collective.ErrClosed), is(e.World().Barrier(t.Context()), collective.ErrClosed)); err != nil {
			t.Error(err)
		}
	})
}

func TestBlockedCallsSayWhoIsMissing(t *testing.T) {
	w := newWorld(t, "inproc", 3, nil)
	w.Run(func(ctx context.Context, c comm) error {
		for c.Rank() == 2 {
			if calls := w.Endpoints[0].Blocked(); len(calls) == 1 && len(calls[0].Awaiting) == 1 {
				got := calls[0]
				if got.Op != "Barrier()" || got.Seq != 1 || got.Awaiting[0] != 2 || !strings.Contains(got.Site, "failure_test.go:") || w.Endpoints[2].Position(got.Comm) != 0 {
					return fmt.Errorf("rank 0 reports %+v", got)
				}
				break
			}
			runtime.Gosched()
		}
		return c.Barrier(ctx)
	})
}
