// Package wiretest tests wires and the code that uses them.
//
// [Run] is the conformance suite that every [devicewire.Driver] passes. On the
// host device it also finds accesses that a wire leaves unordered. [Faulty]
// makes the Nth operation of a wire fail.
package wiretest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

// A Fixture says how to run the suite.
type Fixture struct {
	Driver devicewire.Driver
	// Device opens a rank's device, which the suite closes.
	Device func(rank int) (device.Device, error)
	// Launch runs body on n ranks. Nil runs them as goroutines.
	Launch func(t *testing.T, n int, body func(context.Context, *collective.Comm) error)
	// Ranks lists the sizes of group to try. Empty means 1, 2, 3 and 5.
	Ranks []int
	// Concurrent is passed on as [devicewire.Config.Concurrent].
	Concurrent bool
}

// Run runs the conformance suite as subtests of t.
func Run(t *testing.T, f Fixture) {
	if len(f.Ranks) == 0 {
		f.Ranks = []int{1, 2, 3, 5}
	}
	if f.Launch == nil {
		f.Launch = func(t *testing.T, n int, body func(context.Context, *collective.Comm) error) {
			collectivetest.Run(t, n, body)
		}
	}
	for _, n := range f.Ranks {
		t.Run(fmt.Sprint(n, "ranks"), func(t *testing.T) {
			f.Launch(t, n, func(ctx context.Context, c *collective.Comm) error {
				dev, err := f.Device(c.Rank())
				if err != nil {
					return err
				}
				return errors.Join(runCases(ctx, c, dev, f), dev.Close())
			})
		})
	}
}

var cases = []struct {
	name     string
	minRanks int
	check    func(r *rank)
}{
	{"transfers", 1, transfers},
	{"registered memory", 1, registeredMemory},
	{"streams", 1, twoStreams},
	{"reductions", 1, reductions},
	{"copying collectives", 1, copyingCollectives},
	{"averages", 1, averages},
	{"prepared", 1, prepared},
	{"disagreeing collectives", 2, disagreeingCollectives},
	{"disagreeing transfers", 2, disagreeingTransfers},
	{"abort", 2, abort},
	{"abort after queuing", 2, abortAfterQueuing},
	{"abort while prepared", 2, abortWhilePrepared},
	{"cancellation", 2, cancellation},
}

// runCases gives each case a new group on one job, because starting ranks on a
// GPU is slow.
func runCases(ctx context.Context, c *collective.Comm, dev device.Device, f Fixture) error {
	for _, tc := range cases {
		if c.Size() < tc.minRanks {
			continue
		}
		g, err := devicewire.Open(ctx, c, dev, devicewire.Config{Drivers: []devicewire.Driver{f.Driver}, ScratchBytes: 64 << 10, Concurrent: f.Concurrent})
		if err == nil {
			err = (&rank{ctx: ctx, Group: g}).run(tc.check)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", tc.name, err)
		}
	}
	return nil
}

// A rank is one case's state on one rank. Its helpers end the case by panicking
// with a failure, which keeps the cases short.
type rank struct {
	*devicewire.Group
	ctx     context.Context
	stream  device.Stream
	buffers []device.Buffer
}

type failure struct{ error }

func (r *rank) run(check func(*rank)) (err error) {
	defer func() {
		p := recover()
		if p != nil {
			f, ok := p.(failure)
			if !ok {
				panic(p)
			}
			err = f.error
			r.Abort(err)
		}
	}()
	r.stream = r.newStream()
	check(r)
	r.must(r.stream.Sync(r.ctx))
	r.must(r.Comm().Barrier(r.ctx)) // it must have outlived any failure of the group
	r.must(r.Close(r.ctx))
	r.want(r.Err(), devicewire.ErrClosed)
	for _, b := range r.buffers {
		r.must(r.Device().Free(b))
	}
	return r.stream.Close()
}

func (r *rank) must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func (r *rank) want(err, kind error) {
	if !errors.Is(err, kind) {
		r.must(fmt.Errorf("wanted %q, but the error is: %v", fmt.Sprint(kind), fmt.Sprint(err)))
	}
}

func (r *rank) newStream() device.Stream {
	s, err := r.Device().NewStream()
	r.must(err)
	return s
}

func (r *rank) alloc(n int) device.Buffer {
	b, err := r.Device().Alloc(n)
	r.must(err)
	if n > 0 {
		r.buffers = append(r.buffers, b)
	}
	return b
}

func put[T any](r *rank, values []T) device.Buffer {
	b := r.alloc(len(device.Bytes(values)))
	r.must(r.stream.Upload(b, device.Bytes(values)))
	return b
}

// expect compares b with values, and relies on stream order alone to see them.
func expect[T comparable](r *rank, what string, b device.Buffer, values []T) {
	got := make([]T, len(values))
	r.must(r.stream.Download(device.Bytes(got), b))
	r.must(r.Sync(r.ctx, r.stream))
	for i := range got {
		if got[i] != values[i] {
			r.must(fmt.Errorf("%s: element %d of %d %T is %v, want %v", what, i, len(got), got[i], got[i], values[i]))
		}
	}
}
