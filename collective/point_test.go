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

	"golang.org/x/sync/errgroup"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/transport"
)

func pattern(n, seed int) []byte {
	return fill(n, func(i int) byte { return byte(i ^ i>>8 ^ i>>16 + seed) })
}

func TestMessagesKeepTheirOrderAtEverySize(t *testing.T) {
	sizes := []int{3<<20 + 1, 0, 1, 32, 33, 8 << 10, 8<<10 + 1, 16 << 10, 16<<10 + 1, 100_000, 8, 1 << 20}
	messages := fill(len(sizes), func(i int) []byte { return pattern(sizes[i], i) })
	everywhere(t, 2, func(ctx context.Context, c comm) error {
		for _, to := range []int{1 - c.Rank(), c.Rank()} {
			requests := fill(len(sizes), func(i int) collective.Request { return collective.Isend(c, messages[i], to, 7) })
			for i, want := range messages {
				got := make([]byte, len(want)+i%2)
				s, err := collective.Recv(ctx, c, got, to, 7)
				if err != nil || s != (collective.Status{Source: to, Tag: 7, Count: len(want), Bytes: len(want)}) || string(got[:len(want)]) != string(want) {
					return fmt.Errorf("message %d from %d: %+v, %w", i, to, s, err)
				}
			}
			if err := collective.WaitAll(ctx, requests); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestAnIdleSenderHelpsWithTheCopy(t *testing.T) {
	want := pattern(2<<20+5, 3)
	everywhere(t, 2, func(ctx context.Context, c comm) error {
		shared, err := collective.Alloc[byte](c, len(want))
		for i := 0; i < 8 && err == nil; i++ {
			buf := [][]byte{make([]byte, len(want)), shared}[i>>c.Rank()&1]
			clear(buf)
			if c.Rank() == 0 {
				copy(buf, want)
			}
			if err = collective.Bcast(ctx, c, buf, 0); err == nil && string(buf) != string(want) {
				err = same("bcast", buf, want)
			}
		}
		return err
	})
}

func TestWildcardsAndProbes(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, c comm) error {
		if c.Rank() > 0 {
			for tag := range 3 {
				if err := collective.Send(ctx, c, filled(tag, int32(c.Rank())), 0, tag); err != nil {
					return err
				}
			}
			return nil
		}
		for _, step := range []struct{ from, tag, source, got int }{
			{2, 2, 2, 2}, {1, 2, 1, 2}, {2, collective.AnyTag, 2, 0}, {collective.AnySource, 0, 1, 0},
			{1, collective.AnyTag, 1, 1}, {collective.AnySource, collective.AnyTag, 2, 1},
		} {
			want := collective.Status{Source: step.source, Tag: step.got, Count: step.got, Bytes: 4 * step.got}
			probed, err := c.Probe(ctx, step.from, step.tag)
			if err != nil || probed != want {
				return fmt.Errorf("probe %+v: %+v, %w", step, probed, err)
			}
			got, s, err := collective.RecvSlice[int32](ctx, c, step.from, step.tag)
			if err = errors.Join(err, same("data", got, filled(step.got, int32(step.source)))); err != nil || s != want {
				return fmt.Errorf("receive %+v: %+v, %w", step, s, err)
			}
		}
		if _, found, err := c.Iprobe(collective.AnySource, collective.AnyTag); found || err != nil {
			return fmt.Errorf("a message is left over: %w", err)
		}
		return nil
	})
}

// Each message here is next in its queue, or soon will be, when its receive begins.
func TestAReceiveFromAnySourceNamesItsSender(t *testing.T) {
	const ranks, rounds = 3, 300
	everywhere(t, ranks, func(ctx context.Context, c comm) error {
		for round := range rounds {
			from, tag, n := 1+round/2%(ranks-1), round%7, round%5
			want := collective.Status{Source: from, Tag: tag, Count: n, Bytes: 4 * n}
			switch c.Rank() {
			case from:
				_, err := collective.Recv(ctx, c, []int32{}, 0, 0)
				if err = errors.Join(err, collective.Send(ctx, c, filled(n, int32(round)), 0, tag)); err != nil {
					return err
				}
			case 0:
				got := make([]int32, 4)
				if round%3 == 0 {
					tag = collective.AnyTag
				}
				s, err := collective.Sendrecv(ctx, c, got, collective.AnySource, tag, []int32{}, from, 0)
				if err = errors.Join(err, same("data", got[:n], filled(n, int32(round)))); err != nil || s != want {
					return fmt.Errorf("round %d: %+v, %w", round, s, err)
				}
			}
		}
		return nil
	})
}

// peekable is a gated link whose frames can be peeked at even while it is shut.
type peekable struct {
	*gated
	transport.Queue
}

func TestAReceiveFromAnySourcePassesNobodyOver(t *testing.T) {
	const each = 10
	var door gated
	var sent sync.WaitGroup
	sent.Add(2)
	shut := make(chan struct{})
	newWorld(t, "inproc", 3, func(cfg *endpoint.Config) {
		if cfg.Rank == 0 {
			queue := cfg.Routes[1].(transport.Queue)
			door.gate(cfg)
			cfg.Routes[1], cfg.Routes[2] = peekable{&door, queue}, peekable{&door, queue}
		}
	}).Run(func(ctx context.Context, c comm) (err error) {
		if c.Rank() > 0 {
			err = collective.Send(ctx, c, []int{-1}, 0, 0)
			<-shut
			for i := range each {
				err = errors.Join(err, collective.Send(ctx, c, []int{i}, 0, 0))
			}
			sent.Done()
			return errors.Join(err, drop(collective.Recv(ctx, c, []int{}, 0, 0)))
		}
		err = errors.Join(drop(c.Probe(ctx, 1, 0)), drop(c.Probe(ctx, 2, 0)))
		door.shut.Store(true)
		close(shut)
		sent.Wait()
		var order []int
		for range 2 * (each + 1) {
			got := []int{0}
			err = errors.Join(err, drop(collective.Recv(ctx, c, got, collective.AnySource, 0)))
			order = append(order, got[0])
		}
		door.shut.Store(false)
		want := fill(len(order), func(i int) int { return i/2 - 1 })
		return errors.Join(err, same("order", order, want), collective.Send(ctx, c, []int{}, 1, 0), collective.Send(ctx, c, []int{}, 2, 0))
	})
}

func TestTheOldestReceiveWins(t *testing.T) {
	collectivetest.Run(t, 1, func(ctx context.Context, c comm) error {
		got := make([]int, 4)
		requests := []collective.Request{
			collective.Irecv(c, got[0:1], collective.AnySource, 5), collective.Irecv(c, got[1:2], 0, 5),
			collective.Irecv(c, got[2:3], collective.AnySource, collective.AnyTag), collective.Irecv(c, got[3:], 0, collective.AnyTag),
		}
		for want := range requests {
			if err := collective.Send(ctx, c, []int{want + 1}, 0, 5); err != nil {
				return err
			}
			if i, _, err := collective.WaitAny(ctx, requests); i != want || err != nil {
				return fmt.Errorf("WaitAny gave %d, want %d: %w", i, want, err)
			}
		}
		if i, _, err := collective.WaitAny(ctx, requests); i != -1 || err != nil {
			return fmt.Errorf("WaitAny of nothing gave %d, %w", i, err)
		}
		return same("order", got, []int{1, 2, 3, 4})
	})
}

func TestARefusedMessageLeavesBufferAndCommAlone(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, c comm) error {
		for _, n := range []int{3, 300_000} {
			if c.Rank() == 0 {
				if err := errors.Join(collective.Send(ctx, c, filled(n, 1.0), 1, 0), collective.Send(ctx, c, filled(n, 1.0), 1, 0)); err != nil {
					return err
				}
				continue
			}
			short, other := make([]float64, n-1), make([]int64, n)
			s, tooLong := collective.Recv(ctx, c, short, 0, 0)
			_, wrongType := collective.Recv(ctx, c, other, 0, 0)
			if err := errors.Join(is(tooLong, collective.ErrTruncated), is(wrongType, collective.ErrMismatch),
				same("short", short, make([]float64, n-1)), same("other", other, make([]int64, n)), same("count", []int{s.Count}, []int{n})); err != nil {
				return err
			}
		}
		return c.Barrier(ctx)
	})
}

