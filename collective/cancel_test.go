package collective_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/endpoint"
)

// A step is one call between two ranks, made so that it can be repeated. It sends out and
// must deliver the peer's out into in, on the ranks where delivers says so.
type step struct {
	prepare  func(c comm, in, out []int32) func(context.Context) error
	delivers func(rank int) bool
}

func both(int) bool                    { return true }
func second(r int) bool                { return r == 1 }
func neither(int) bool                 { return false }
func peerOf(c comm) int                { return 1 - c.Rank() }
func drop[T any](_ T, err error) error { return err }

// oneWay has rank 0 send, and rank 1 receive in some way.
func oneWay(recv func(c comm, in []int32) func(context.Context) error) step {
	return step{func(c comm, in, out []int32) func(context.Context) error {
		if c.Rank() == 1 {
			return recv(c, in)
		}
		return func(ctx context.Context) error { return collective.Send(ctx, c, out, 1, 0) }
	}, second}
}

func call(delivers func(int) bool, f func(ctx context.Context, c comm, in, out []int32) error) step {
	return step{func(c comm, in, out []int32) func(context.Context) error {
		return func(ctx context.Context) error { return f(ctx, c, in, out) }
	}, delivers}
}

// halves sends each way as two messages with one tag.
func halves(c comm, in, out []int32) []collective.Request {
	n, peer := len(in)/2, peerOf(c)
	return []collective.Request{
		collective.Irecv(c, in[:n], peer, 0), collective.Irecv(c, in[n:], peer, 0),
		collective.Isend(c, out[:n], peer, 0), collective.Isend(c, out[n:], peer, 0),
	}
}

var steps = map[string]step{
	"Recv": oneWay(func(c comm, in []int32) func(context.Context) error {
		return func(ctx context.Context) error { return drop(collective.Recv(ctx, c, in, collective.AnySource, 0)) }
	}),
	"RecvSlice": oneWay(func(c comm, in []int32) func(context.Context) error {
		return func(ctx context.Context) error {
			got, _, err := collective.RecvSlice[int32](ctx, c, 0, 0)
			copy(in, got)
			return err
		}
	}),
	"Probe": oneWay(func(c comm, in []int32) func(context.Context) error {
		return func(ctx context.Context) error {
			if _, err := c.Probe(ctx, 0, 0); err != nil {
				return err
			}
			return drop(collective.Recv(ctx, c, in, 0, 0))
		}
	}),
	"Wait again": oneWay(func(c comm, in []int32) func(context.Context) error {
		r := collective.Irecv(c, in, 0, 0)
		return func(ctx context.Context) error { return drop(r.Wait(ctx)) }
	}),
	"Irecv again": oneWay(func(c comm, in []int32) func(context.Context) error {
		return func(ctx context.Context) error { return drop(collective.Irecv(c, in, 0, 0).Wait(ctx)) }
	}),
	"WaitAll": {func(c comm, in, out []int32) func(context.Context) error {
		requests := halves(c, in, out)
		slices.Reverse(requests) // the order of posting counts, not that of the list
		return func(ctx context.Context) error { return collective.WaitAll(ctx, requests) }
	}, both},
	"WaitAny": {func(c comm, in, out []int32) func(context.Context) error {
		requests := halves(c, in, out)
		return func(ctx context.Context) error {
			for {
				if i, _, err := collective.WaitAny(ctx, requests); i < 0 || err != nil {
					return err
				}
			}
		}
	}, both},
	"Completed": {func(c comm, in, out []int32) func(context.Context) error {
		requests := halves(c, in, out)
		return func(ctx context.Context) (err error) {
			for _, outcome := range collective.Completed(ctx, requests) {
				err = errors.Join(err, outcome.Err)
			}
			return err
		}
	}, both},
	"Ssend": call(second, func(ctx context.Context, c comm, in, out []int32) error {
		if c.Rank() == 0 {
			return collective.Ssend(ctx, c, out, 1, 0)
		}
		return drop(collective.Recv(ctx, c, in, 0, 0))
	}),
	"RecvView": call(second, func(ctx context.Context, c comm, in, out []int32) error {
		if c.Rank() == 0 {
			return collective.SendView(ctx, c, backward(out), 1, 0)
		}
		return drop(collective.RecvView(ctx, c, backward(in), 0, 0))
	}),
	"SendrecvView": call(both, func(ctx context.Context, c comm, in, out []int32) error {
		return drop(collective.SendrecvView(ctx, c, backward(in), peerOf(c), 0, backward(out), peerOf(c), 0))
	}),
	"Sendrecv": call(both, func(ctx context.Context, c comm, in, out []int32) error {
		return drop(collective.Sendrecv(ctx, c, in, peerOf(c), 0, out, peerOf(c), 0))
	}),
	"RecvValue": call(second, func(ctx context.Context, c comm, in, out []int32) error {
		if c.Rank() == 0 {
			return collective.SendValue(ctx, c, out, 1, 0)
		}
		got, _, err := collective.RecvValue[[]int32](ctx, c, 0, 0)
		copy(in, got)
		return err
	}),
	"Bcast": call(second, func(ctx context.Context, c comm, in, out []int32) error {
		return collective.Bcast(ctx, c, [][]int32{out, in}[c.Rank()], 0)
	}),
	"AllgatherSlices": call(both, func(ctx context.Context, c comm, in, out []int32) error {
		all, err := collective.AllgatherSlices(ctx, c, out)
		if err == nil {
			copy(in, all[peerOf(c)])
		}
		return err
	}),
	"Ireduce": {func(c comm, in, out []int32) func(context.Context) error {
		r := collective.Ireduce(c, in, [][]int32{out, make([]int32, len(out))}[c.Rank()], collective.Sum, 1)
		return func(ctx context.Context) error { return drop(r.Wait(ctx)) }
	}, second},
	"Barrier": call(neither, func(ctx context.Context, c comm, _, _ []int32) error { return c.Barrier(ctx) }),
	"Dup": call(neither, func(ctx context.Context, c comm, _, _ []int32) error {
		dup, err := c.Dup(ctx)
		if err == nil {
			dup.Free()
		}
		return err
	}),
	"Meet": call(both, func(ctx context.Context, c comm, in, out []int32) error {
		got, err := c.Meet(ctx, fmt.Append(nil, out[0]))
		if err == nil {
			_, err = fmt.Sscan(string(got[peerOf(c)]), &in[0])
			copy(in, fill(len(in), func(i int) int32 { return in[0] + int32(i) }))
		}
		return err
	}),
}

