package collective_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/endpoint"
)

func TestAWildcardFailsOnceNobodyCanSend(t *testing.T) {
	for name, wait := range map[string]func(ctx context.Context, c comm) error{
		"Recv": func(ctx context.Context, c comm) error {
			return drop(collective.Recv(ctx, c, []int{0}, collective.AnySource, 0))
		},
		"Probe": func(ctx context.Context, c comm) error {
			return drop(c.Probe(ctx, collective.AnySource, collective.AnyTag))
		},
		"Test": func(ctx context.Context, c comm) error {
			for r := collective.Irecv(c, []int{0}, collective.AnySource, 0); ctx.Err() == nil; time.Sleep(time.Millisecond) {
				if _, done, err := r.Test(); done {
					return err
				}
			}
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			done := make(chan struct{})
			newWorld(t, "inproc", 4, nil).Run(patiently(func(ctx context.Context, world comm) error {
				c, err := world.Dup(ctx)
				if err != nil {
					return err
				}
				switch c.Rank() {
				case 0:
					c.Free()
					<-done
				case 1:
					defer close(done)
					_, late := collective.Recv(ctx, c, []int{0}, collective.AnySource, 0)
					err = wait(ctx, c)
					return errors.Join(late, is(err, collective.ErrClosed), mentions(err, "every other rank"), c.Err())
				case 3:
					time.Sleep(time.Second) // until the others are known to have gone
					return collective.Send(ctx, c, []int{1}, 1, 0)
				}
				return nil
			}))
		})
	}
}

func TestAWildcardStillTakesThisRanksOwnMessages(t *testing.T) {
	t.Parallel()
	newWorld(t, "inproc", 2, nil).Run(patiently(func(ctx context.Context, c comm) error {
		if c.Rank() == 1 {
			return nil
		}
		early := collective.Irecv(c, []int{0}, collective.AnySource, 0)
		time.Sleep(400 * time.Millisecond)
		sent := make(chan error)
		time.AfterFunc(400*time.Millisecond, func() { sent <- collective.Send(ctx, c, []int{1}, 0, 0) })
		return errors.Join(collective.Send(ctx, c, []int{1}, 0, 0), drop(early.Wait(ctx)), drop(collective.Recv(ctx, c, []int{0}, collective.AnySource, 0)), <-sent)
	}))
}

func TestCallsOnACommThatThePeerFreedLongAgo(t *testing.T) {
	for name, test := range map[string]struct {
		call func(ctx context.Context, c comm) error
		want error
	}{
		"Recv":    {func(ctx context.Context, c comm) error { return drop(collective.Recv(ctx, c, []int{0}, 0, 0)) }, collective.ErrClosed},
		"Send":    {func(ctx context.Context, c comm) error { return collective.Send(ctx, c, make([]int, 1<<17), 0, 0) }, collective.ErrClosed},
		"Barrier": {func(ctx context.Context, c comm) error { return c.Barrier(ctx) }, collective.ErrMismatch},
		"Bcast":   {func(ctx context.Context, c comm) error { return collective.Bcast(ctx, c, []int{0}, 1) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var got error
			closed := newWorld(t, "inproc", 2, nil).Try(patiently(func(ctx context.Context, world comm) error {
				old, err := world.Dup(ctx)
				if err == nil && old.Rank() == 0 {
					old.Free()
				}
				for i := 0; i < 600 && err == nil; i++ {
					var c comm
					if c, err = world.Dup(ctx); err == nil {
						c.Free()
					}
				}
				if err == nil && world.Rank() == 1 {
					got = test.call(ctx, old)
				}
				return errors.Join(err, world.Barrier(ctx))
			}))
			wantClosed := collective.ErrMismatch // rank 0 hears of a collective as it closes
			if errors.Is(test.want, collective.ErrClosed) {
				wantClosed = nil
			}
			if !errors.Is(got, test.want) || !errors.Is(closed, wantClosed) {
				t.Errorf("the call gave %v, and the job %v", got, closed)
			}
		})
	}
}

