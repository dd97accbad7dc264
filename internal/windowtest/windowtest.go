// Package windowtest checks one-sided calls against a serial oracle. Tests run it on ranks of
// every kind: goroutines and processes, on each transport.
package windowtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rankwire/rankwire/collective"
)

type window = *collective.Window[int64]

// Memories are the kinds of memory that a window can have. In "mixed" the even ranks give
// shared buffers, and the odd ones ordinary memory.
var Memories = []string{"allocated", "ordinary", "mixed"}

// Open makes a window with n elements on this rank.
func Open(ctx context.Context, c *collective.Comm, memory string, n int) (*collective.Window[int64], error) {
	switch {
	case memory == "allocated":
		return collective.AllocWindow[int64](ctx, c, n)
	case memory == "ordinary" || c.Rank()%2 == 1:
		return collective.NewWindow(ctx, c, make([]int64, n))
	}
	shared, err := collective.Alloc[int64](c, n+3)
	if err != nil {
		return nil, err
	}
	return collective.NewWindow(ctx, c, shared[3:])
}

// AddBySwapping is a FetchAndOp with Sum, made of CompareAndSwaps.
func AddBySwapping(ctx context.Context, w *collective.Window[int64], n int64, rank, index int) (int64, error) {
	for expected := int64(0); ; {
		found, err := w.CompareAndSwap(ctx, expected, expected+n, rank, index)
		if err != nil || found == expected {
			return found, err
		}
		expected = found
	}
}

// Check is collective. For each kind of memory it runs some rounds of random calls. Every rank
// derives all ranks' calls from the seed and applies them serially to its own copy of all parts,
// with which it compares what its own calls return and what its part holds after each round.
func Check(ctx context.Context, c *collective.Comm, seed uint64, rounds int) error {
	for i, memory := range Memories {
		ck := checker{random: rand.New(rand.NewPCG(seed, uint64(i))), rank: c.Rank()}
		for range c.Size() {
			ck.oracle = append(ck.oracle, make([]int64, partLengths[ck.random.IntN(len(partLengths))]))
		}
		var err error
		if ck.w, err = Open(ctx, c, memory, len(ck.oracle[ck.rank])); err != nil {
			return err
		}
		for round := range rounds {
			if err := ck.round(ctx, round); err != nil {
				return fmt.Errorf("seed %d, %s memory, round %d: %w", seed, memory, round, errors.Join(err, ck.w.Free(ctx)))
			}
		}
		if err := ck.w.Free(ctx); err != nil {
			return err
		}
	}
	return nil
}

// partLengths reach past a stripe of atomic steps, and now and then past a frame.
var partLengths = []int{0, 1, 7, 100, 100, 100, 500, 500, 3000, 3000, 9000, 9000, 20_000, 140_000}

type checker struct {
	w      window
	rank   int
	random *rand.Rand // draws the same on all ranks
	oracle [][]int64
}

// span is some elements of a part.
type span struct{ rank, index, n int }

func (ck *checker) round(ctx context.Context, round int) error {
	kind := []func(context.Context, int) error{ck.ownedCall, ck.commutingCall, ck.lockedCall}[round%3]
	for range 8 {
		for origin := range ck.oracle {
			if err := kind(ctx, origin); err != nil {
				return err
			}
		}
	}
	if err := ck.w.Fence(ctx); err != nil {
		return err
	}
	if err := compare("the part", ck.w.Local(), ck.oracle[ck.rank]); err != nil {
		return err
	}
	return ck.w.Fence(ctx)
}

// draw picks a span within one of some equal shares of a random part.
func (ck *checker) draw(share, shares int) span {
	rank := ck.random.IntN(len(ck.oracle))
	size := len(ck.oracle[rank]) / shares
	n := []int{min(size, 1), min(size, 3), ck.random.IntN(size + 1), size}[ck.random.IntN(4)]
	return span{rank, share*size + ck.random.IntN(size-n+1), n}
}

func (ck *checker) held(s span) []int64 { return ck.oracle[s.rank][s.index:][:s.n] }

func (ck *checker) values(n int) []int64 {
	values, next := make([]int64, n), ck.random.Int64()
	for i := range values {
		next = next*6364136223846793005 + 1
		values[i] = next
	}
	return values
}

var operators = []struct {
	op collective.Op
	f  func(a, b int64) int64
}{
	{collective.Sum, func(a, b int64) int64 { return a + b }},
	{collective.Replace, func(_, b int64) int64 { return b }},
	{collective.NoOp, func(a, _ int64) int64 { return a }},
	{collective.Max, func(a, b int64) int64 { return max(a, b) }},
	{collective.Xor, func(a, b int64) int64 { return a ^ b }},
}

func combine(held, src []int64, f func(a, b int64) int64) {
	for i := range held {
		held[i] = f(held[i], src[i])
	}
}