// TestACancelledCallHasNoEffectOrRevokes gives every kind of call a context that ends at a
// random moment, and repeats the call if the Comm is still usable. Each step must then deliver
// exactly its own data, nothing may be left over at Close, and no other Comm may suffer.
func TestACancelledCallHasNoEffectOrRevokes(t *testing.T) {
	for seed, wiring := range wirings {
		repeats := make([]int, 2)
		newWorld(t, wiring, 2, nil).Run(patiently(func(ctx context.Context, world comm) error {
			shared, own := rand.New(rand.NewPCG(uint64(seed), 2)), rand.New(rand.NewPCG(uint64(seed), uint64(world.Rank())))
			for _, name := range slices.Repeat(slices.Sorted(maps.Keys(steps)), 3) {
				c, err := world.Dup(ctx)
				if err != nil {
					return err
				}
				bystander, sum := filled(20_000, 1), make([]int, 20_000)
				other := collective.Iallreduce(world, sum, bystander, collective.Sum)
				n, impatient := pick(shared, 2, 2, 3000, 100_000), shared.IntN(3) // 2 is both ranks
				repeated, err := runSteps(ctx, c, steps[name], n, own, impatient == 2 || impatient == c.Rank())
				repeats[c.Rank()] += repeated
				// A rank that has seen no revocation must not leave while its peer may still revoke.
				err = errors.Join(err, drop(other.Wait(ctx)), same("the other Comm's sum", sum, filled(len(sum), 2)), world.Barrier(ctx))
				if err != nil {
					return fmt.Errorf("%s, %s of %d elements: %w", wiring, name, n, err)
				}
			}
			return nil
		}))
		if repeats[0]+repeats[1] == 0 {
			t.Errorf("%s: no call was ever repeated", wiring)
		}
	}
}

func runSteps(ctx context.Context, c comm, s step, n int, random *rand.Rand, impatient bool) (repeated int, _ error) {
	data := func(rank, round int) []int32 {
		return fill(n, func(i int) int32 { return int32(1000*round + 100*rank + i + 1) })
	}
	for round := range 3 {
		in := make([]int32, n)
		if !impatient {
			time.Sleep(time.Duration(random.IntN(300)) * time.Microsecond)
		}
		try := s.prepare(c, in, data(c.Rank(), round))
		for patience := time.Duration(random.IntN(3)*random.IntN(100)) * time.Microsecond; ; patience = 2*patience + time.Microsecond {
			if !impatient {
				patience = time.Hour
			}
			brief, cancel := context.WithTimeout(ctx, patience)
			err := try(brief)
			cancel()
			if err == nil {
				break
			}
			if c.Err() != nil {
				return repeated, errors.Join(is(c.Err(), collective.ErrRevoked), mentions(c.Err(), "deadline exceeded"))
			}
			if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
				return repeated, err
			}
			repeated++
		}
		if s.delivers(c.Rank()) {
			if err := same(fmt.Sprint("round ", round), in, data(peerOf(c), round)); err != nil {
				return repeated, err
			}
		}
	}
	return repeated, nil
}

