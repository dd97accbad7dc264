// Package bench times sends, receives and collectives through the public API.
//
// Warm-up doubles the number of calls in a batch until a batch fills its share of
// a cell's time. Seven batches follow, each opened by a barrier. A batch scores
// the mean time of a call on its slowest rank, and the median batch is the result.
// One more call, on new data, is then checked element by element.
package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire"
)

// Options say what to measure.
type Options struct {
	Ops    []string      // from Ops, in any order
	Sizes  []int         // bytes of one rank's send buffer
	Budget time.Duration // for each cell
	// Rewrite refills the send buffer and meets at a barrier before each call, and
	// reads the result after it, all untimed. Without it a peer may still have the
	// unchanged data in its cache, which flatters large messages.
	Rewrite bool
	Shared  bool // buffers come from collective.Alloc
	// Group, if set, puts the buffers on its device and moves them over its wire.
	Group *devicewire.Group
}

// Result is the time of one operation at one size.
type Result struct {
	Op           string
	Ranks, Bytes int
	Microseconds float64
}

const batches = 7

// Run is collective. It reports each result on every rank as it is measured.
func Run(ctx context.Context, c *collective.Comm, o Options, report func(Result)) error {
	if c.Size() < 2 {
		return fmt.Errorf("bench needs at least 2 ranks, and has %d", c.Size())
	}
	for _, op := range operations {
		sizes := o.Sizes
		if op.name == "barrier" {
			sizes = []int{0}
		}
		if !slices.Contains(o.Ops, op.name) {
			continue
		}
		for _, bytes := range sizes {
			seconds, err := measure(ctx, c, op, bytes, o)
			if err != nil {
				return fmt.Errorf("%s of %d bytes: %w", op.name, bytes, err)
			}
			report(Result{op.name, c.Size(), bytes, seconds * 1e6})
		}
	}
	return nil
}

func measure(ctx context.Context, c *collective.Comm, op operation, bytes int, o Options) (seconds float64, err error) {
	if o.Group != nil {
		return measureOnDevice(ctx, op, bytes, o)
	}
	x := op.setup(ctx, c, bytes/8)
	for buf, n := range map[*[]float64]int{&x.send: x.sendLen, &x.recv: x.recvLen} {
		if !o.Shared {
			*buf = make([]float64, n)
		} else if *buf, err = collective.Alloc[float64](c, n); err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, collective.Release(c, *buf)) }()
	}
	x.reset(0)
	seconds, calls, err := x.time(ctx, c, o)
	if err != nil {
		return 0, err
	}
	return seconds, x.verify(calls + 1)
}

// time returns the median seconds of a call, and the calls in a batch.
func (x *cell) time(ctx context.Context, c *collective.Comm, o Options) (seconds float64, calls int, err error) {
	calls = max(x.turns, 1)
	batch := func() (timed, total float64) {
		if err == nil {
			timed, total, err = x.batch(ctx, c, calls, o.Rewrite)
		}
		return timed, total
	}
	batch() // pays for lazy connections and page faults
	for ; err == nil && calls < 1<<24; calls *= 2 {
		if _, total := batch(); total > o.Budget.Seconds()/(batches+2)*0.7 {
			break
		}
	}
	var times [batches]float64
	for i := range times {
		times[i], _ = batch()
	}
	slices.Sort(times[:])
	return times[batches/2] / float64(calls*max(x.messages, 1)), calls, err
}

// batch gives every rank the slowest rank's timed and total seconds.
func (x *cell) batch(ctx context.Context, c *collective.Comm, calls int, rewrite bool) (timed, total float64, err error) {
	err = c.Barrier(ctx)
	start := time.Now()
	var inCalls time.Duration
	for k := 0; k < calls && err == nil; k++ {
		if !rewrite {
			err = x.call(k)
			continue
		}
		x.fill(k)
		if err = c.Barrier(ctx); err != nil {
			break
		}
		before := time.Since(start)
		err = x.call(k)
		inCalls += time.Since(start) - before
		sum := 0.0
		for i := 0; i < len(x.recv); i += 8 { // one for each cache line
			sum += x.recv[i]
		}
		x.sink = sum
	}
	if err != nil {
		return 0, 0, err
	}
	t := []float64{inCalls.Seconds(), time.Since(start).Seconds()}
	if !rewrite {
		t[0] = t[1]
	}
	err = collective.Allreduce(ctx, c, t, t, collective.Max)
	return t[0], t[1], err
}

// value is element i of a rank's data: a whole number, so sums are exact in any order.
func value(rank, i, round int) float64 { return float64((rank+1)*1e8 + i + round) }

func (x *cell) fill(round int) {
	send, first := x.send, (x.rank+1)*1e8+round
	for i := range send {
		send[i] = float64(first + i)
	}
}

const unset = -1

func (x *cell) reset(round int) {
	x.fill(round)
	for i := range x.recv {
		x.recv[i] = unset
	}
}

func (x *cell) verify(round int) error {
	x.reset(round)
	if err := x.call(round); err != nil {
		return err
	}
	for i, got := range x.recv {
		if want := x.want(i, round); got != want {
			return fmt.Errorf("wrong result: element %d is %v, not %v", i, got, want)
		}
	}
	return nil
}