func TestBadTransfersFailAlone(t *testing.T) {
	collectivetest.Run(t, 2, func(ctx context.Context, c comm) error {
		spent := collective.Irecv(c, []int{}, collective.NoRank, 0)
		if s, err := spent.Wait(ctx); err != nil || s.Source != collective.NoRank {
			return fmt.Errorf("receive from NoRank: %+v, %w", s, err)
		}
		for i, r := range []collective.Request{
			collective.Isend(c, []int{1}, 2, 0), collective.Isend(c, []int{1}, collective.AnySource, 0),
			collective.Isend(c, []int{1}, 0, -1), collective.Irecv(c, []int{1}, 0, 1<<31),
			collective.Isend(c, []string{"a"}, 0, 0), collective.Irecv(c, []struct{}{{}}, 0, 0),
			collective.IsendValue(c, func() {}, 0, 0), spent,
		} {
			if _, err := r.Wait(ctx); !errors.Is(err, collective.ErrArgument) {
				return fmt.Errorf("case %d: %w", i, is(err, collective.ErrArgument))
			}
		}
		return c.Barrier(ctx)
	})
}

func TestSendrecvInPlace(t *testing.T) {
	everywhere(t, 3, func(ctx context.Context, c comm) error {
		from, buf := (c.Rank()+2)%3, pattern(1<<20+1, c.Rank())
		_, err := collective.Sendrecv(ctx, c, buf, from, 0, buf, (c.Rank()+1)%3, 0)
		return errors.Join(err, same("shifted", buf, pattern(len(buf), from)))
	})
}