// ownedCall makes any call on elements that no other rank touches in this round, so that
// each result is known.
func (ck *checker) ownedCall(ctx context.Context, origin int) (err error) {
	s, w := ck.draw(origin, len(ck.oracle)), ck.w
	kind, operator, blocking := ck.random.IntN(6), operators[ck.random.IntN(len(operators))], ck.random.IntN(2) == 0
	if kind >= 4 && s.n == 0 {
		return nil
	} else if kind >= 4 {
		s.n = 1
	}
	src, before, got := ck.values(s.n), slices.Clone(ck.held(s)), make([]int64, s.n)
	var call func() error
	var start func() collective.Request
	switch kind {
	case 0:
		copy(ck.held(s), src)
		got = before
		call = func() error { return w.Put(ctx, src, s.rank, s.index) }
		start = func() collective.Request { return w.Iput(src, s.rank, s.index) }
	case 1:
		call = func() error { return w.Get(ctx, got, s.rank, s.index) }
		start = func() collective.Request { return w.Iget(got, s.rank, s.index) }
	case 2:
		combine(ck.held(s), src, operator.f)
		got = before
		call = func() error { return w.Accumulate(ctx, src, s.rank, s.index, operator.op) }
		start = func() collective.Request { return w.Iaccumulate(src, s.rank, s.index, operator.op) }
	case 3:
		combine(ck.held(s), src, operator.f)
		call = func() error { return w.GetAccumulate(ctx, got, src, s.rank, s.index, operator.op) }
		start = func() collective.Request { return w.IgetAccumulate(got, src, s.rank, s.index, operator.op) }
	case 4:
		combine(ck.held(s), src, operator.f)
		call = func() (err error) {
			got[0], err = w.FetchAndOp(ctx, src[0], s.rank, s.index, operator.op)
			return err
		}
	default:
		expected := before[0] + ck.random.Int64N(2)
		if expected == before[0] {
			ck.held(s)[0] = src[0]
		}
		call = func() (err error) {
			got[0], err = w.CompareAndSwap(ctx, expected, src[0], s.rank, s.index)
			return err
		}
	}
	switch {
	case origin != ck.rank:
		return nil
	case blocking || start == nil:
		err = call()
	default:
		_, err = start().Wait(ctx)
	}
	clear(src) // the call has given it back
	return cmp.Or(err, compare(fmt.Sprintf("the result of call %d with %v on %v", kind, operator.op, s), got, before))
}

// commutingCall adds to elements that other ranks add to at the same time.
func (ck *checker) commutingCall(ctx context.Context, origin int) (err error) {
	s, kind := ck.draw(0, 1), ck.random.IntN(3)
	src := ck.values(s.n)
	combine(ck.held(s), src, operators[0].f)
	switch {
	case origin != ck.rank:
	case kind == 0 && s.n == 1:
		_, err = AddBySwapping(ctx, ck.w, src[0], s.rank, s.index)
	case kind == 1:
		err = ck.w.GetAccumulate(ctx, make([]int64, s.n), src, s.rank, s.index, collective.Sum)
	default:
		err = ck.w.Accumulate(ctx, src, s.rank, s.index, collective.Sum)
	}
	return err
}

// lockedCall adds with a Get and a Put under the lock. Each call that can be repeated is cut
// short a few times first.
func (ck *checker) lockedCall(ctx context.Context, origin int) error {
	s, w, shared := ck.draw(0, 1), ck.w, ck.random.IntN(4) == 0
	src, lock := ck.values(s.n), w.LockShared
	if !shared {
		combine(ck.held(s), src, operators[0].f)
		lock = w.Lock
	}
	if origin != ck.rank {
		return nil
	}
	got, again := make([]int64, s.n), make([]int64, s.n)
	err := cmp.Or(
		ck.impatiently(ctx, func(ctx context.Context) error { return lock(ctx, s.rank) }),
		ck.impatiently(ctx, func(ctx context.Context) error { return w.Get(ctx, got, s.rank, s.index) }),
	)
	if err == nil && shared {
		err = cmp.Or(w.Get(ctx, again, s.rank, s.index), compare("a second read under a shared lock", again, got))
	} else if err == nil {
		combine(got, src, operators[0].f)
		err = w.Put(ctx, got, s.rank, s.index)
	}
	return cmp.Or(err, ck.impatiently(ctx, func(ctx context.Context) error { return w.Unlock(ctx, s.rank) }))
}

// impatiently repeats a call with growing timeouts until it succeeds.
func (ck *checker) impatiently(ctx context.Context, call func(context.Context) error) error {
	for patience := time.Microsecond; ; patience *= 8 {
		short, cancel := context.WithTimeout(ctx, patience)
		err := call(short)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil || ck.w.Err() != nil {
			return err
		}
	}
}

func compare(what string, got, want []int64) error {
	for i := range want {
		if got[i] != want[i] {
			return fmt.Errorf("%s has %d at index %d, and should have %d", what, got[i], i, want[i])
		}
	}
	return nil
}