func TestAFloodAheadOfAWildcardsMessageEnds(t *testing.T) {
	const flood = 2000
	for _, others := range []string{"none", "left", "in a barrier", "WaitAny"} {
		t.Run(others, func(t *testing.T) {
			t.Parallel()
			ranks := 4
			if others == "none" {
				ranks = 2
			}
			newWorld(t, "inproc", ranks, func(cfg *endpoint.Config) { cfg.BufferBytes = 1 }).Run(patiently(func(ctx context.Context, c comm) (err error) {
				switch c.Rank() {
				case 0:
					for tag := 0; tag <= flood && err == nil; tag++ {
						err = collective.Send(ctx, c, []int{1}, 1, tag/flood)
					}
				case 1:
					requests := []collective.Request{collective.Irecv(c, []int{0}, collective.AnySource, 1)}
					if others == "WaitAny" {
						requests = append(requests, c.Ibarrier())
					}
					_, _, err = collective.WaitAny(ctx, requests)
					for i := 0; i < flood && err == nil; i++ {
						_, err = collective.Recv(ctx, c, []int{0}, 0, 0)
					}
					if others == "WaitAny" {
						return errors.Join(err, collective.WaitAll(ctx, requests))
					}
				}
				if others == "left" {
					return err
				}
				return errors.Join(err, c.Barrier(ctx))
			}))
		})
	}
}

func TestAWildcardKeepsTheBudgetWhileSomeRankCanStillSend(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "inproc", 3, nil)
	w.Run(patiently(func(ctx context.Context, c comm) error {
		big := make([]byte, 1<<20)
		switch c.Rank() {
		case 0:
			return collective.Send(ctx, c, big, 1, 0)
		case 1:
			return errors.Join(drop(collective.Recv(ctx, c, []int{0}, collective.AnySource, 1)), drop(collective.Recv(ctx, c, big, 0, 0)))
		}
		for !waitedFor(w.Endpoints[0], 700*time.Millisecond) {
			if ctx.Err() != nil {
				return errors.New("rank 0's send was taken beyond the budget")
			}
			time.Sleep(10 * time.Millisecond)
		}
		return collective.Send(ctx, c, []int{1}, 1, 1)
	}))
}

// alone runs a body on the goroutine that made a world of one, until its wait is reported.
func alone(t *testing.T, body func(ctx context.Context, c comm)) activity.Call {
	e := newWorld(t, "inproc", 1, nil).Endpoints[0]
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	reported := make(chan activity.Call, 1)
	go func() {
		defer cancel()
		defer close(reported)
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if calls := e.Blocked(); len(calls) > 0 && e.LongestWait() > 200*time.Millisecond {
				reported <- calls[0]
				return
			}
		}
	}()
	body(ctx, e.World())
	e.Abort(errors.New("enough"))
	if err := e.Close(t.Context()); err != nil {
		t.Error(err)
	}
	return <-reported
}

type libraryCall struct{}

func (libraryCall) String() string { return "Library()" }

func TestEveryWayOfWaitingIsReported(t *testing.T) {
	for want, body := range map[string]func(ctx context.Context, c comm){
		"a loop of Test on a Recv": func(ctx context.Context, c comm) {
			for r := collective.Irecv(c, []int{0}, 0, 3); ctx.Err() == nil; runtime.Gosched() {
				_, _, _ = r.Test()
			}
		},
		"a loop of Iprobe": func(ctx context.Context, c comm) {
			for ; ctx.Err() == nil; runtime.Gosched() {
				_, _, _ = c.Iprobe(0, 3)
			}
		},
		"a loop of Recv": func(ctx context.Context, c comm) {
			ended, cancel := context.WithCancel(ctx)
			for cancel(); ctx.Err() == nil; runtime.Gosched() {
				_, _ = collective.Recv(ended, c, []int{0}, 0, 3)
			}
		},
		"Recv": func(ctx context.Context, c comm) {
			tolerant, _ := c.DupTolerant(ctx)
			go collective.Recv(ctx, tolerant, []int{0}, 0, 4) //nolint:errcheck // a listener, which is no stall
			time.Sleep(10 * time.Millisecond)
			_, _ = collective.Recv(ctx, tolerant, []int{0}, 0, 3)
		},
		"Library()": func(ctx context.Context, c comm) {
			c.OnBehalfOf(libraryCall{})
			_, _ = collective.Recv(ctx, c, []int{0}, 0, 3)
		},
	} {
		if got := alone(t, body); got.Op != want || got.Tag != 3 || !strings.Contains(got.Site, "endless_test.go:") {
			t.Errorf("want %s, got %+v", want, got)
		}
	}
}