// crossTags has rank 1 receive n messages in the reverse of their order.
func crossTags(ctx context.Context, c comm, n int, mode string) error {
	values, requests := make([]int, n), make([]collective.Request, n)
	post := func() {
		for i := range n {
			switch tag := n - 1 - i; {
			case c.Rank() == 0:
				values[i] = i
				requests[i] = collective.Isend(c, values[i:i+1], 1, i)
			case mode == "wildcard":
				requests[i] = collective.Irecv(c, values[tag:tag+1], collective.AnySource, tag)
			default:
				requests[i] = collective.Irecv(c, values[tag:tag+1], 0, tag)
			}
		}
	}
	first := (c.Rank() == 1) == (mode == "posted")
	if first {
		post()
	}
	if err := c.Barrier(ctx); err != nil {
		return err
	}
	if !first {
		post()
	}
	return errors.Join(collective.WaitAll(ctx, requests), same(mode, values, fill(n, func(i int) int { return i })))
}

func TestManyOutstanding(t *testing.T) {
	for _, mode := range []string{"posted", "unexpected", "wildcard"} {
		newWorld(t, "inproc", 2, func(cfg *endpoint.Config) { cfg.BufferBytes = 1 << 20 }).Run(func(ctx context.Context, c comm) error {
			return crossTags(ctx, c, 10_000, mode)
		})
	}
}

// chatter has goroutines on two ranks trade messages, each with its own tag.
func chatter(ctx context.Context, c comm, goroutines, rounds int) error {
	var all errgroup.Group
	for tag := range goroutines {
		all.Go(func() error {
			out, in := []int{0}, []int{0}
			for round := range rounds {
				out[0] = tag*rounds + round
				if _, err := collective.Sendrecv(ctx, c, in, 1-c.Rank(), tag, out, 1-c.Rank(), tag); err != nil || in[0] != out[0] {
					return fmt.Errorf("got %d for %d: %w", in[0], out[0], err)
				}
			}
			return nil
		})
	}
	return all.Wait()
}

func TestManyGoroutines(t *testing.T) {
	everywhere(t, 2, func(ctx context.Context, c comm) error {
		var both errgroup.Group
		both.Go(func() error { return chatter(ctx, c, 20, 50) })
		both.Go(func() (err error) {
			for i := 0; i < 50 && err == nil; i++ {
				err = c.Barrier(ctx)
			}
			return err
		})
		return both.Wait()
	})
}

