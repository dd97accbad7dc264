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
	for i, wiring := range wirings {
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
	ranks, lanes, fault := 1+random.IntN(7), 1+random.IntN(3), int(seed%faults)
	victim, step, delay := random.IntN(ranks), random.IntN(laneSteps), time.Duration(random.IntN(300))*time.Microsecond
	budget, crowded, strict := pick(random, 1, 1<<20, 0), random.IntN(4) > 0, random.IntN(2) == 0 && lanes == 1
	w := newWorld(t, wiring, ranks, func(cfg *collective.Config) { cfg.BufferBytes, cfg.Crowded, cfg.Strict = budget, crowded, strict })
	defer time.AfterFunc(*patience/2, func() {
		for rank, e := range w.Endpoints {
			t.Logf("%s, program %d is slow: rank %d is in %+v", wiring, seed, rank, e.Calls())
		}
	}).Stop()
	return w.Try(func(ctx context.Context, world comm) error {
		ctx, stop := context.WithTimeout(ctx, *patience)
		defer stop()
		all, random := make([]*lane, lanes), rand.New(rand.NewPCG(seed, 1))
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
			all[i] = newLane(ctx, c, seed<<8|uint64(i))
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
		for _, l := range all {
			running.Go(l.run)
		}
		running.Wait()
		live, err := world.Shrink(ctx)
		for i, l := range all {
			excused := fault == cancelled && i == 0 && (errors.Is(l.failure, collective.ErrRevoked) || errors.Is(l.failure, context.Canceled)) ||
				fault == killed && errors.Is(l.failure, collective.ErrRankFailed)
			if !excused || ctx.Err() != nil {
				err = errors.Join(err, l.failure)
			}
			err = errors.Join(err, l.wrong)
		}
		if err == nil {
			err = live.Barrier(ctx)
		}
		if fault == killed && live != nil && live.Size() == ranks {
			return fmt.Errorf("rank %d outlived its death: %w", victim, err)
		}
		for _, l := range all {
			if slices.ContainsFunc(l.returned, func(untouched func() bool) bool { return !untouched() }) {
				err = errors.Join(err, errors.New("a buffer changed after its call returned"))
			}
			l.c.Free()
			l.graph.Free()
		}
		return err
	})
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

const laneSteps = 32

// A lane is one goroutine's part of a program, on a Comm of its own.
type lane struct {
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

func newLane(ctx context.Context, c comm, seed uint64) *lane {
	return &lane{ctx: ctx, c: c, shared: rand.New(rand.NewPCG(seed, 2)), own: rand.New(rand.NewPCG(seed, uint64(3+c.Rank())))}
}

func (l *lane) run() {
	for ; l.step < laneSteps; l.step++ {
		if l.fault != nil && l.step == l.faultStep {
			l.fault()
		}
		if l.failure != nil {
			continue
		}
		pick(l.shared, exchangeStep, sums.step, sums.step, compositions.step, viewMessageStep, viewCollectiveStep, viewCollectiveStep, graphStep)(l)
		for len(l.requests) > 0 && l.own.IntN(3) == 0 {
			l.finishOne()
		}
	}
	for len(l.requests) > 0 {
		l.finishOne()
	}
}

// size is a count of elements, around the limits at which the protocols change.
func (l *lane) size(elementBytes int) int {
	bytes := pick(l.shared, 0, 8, 32, 100, 1000, 4<<10, 8<<10, 16<<10, 50<<10)
	if l.shared.IntN(25) == 0 {
		bytes = pick(l.shared, 300<<10, 1<<20)
	}
	return max(bytes/elementBytes+l.shared.IntN(3)-1, 0)
}

// note records a call's error, and reports whether there was none. The other ranks
// would wait for the steps that this one now skips.
func (l *lane) note(err error) bool {
	if err != nil && l.failure == nil {
		l.failure = fmt.Errorf("step %d: %w", l.step, err)
		l.c.Revoke(err)
		l.graph.Revoke(err)
	}
	return err == nil
}

func (l *lane) expect(err error) { l.wrong = errors.Join(l.wrong, err) }

func (l *lane) start(r collective.Request, ending func(collective.Status, error)) {
	l.requests, l.endings = append(l.requests, r), append(l.endings, ending)
}

// finishOne finishes a request, or only tests one.
func (l *lane) finishOne() {
	var s collective.Status
	var err error
	i, done := l.own.IntN(len(l.requests)), true
	switch l.own.IntN(3) {
	case 0:
		s, err = l.requests[i].Wait(l.ctx)
	case 1:
		s, done, err = l.requests[i].Test()
	default:
		if i, s, err = collective.WaitAny(l.ctx, l.requests); i < 0 {
			done = l.note(err)
		}
	}
	if done {
		ending := l.endings[i]
		l.requests, l.endings = slices.Delete(l.requests, i, i+1), slices.Delete(l.endings, i, i+1)
		ending(s, err)
	}
}

// buffer copies values into shared or private memory.
func buffer[T any](l *lane, values []T) []T {
	if l.own.IntN(4) > 0 {
		return slices.Clone(values)
	}
	buf, err := collective.Alloc[T](l.c, len(values))
	l.expect(err)
	copy(buf, values)
	return buf
}

// takeBack overwrites buffers whose call has ended, to be checked at the end.
func takeBack[T comparable](l *lane, buffers ...[]T) {
	for _, buf := range buffers {
		clear(buf)
		l.returned = append(l.returned, func() bool {
			var zero T
			return !slices.ContainsFunc(buf, func(v T) bool { return v != zero })
		})
	}
}

// exchangeStep sends messages between random ranks, with the step as their tag.
func exchangeStep(l *lane) {
	type letter struct{ from, to, n int }
	c, tag := l.c, l.step
	letters := fill(l.shared.IntN(4*c.Size()), func(int) letter {
		return letter{l.shared.IntN(c.Size()), l.shared.IntN(c.Size()), l.size(4)}
	})
	text := func(i int) []int32 { return sums.values(tag, i, letters[i].n) }
	var incoming []int
	largest := 0
	for i, m := range letters {
		if m.to == c.Rank() {
			incoming, largest = append(incoming, i), max(largest, m.n)
		}
	}
	receiveFirst, anySource := l.shared.IntN(2) == 0, l.own.IntN(2) == 0 && !l.mortal
	send := func() {
		for i, m := range letters {
			if m.from != c.Rank() {
				continue
			}
			buf := buffer(l, text(i))
			ending := func(_ collective.Status, err error) { l.note(err); takeBack(l, buf) }
			if receiveFirst && l.own.IntN(2) == 0 {
				ending(collective.Status{}, collective.Send(l.ctx, c, buf, m.to, tag))
			} else {
				l.start(collective.Isend(c, buf, m.to, tag), ending)
			}
		}
	}
	if !receiveFirst {
		send()
	}
	// The receives, in the order posted, must have each sender's letters in order.
	got, sources, left := make([][]int32, len(incoming)), make([]int, len(incoming)), len(incoming)
	for k, i := range incoming {
		buf, from, wanted := buffer(l, make([]int32, largest)), letters[i].from, tag
		if anySource {
			from = collective.AnySource
		} else if l.own.IntN(2) == 0 {
			wanted = collective.AnyTag
		}
		ending := func(s collective.Status, err error) {
			if l.note(err) {
				got[k], sources[k] = slices.Clone(buf[:s.Count]), s.Source
				left--
			}
			takeBack(l, buf)
			for k := 0; left == 0 && k < len(got); k++ {
				next := slices.IndexFunc(incoming, func(i int) bool { return letters[i].from == sources[k] })
				if next < 0 {
					l.expect(fmt.Errorf("step %d: a message too many from rank %d", tag, sources[k]))
					return
				}
				l.expect(same(fmt.Sprint("step ", tag, ", letter ", incoming[next]), got[k], text(incoming[next])))
				incoming = slices.Delete(incoming, next, next+1)
			}
		}
		if !receiveFirst && l.own.IntN(2) == 0 {
			ending(collective.Recv(l.ctx, c, buf, from, wanted))
		} else {
			l.start(collective.Irecv(c, buf, from, wanted), ending)
		}
	}
	if receiveFirst {
		send()
	}
}