func TestAReceiveWithAShortTimeoutNeverRevokes(t *testing.T) {
	want := pattern(3<<20, 1)
	everywhere(t, 2, func(ctx context.Context, c comm) error {
		got := make([]byte, len(want))
		for received := 0; received < 10; {
			if c.Rank() == 0 {
				if err := collective.Send(ctx, c, want, 1, 0); err != nil {
					return err
				}
				received++
				continue
			}
			brief, cancel := context.WithTimeout(ctx, 50*time.Microsecond)
			_, err := collective.Recv(brief, c, got, collective.AnySource, 0)
			cancel()
			if c.Err() != nil || err == nil && string(got) != string(want) {
				return fmt.Errorf("message %d: %w", received, c.Err())
			}
			if err == nil {
				clear(got)
				received++
			}
		}
		return nil
	})
}

func TestACancelledReceiveGivesUpOnASilentSender(t *testing.T) {
	t.Parallel()
	var frozen gated
	offered := make(chan struct{})
	newWorld(t, "inproc", 2, func(cfg *endpoint.Config) {
		if cfg.Rank == 0 {
			frozen.gate(cfg)
		}
	}).Run(patiently(func(ctx context.Context, c comm) error {
		buf := make([]byte, 1<<20)
		if c.Rank() == 0 {
			frozen.shut.Store(true)
			r := collective.Isend(c, buf, 1, 0)
			close(offered)
			<-c.Done()
			_, _ = r.Wait(ctx) // it may have sent everything before it heard
			return nil
		}
		<-offered
		defer frozen.shut.Store(false)
		if _, err := c.Probe(ctx, 0, 0); err != nil {
			return err
		}
		ended, cancel := context.WithCancel(ctx)
		cancel()
		return is(drop(collective.Recv(ended, c, buf, 0, 0)), context.Canceled, collective.ErrRevoked)
	}))
}

func TestAnotherRanksContextIsNotMistakenForOurs(t *testing.T) {
	newWorld(t, "inproc", 2, nil).Run(func(ctx context.Context, c comm) error {
		if c.Rank() == 0 {
			c.Revoke(fmt.Errorf("%w and %w", context.DeadlineExceeded, collective.ErrArgument))
		}
		<-c.Done()
		if errors.Is(c.Err(), context.DeadlineExceeded) != (c.Rank() == 0) {
			return c.Err()
		}
		return is(c.Err(), collective.ErrArgument)
	})
}

func TestCancellingOnOneCommSparesASlowReductionOnAnother(t *testing.T) {
	t.Parallel()
	reducing, cancelled := make(chan struct{}), make(chan struct{})
	newWorld(t, "shm", 2, nil).Run(patiently(func(ctx context.Context, c comm) error {
		other, err := c.Dup(ctx)
		x, allocErr := collective.Alloc[int](c, 4096)
		if err := errors.Join(err, allocErr); err != nil {
			return err
		}
		copy(x, filled(len(x), 1))
		pause := sync.OnceFunc(func() {
			close(reducing)
			<-cancelled
		})
		slow := collective.Func("slow", true, func(a, b int) int {
			if c.Rank() == 1 {
				pause()
			}
			return a + b
		})
		sum := make([]int, len(x))
		r := collective.Ireduce(c, sum, x, slow, 1)
		if c.Rank() == 0 {
			<-reducing
			ended, cancel := context.WithCancel(ctx)
			cancel()
			err = is(drop(collective.Isend(other, x, 1, 0).Wait(ended)), context.Canceled)
			close(cancelled)
		}
		return errors.Join(err, drop(r.Wait(ctx)), same("sum", sum[:1], []int{2 * c.Rank()}), c.Barrier(ctx))
	}))
}

// The link has begun the first of these frames, and must finish them all after the caller
// has its buffer back.
func TestQueuedFramesDoNotOutliveTheirBuffer(t *testing.T) {
	var door gated
	w := newWorld(t, "inproc", 2, func(cfg *endpoint.Config) {
		if cfg.Rank == 1 {
			door.gate(cfg)
		}
	})
	const messages, size = 74, 16 << 10 // ten more than the ring and the cells take
	scribbled := make(chan struct{})
	w.Run(patiently(func(ctx context.Context, c comm) error {
		bufs := fill(messages, func(int) []byte { return filled(size, byte(1-c.Rank())) })
		requests := make([]collective.Request, messages)
		if c.Rank() == 1 {
			for i := range requests {
				requests[i] = collective.Irecv(c, bufs[i], 0, 0)
			}
			door.shut.Store(true)
		}
		if _, err := c.Agree(ctx, true); err != nil {
			return err
		}
		if c.Rank() == 0 {
			defer close(scribbled)
			for i := range requests {
				requests[i] = collective.Isend(c, bufs[i], 1, 0)
			}
			c.Revoke(errors.New("enough"))
			err := is(collective.WaitAll(ctx, requests), collective.ErrRevoked)
			for _, buf := range bufs {
				copy(buf, filled[byte](size, 2))
			}
			return err
		}
		<-scribbled
		door.shut.Store(false)
		return errors.Join(collective.WaitAll(ctx, requests), same("data", slices.Concat(bufs...), filled[byte](messages*size, 1)))
	}))
}