func TestProgressWithoutCalls(t *testing.T) {
	for _, wiring := range wirings {
		received, reduced := make(chan struct{}), make(chan struct{})
		want := pattern(8<<20, 1)
		newWorld(t, wiring, 2, nil).Run(func(ctx context.Context, c comm) error {
			sums := filled(200_000, 1.0)
			if c.Rank() == 0 {
				send := collective.Isend(c, want, 1, 0)
				<-received
				sum := collective.Iallreduce(c, sums, sums, collective.Sum)
				<-reduced
				return errors.Join(collective.WaitAll(ctx, []collective.Request{send, sum}), same("sums", sums, filled(len(sums), 2.0)))
			}
			defer close(reduced)
			got, _, err := collective.RecvSlice[byte](ctx, c, 0, 0)
			close(received)
			return errors.Join(err, same("data", got, want), collective.Allreduce(ctx, c, sums, sums, collective.Sum))
		})
	}
}

func TestAFloodStaysWithinTheBudget(t *testing.T) {
	const budget, messages = 1 << 20, 4000
	w := newWorld(t, "inproc", 3, func(cfg *endpoint.Config) { cfg.BufferBytes = budget })
	w.Run(func(ctx context.Context, c comm) error {
		buf := make([]int32, 256)
		for c.Rank() == 0 { // until both senders wait with their windows full
			if _, _, err := c.Iprobe(collective.AnySource, 1); err != nil {
				return err
			}
			one, two := w.Endpoints[1], w.Endpoints[2]
			sent := one.Stats().BytesSent + two.Stats().BytesSent
			if sent > budget {
				return fmt.Errorf("%d bytes were sent to a rank that receives nothing", sent)
			}
			if sent > budget/2 && waitedFor(one, 20*time.Millisecond) && waitedFor(two, 20*time.Millisecond) {
				break
			}
			runtime.Gosched()
		}
		for i := range int32(messages) {
			if c.Rank() > 0 {
				buf[0] = i
				if err := collective.Send(ctx, c, buf, 0, 0); err != nil {
					return err
				}
				continue
			}
			for from := 1; from < 3; from++ {
				if _, err := collective.Recv(ctx, c, buf, from, 0); err != nil || buf[0] != i {
					return fmt.Errorf("message %d is %d: %w", i, buf[0], err)
				}
			}
		}
		return nil
	})
}

func waitedFor(e *collectivetest.Endpoint, d time.Duration) bool {
	calls := e.Blocked()
	return len(calls) > 0 && calls[0].Waited > d
}

func sendThenReceive(ctx context.Context, c comm, messages int, data []byte) (err error) {
	for i := 0; i < messages && err == nil; i++ {
		err = collective.Send(ctx, c, data, (c.Rank()+1)%c.Size(), 0)
	}
	got := make([]byte, len(data))
	for i := 0; i < messages && err == nil; i++ {
		if _, err = collective.Recv(ctx, c, got, collective.AnySource, 0); err == nil && string(got) != string(data) {
			err = same("data", got, data)
		}
	}
	return err
}

func TestACycleOfSendsCompletes(t *testing.T) {
	for i, wiring := range wirings {
		t.Run(wiring, func(t *testing.T) {
			t.Parallel()
			newWorld(t, wiring, 2+i%2, func(cfg *endpoint.Config) { cfg.BufferBytes = 1 << 20 }).Run(func(ctx context.Context, c comm) error {
				return errors.Join(sendThenReceive(ctx, c, 2, pattern(2<<20, 0)), sendThenReceive(ctx, c, 3000, pattern(1000, 0)))
			})
		})
	}
}

func TestStrictModeNamesTheCycle(t *testing.T) {
	newWorld(t, "inproc", 2, func(cfg *endpoint.Config) { cfg.Strict = true }).Run(func(ctx context.Context, c comm) error {
		if _, err := collective.Sendrecv(ctx, c, []int{0}, 1-c.Rank(), 0, []int{}, 1-c.Rank(), 0); err != nil {
			return err
		}
		err := sendThenReceive(ctx, c, 1, make([]byte, 8))
		if text := fmt.Sprint(err); !strings.Contains(text, "0->1->0") && !strings.Contains(text, "1->0->1") || !strings.Contains(text, "point_test.go:") {
			return fmt.Errorf("the error does not give the cycle and the line: %w", err)
		}
		return is(err, collective.ErrDeadlock)
	})
}
