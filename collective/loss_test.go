package collective_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/rankwire/rankwire/collective"
)

// nextLine is the file and line after the caller's, as errors give them.
func nextLine() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprintf(" at collective/loss_test.go:%d", line+1)
}

func TestAnUnreceivedMessageIsAnError(t *testing.T) {
	for _, wiring := range []string{"inproc", "hosts"} {
		for _, size := range []int{0, 8, 2 << 20} {
			for _, to := range []int{0, 2} {
				t.Run(fmt.Sprint(wiring, size, "to", to), func(t *testing.T) {
					t.Parallel()
					var line string
					err := newWorld(t, wiring, 3, nil).Try(patiently(func(ctx context.Context, c comm) error {
						if c.Rank() == 0 {
							line = nextLine()
							_ = collective.Send(ctx, c, make([]byte, size), to, 5) // the job must fail even so
						}
						return nil
					}))
					if err := errors.Join(is(err, collective.ErrUnreceived), mentions(err, "rank 0 on localhost sent it with tag 5"+line+",", fmt.Sprint("rank ", to, " on localhost closed"))); err != nil {
						t.Error(err)
					}
				})
			}
		}
	}
}

func TestAnUnreceivedMessageIsTracedAfterManyOthers(t *testing.T) {
	var line string
	err := newWorld(t, "inproc", 2, nil).Try(func(ctx context.Context, c comm) (err error) {
		if c.Rank() == 0 {
			line = nextLine()
			err = collective.SendValue(ctx, c, "lost", 1, 1)
		}
		for tag := 2; tag < 5000 && err == nil; tag++ {
			_, err = collective.Sendrecv(ctx, c, []int{0}, peerOf(c), tag, []int{0}, peerOf(c), tag)
		}
		return err
	})
	if err := mentions(err, "tag 1"+line+","); err != nil {
		t.Error(err)
	}
}

func TestARequestNeverWaitedForIsAnError(t *testing.T) {
	var line string
	for name, test := range map[string]struct {
		sent  int // elements, or -1 for no message
		start func(c comm)
		want  string
	}{
		"small": {1, func(c comm) {
			line = nextLine()
			collective.Irecv(c, []int{0}, collective.AnySource, collective.AnyTag)
		}, "receive from rank 0 with tag 4"},
		"large": {100_000, func(c comm) {
			line = nextLine()
			collective.IrecvSlice(c, new([]int), 0, 4)
		}, "receive from rank 0 with tag 4"},
		"no message": {-1, func(c comm) {
			line = nextLine()
			collective.IrecvValue(c, new(int), 0, 4)
		}, "receive from rank 0 with tag 4"},
	} {
		err := newWorld(t, "shm", 2, nil).Try(func(ctx context.Context, c comm) (err error) {
			if c.Rank() == 1 {
				test.start(c)
			} else if test.sent >= 0 {
				err = collective.Send(ctx, c, make([]int, test.sent), 1, 4)
			}
			return errors.Join(err, c.Barrier(ctx))
		})
		if err := mentions(err, test.want+line+" was never waited for"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	err := newWorld(t, "inproc", 1, nil).Try(func(_ context.Context, c comm) error {
		line = nextLine()
		collective.Iallreduce(c, []int{0}, []int{1}, collective.Sum)
		return nil
	})
	if err := mentions(err, "Allreduce(1 x int64, Sum)"+line); err != nil {
		t.Error(err)
	}
}

func TestFreeDiscardsOnPurpose(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, world comm) error {
		c, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		collective.Irecv(c, []int{0}, peerOf(c), 0)
		unmatched := collective.Irecv(c, []int{0}, peerOf(c), 9)
		err = errors.Join(collective.Send(ctx, c, []int{1}, peerOf(c), 0), collective.Send(ctx, c, []int{1}, peerOf(c), 1), world.Barrier(ctx))
		if c.Rank() == 0 {
			c.Free()
		}
		err = errors.Join(err, world.Barrier(ctx))
		if c.Rank() == 1 { // the peer's Free has revoked nothing
			err = errors.Join(err, collective.Send(ctx, c, []int{1}, 0, 2))
			c.Free()
		}
		return errors.Join(err, is(drop(unmatched.Wait(ctx)), collective.ErrClosed))
	})
}

func TestReleaseRefusesABufferInUse(t *testing.T) {
	const n = 200_000 // too many for an eager send
	starts := map[string]func(c comm, x []int) collective.Request{
		"Send": func(c comm, x []int) collective.Request {
			if c.Rank() == 0 {
				return collective.Isend(c, x[1:], 1, 0)
			}
			return collective.Irecv(c, x[1:], 0, 0)
		},
		"Bcast": func(c comm, x []int) collective.Request { return collective.Ibcast(c, x, 0) },
		"Reduce": func(c comm, x []int) collective.Request {
			if c.Rank() == 0 {
				return collective.Ireduce(c, nil, x, collective.Sum, 1)
			}
			return collective.Ireduce(c, x, make([]int, n), collective.Sum, 1)
		},
	}
	everywhere(t, 2, func(ctx context.Context, c comm) error {
		for _, name := range []string{"Send", "Bcast", "Reduce"} {
			x, err := collective.Alloc[int](c, n)
			if err != nil {
				return err
			}
			x[n-1] = 7 * peerOf(c)
			r := starts[name](c, x)
			err = errors.Join(is(collective.Release(c, x), collective.ErrArgument), drop(r.Wait(ctx)), same(name, x[n-1:], []int{7}))
			if err := errors.Join(err, collective.Release(c, x), is(collective.Release(c, x), collective.ErrArgument)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	})
}

func TestReleaseRefusesTheSourceOfASecondPhase(t *testing.T) {
	newWorld(t, "shm", 2, nil).Run(func(ctx context.Context, c comm) error {
		x, err := collective.Alloc[int](c, 10)
		if err != nil {
			return err
		}
		r := collective.IallgatherSlices(c, new([][]int), x)
		return errors.Join(is(collective.Release(c, x), collective.ErrArgument), drop(r.Wait(ctx)), collective.Release(c, x))
	})
}

func TestUseAfterReleaseFaults(t *testing.T) {
	everywhere(t, 2, func(_ context.Context, c comm) (err error) {
		old, _ := collective.Alloc[int](c, 1000)
		if err := collective.Release(c, old); err != nil {
			return err
		}
		next, _ := collective.Alloc[int](c, 1000)
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer func() {
			if _, faulted := recover().(runtime.Error); !faulted || next[0] != 0 {
				err = errors.New("a store after Release did not fault")
			}
		}()
		old[0] = 1
		return nil
	})
}