func heapBytes() int {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestFinishedWorkIsReturned(t *testing.T) {
	for name, work := range map[string]func(ctx context.Context, c comm) error{
		"requests": func(ctx context.Context, c comm) error { return crossTags(ctx, c, 150_000, "unexpected") },
		"revoked Comms with forgotten requests": func(ctx context.Context, world comm) error {
			for range 15_000 {
				c, err := world.Dup(ctx)
				if err != nil {
					return err
				}
				collective.Irecv(c, make([]int, 100), peerOf(c), 0)
				c.Revoke(nil)
			}
			return nil
		},
	} {
		if testing.Short() {
			t.Skip("slow under the race detector")
		}
		newWorld(t, "inproc", 2, func(cfg *endpoint.Config) { cfg.BufferBytes = 1 << 20 }).Run(func(ctx context.Context, c comm) error {
			before := heapBytes()
			err := errors.Join(c.Barrier(ctx), work(ctx, c), c.Barrier(ctx))
			if grown := heapBytes() - before; grown > 10<<20 {
				err = errors.Join(err, fmt.Errorf("%s: %d bytes stay on the heap", name, grown))
			}
			return errors.Join(err, c.Barrier(ctx))
		})
	}
}

// Rank 1's message is there before rank 0 starts a collective that has no receive for it.
func TestAnEarlyMessageThatDisagreesFailsTheCall(t *testing.T) {
	newWorld(t, "inproc", 2, nil).Run(patiently(func(ctx context.Context, c comm) error {
		if c.Rank() == 1 {
			err := errors.Join(collective.Bcast(ctx, c, []int{1}, 1), collective.Send(ctx, c, []int{}, 0, 0))
			<-c.Done()
			return errors.Join(err, is(c.Err(), collective.ErrMismatch))
		}
		return errors.Join(drop(collective.Recv(ctx, c, []int{}, 1, 0)), is(collective.Bcast(ctx, c, []int{1}, 0), collective.ErrMismatch))
	}))
}

// retry repeats a receive with a short timeout until it ends in another way.
func retry(ctx context.Context, c comm, buf []byte, from, tag int) error {
	for {
		brief, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
		_, err := collective.Recv(brief, c, buf, from, tag)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return err
		}
	}
}

func poll(ctx context.Context, r collective.Request) error {
	for ; ctx.Err() == nil; runtime.Gosched() {
		if _, done, err := r.Test(); done {
			return err
		}
	}
	return ctx.Err()
}

func TestALoopOfTimedReceivesLearnsThatItsSenderHasGone(t *testing.T) {
	for _, from := range []int{1, collective.AnySource} {
		for _, frees := range []bool{false, true} {
			t.Run(fmt.Sprint(from, frees), func(t *testing.T) {
				t.Parallel()
				done := make(chan struct{})
				newWorld(t, "inproc", 2, nil).Run(patiently(func(ctx context.Context, c comm) error {
					if c.Rank() == 0 {
						defer close(done)
						return is(retry(ctx, c, nil, from, 0), collective.ErrClosed)
					}
					if frees {
						c.Free()
						<-done
					}
					return nil
				}))
			})
		}
	}
}

// This test is not parallel: a loop counts as a wait only while the process does little else.
func TestACycleThroughALoopOfPollsEnds(t *testing.T) {
	for _, way := range []string{"timeouts", "Test", "both Test"} {
		newWorld(t, "inproc", 2, nil).Run(patiently(func(ctx context.Context, c comm) error {
			big := make([]byte, 2<<20)
			switch {
			case c.Rank() == 0 && way == "both Test":
				return errors.Join(poll(ctx, collective.Isend(c, big, 1, 1)), collective.Send(ctx, c, big[:1], 1, 2))
			case c.Rank() == 0:
				return errors.Join(collective.Send(ctx, c, big, 1, 1), collective.Send(ctx, c, big[:1], 1, 2))
			case way == "timeouts":
				return errors.Join(retry(ctx, c, big, 0, 2), retry(ctx, c, big, 0, 1))
			}
			return errors.Join(poll(ctx, collective.Irecv(c, big, 0, 2)), retry(ctx, c, big, 0, 1))
		}))
	}
}
