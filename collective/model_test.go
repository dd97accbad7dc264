package collective_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/endpoint"
)

var (
	firstSeed = flag.Uint64("model.seed", 0, "the first program of TestRandomPrograms")
	programs  = flag.Uint64("model.programs", 4, "how many it runs on each wiring")
	patience  = flag.Duration("model.patience", 2*time.Minute, "how long one may take")
)

// What befalls a program, at a random step.
const (
	noFault = iota
	cancelled
	killed
	slow // for long enough that the other ranks ask what it is doing
	faults
)

// TestRandomPrograms runs programs that every rank derives from one seed. Whatever
// fails, a call that succeeds has the serial result, and nothing touches its
// buffers afterwards.
func TestRandomPrograms(t *testing.T) {
	count := *programs
	if testing.Short() {
		count = 1
	}
	for i, wiring := range oracleWirings {
		for n := range count {
			seed := (*firstSeed+n)*uint64(len(wirings)) + uint64(i)
			if err := runProgram(t, wiring, seed); err != nil {
				t.Errorf("%s, -model.seed %d: %v", wiring, *firstSeed+n, err)
			}
		}
	}
}

func runProgram(t *testing.T, wiring string, seed uint64) error {
	random := rand.New(rand.NewPCG(seed, 0))
	ranks, workers, fault := 1+random.IntN(7), 1+random.IntN(3), int(seed%faults)
	victim, step, delay := random.IntN(ranks), random.IntN(workerSteps), time.Duration(random.IntN(300))*time.Microsecond
	budget, crowded, strict := pick(random, 1, 1<<20, 0), random.IntN(4) > 0, random.IntN(2) == 0 && workers == 1
	w := newWorld(t, wiring, ranks, func(cfg *endpoint.Config) { cfg.BufferBytes, cfg.Crowded, cfg.Strict = budget, crowded, strict })
	defer time.AfterFunc(*patience/2, func() {
		for rank, e := range w.Endpoints {
			t.Logf("%s, program %d is slow: rank %d is in %+v", wiring, seed, rank, e.Blocked())
		}
	}).Stop()
	return w.Try(func(ctx context.Context, world comm) error {
		ctx, stop := context.WithTimeout(ctx, *patience)
		defer stop()
		all, random := make([]*worker, workers), rand.New(rand.NewPCG(seed, 1))
		for i := range all {
			colors, keys := fill(ranks, func(int) int { return random.IntN(5) / 4 }), random.Perm(ranks)
			c, err := world.Split(ctx, colors[world.Rank()], keys[world.Rank()])
			tolerant := random.IntN(3) == 0
			if err == nil && tolerant {
				c, err = c.DupTolerant(ctx)
			}
			if err != nil {
				return err
			}
			all[i] = newWorker(ctx, c, seed<<8|uint64(i))
			if err := all[i].connect(); err != nil {
				return err
			}
			all[i].mortal = tolerant && fault == killed
		}
		if _, err := world.Agree(ctx, true); err != nil {
			return err
		}
		var running sync.WaitGroup
		brief, cancel := context.WithCancel(ctx)
		defer cancel()
		if world.Rank() == victim && fault != noFault {
			all[0].ctx, all[0].faultStep, all[0].fault = brief, step, func() {
				if fault == slow {
					time.Sleep(300 * time.Millisecond)
					return
				}
				running.Go(func() {
					time.Sleep(delay)
					if fault == killed {
						w.Kill(victim)
					}
					cancel()
				})
			}
		}
		for _, one := range all {
			running.Go(one.run)
		}
		running.Wait()
		live, err := world.Shrink(ctx)
		for i, one := range all {
			excused := fault == cancelled && i == 0 && (errors.Is(one.failure, collective.ErrRevoked) || errors.Is(one.failure, context.Canceled)) ||
				fault == killed && errors.Is(one.failure, collective.ErrRankFailed)
			if !excused || ctx.Err() != nil {
				err = errors.Join(err, one.failure)
			}
			err = errors.Join(err, one.wrong)
		}
		if err == nil {
			err = live.Barrier(ctx)
		}
		if fault == killed && live != nil && live.Size() == ranks {
			return fmt.Errorf("rank %d outlived its death: %w", victim, err)
		}
		for _, one := range all {
			if slices.ContainsFunc(one.returned, func(untouched func() bool) bool { return !untouched() }) {
				err = errors.Join(err, errors.New("a buffer changed after its call returned"))
			}
			one.c.Free()
			one.graph.Free()
		}
		return err
	})
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

const workerSteps = 32

// A worker is one goroutine's part of a program, on a Comm of its own.
type worker struct {
	ctx         context.Context
	c           comm
	graph       *collective.Graph
	edges       []edge     // of the graph, on all ranks
	shared, own *rand.Rand // alike on all ranks, and not
	step        int
	mortal      bool // a wildcard could wait for ever for a dead rank
	faultStep   int
	fault       func()

	requests []collective.Request
	endings  []func(collective.Status, error) // of the requests
	returned []func() bool                    // whether a buffer is as its call's ending left it
	failure  error                            // the first that a call returned
	wrong    error
}

func newWorker(ctx context.Context, c comm, seed uint64) *worker {
	return &worker{ctx: ctx, c: c, shared: rand.New(rand.NewPCG(seed, 2)), own: rand.New(rand.NewPCG(seed, uint64(3+c.Rank())))}
}

func (w *worker) run() {
	for ; w.step < workerSteps; w.step++ {
		if w.fault != nil && w.step == w.faultStep {
			w.fault()
		}
		if w.failure != nil {
			continue
		}
		pick(w.shared, exchangeStep, sums.step, sums.step, compositions.step, viewMessageStep, viewCollectiveStep, viewCollectiveStep, graphStep)(w)
		for len(w.requests) > 0 && w.own.IntN(3) == 0 {
			w.finishOne()
		}
	}
	for len(w.requests) > 0 {
		w.finishOne()
	}
}

// size is a count of elements, around the limits at which the protocols change.
func (w *worker) size(elementBytes int) int {
	bytes := pick(w.shared, 0, 8, 32, 100, 1000, 4<<10, 8<<10, 16<<10, 50<<10)
	if w.shared.IntN(25) == 0 {
		bytes = pick(w.shared, 300<<10, 1<<20)
	}
	return max(bytes/elementBytes+w.shared.IntN(3)-1, 0)
}

// note records a call's error, and reports whether there was none. The other ranks
// would wait for the steps that this one now skips.
func (w *worker) note(err error) bool {
	if err != nil && w.failure == nil {
		w.failure = fmt.Errorf("step %d: %w", w.step, err)
		w.c.Revoke(err)
		w.graph.Revoke(err)
	}
	return err == nil
}

func (w *worker) expect(err error) { w.wrong = errors.Join(w.wrong, err) }

func (w *worker) start(r collective.Request, ending func(collective.Status, error)) {
	w.requests, w.endings = append(w.requests, r), append(w.endings, ending)
}

// finishOne finishes a request, or only tests one.
func (w *worker) finishOne() {
	var s collective.Status
	var err error
	i, done := w.own.IntN(len(w.requests)), true
	switch w.own.IntN(3) {
	case 0:
		s, err = w.requests[i].Wait(w.ctx)
	case 1:
		s, done, err = w.requests[i].Test()
	default:
		if i, s, err = collective.WaitAny(w.ctx, w.requests); i < 0 {
			done = w.note(err)
		}
	}
	if done {
		ending := w.endings[i]
		w.requests, w.endings = slices.Delete(w.requests, i, i+1), slices.Delete(w.endings, i, i+1)
		ending(s, err)
	}
}

// buffer copies values into shared or private memory.
func buffer[T any](w *worker, values []T) []T {
	if w.own.IntN(4) > 0 {
		return slices.Clone(values)
	}
	buf, err := collective.Alloc[T](w.c, len(values))
	w.expect(err)
	copy(buf, values)
	return buf
}

// takeBack overwrites buffers whose call has ended, to be checked at the end.
func takeBack[T comparable](w *worker, buffers ...[]T) {
	for _, buf := range buffers {
		clear(buf)
		w.returned = append(w.returned, func() bool {
			var zero T
			return !slices.ContainsFunc(buf, func(v T) bool { return v != zero })
		})
	}
}

// exchangeStep sends messages between random ranks, with the step as their tag.
func exchangeStep(w *worker) {
	type letter struct{ from, to, n int }
	c, tag := w.c, w.step
	letters := fill(w.shared.IntN(4*c.Size()), func(int) letter {
		return letter{w.shared.IntN(c.Size()), w.shared.IntN(c.Size()), w.size(4)}
	})
	text := func(i int) []int32 { return sums.values(tag, i, letters[i].n) }
	var incoming []int
	largest := 0
	for i, m := range letters {
		if m.to == c.Rank() {
			incoming, largest = append(incoming, i), max(largest, m.n)
		}
	}
	receiveFirst, anySource := w.shared.IntN(2) == 0, w.own.IntN(2) == 0 && !w.mortal
	send := func() {
		for i, m := range letters {
			if m.from != c.Rank() {
				continue
			}
			buf := buffer(w, text(i))
			ending := func(_ collective.Status, err error) { w.note(err); takeBack(w, buf) }
			if receiveFirst && w.own.IntN(2) == 0 {
				ending(collective.Status{}, collective.Send(w.ctx, c, buf, m.to, tag))
			} else {
				w.start(collective.Isend(c, buf, m.to, tag), ending)
			}
		}
	}
	if !receiveFirst {
		send()
	}
	// The receives, in the order posted, must have each sender's letters in order.
	got, sources, left := make([][]int32, len(incoming)), make([]int, len(incoming)), len(incoming)
	for k, i := range incoming {
		buf, from, wanted := buffer(w, make([]int32, largest)), letters[i].from, tag
		if anySource {
			from = collective.AnySource
		} else if w.own.IntN(2) == 0 {
			wanted = collective.AnyTag
		}
		ending := func(s collective.Status, err error) {
			if w.note(err) {
				got[k], sources[k] = slices.Clone(buf[:s.Count]), s.Source
				left--
			}
			takeBack(w, buf)
			for k := 0; left == 0 && k < len(got); k++ {
				next := slices.IndexFunc(incoming, func(i int) bool { return letters[i].from == sources[k] })
				if next < 0 {
					w.expect(fmt.Errorf("step %d: a message too many from rank %d", tag, sources[k]))
					return
				}
				w.expect(same(fmt.Sprint("step ", tag, ", letter ", incoming[next]), got[k], text(incoming[next])))
				incoming = slices.Delete(incoming, next, next+1)
			}
		}
		if !receiveFirst && w.own.IntN(2) == 0 {
			ending(collective.Recv(w.ctx, c, buf, from, wanted))
		} else {
			w.start(collective.Irecv(c, buf, from, wanted), ending)
		}
	}
	if receiveFirst {
		send()
	}
}
