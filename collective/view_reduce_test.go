package collective_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/collective"
)

// viewOfValues returns a random layout of n elements, and what makes memory with values there and zeros between.
func viewOfValues[T any](random *rand.Rand, n int) (l collective.Layout, image func(values []T) []T) {
	l, indices, end := randomLayout(random, 0, n)
	return l, func(values []T) []T {
		memory := make([]T, end)
		for i, v := range values {
			memory[indices[i]] = v
		}
		return memory
	}
}

// reduceViews runs every algorithm on views of n elements. Each rank has its own layouts, and some work in place.
func reduceViews[T comparable](ctx context.Context, c comm, n int, op collective.Op, value func(rank, i int) T, f func(a, b T) T) error {
	me := c.Rank()
	random := rand.New(rand.NewPCG(uint64(n), uint64(me)))
	source := fill(n, func(i int) T { return value(me, i) })
	_, total := serial("Allreduce", me, c.Size(), n, 0, value, f)
	for _, root := range []int{collective.NoRank, c.Size() - 1} {
		from, srcImage := viewOfValues[T](random, n)
		to, dstImage := viewOfValues[T](random, n)
		before := srcImage(source)
		src, dst := slices.Clone(before), dstImage(nil)
		wantSrc, wantDst := before, dstImage(nil)
		switch gets := root == collective.NoRank || root == me; {
		case gets && (me+n)%2 == 0:
			dst, to = src, from
			wantSrc, wantDst = srcImage(total), srcImage(total)
		case gets:
			wantDst = dstImage(total)
		}
		reset := func() {
			clear(dst)
			copy(src, before)
		}
		err := collective.EachViewReduction(ctx, c, collective.ViewOf(dst, to), collective.ViewOf(src, from), op, root, reset, func(name string) error {
			name = fmt.Sprintf("%s of %d to %d", name, n, root)
			return errors.Join(same(name+", result", dst, wantDst), same(name+", source", src, wantSrc))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func TestLargeReductionsOfViews(t *testing.T) {
	addMaps := func(f, g affine) affine { return affine{f.a + g.a, f.b + g.b, f.n + g.n} }
	ordered, commutative := collective.Func("compose", false, compose), collective.Func("add", true, addMaps)
	number := func(rank, i int) int64 { return int64(rank+1)<<32 + int64(i) }
	mapping := func(rank, i int) affine { return affine{uint32(2*rank + 3), uint32(i + rank), 1} }
	for size, n := range map[int]int{1: 2100, 2: 70_001, 4: 9000, 5: 2049} {
		everywhere(t, size, func(ctx context.Context, c comm) error {
			return errors.Join(
				reduceViews(ctx, c, n, collective.Sum, number, func(a, b int64) int64 { return a + b }),
				reduceViews(ctx, c, min(n, 6000), commutative, mapping, addMaps),
				reduceViews(ctx, c, min(n, 3001), ordered, mapping, compose))
		})
	}
}

func TestALargeReductionPacksNoWholeView(t *testing.T) {
	const ranks, n = 4, 1 << 19
	memory := make([]int64, ranks*2*n)
	world := newWorld(t, "shm", ranks, nil) // whose queues are not on the heap
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	world.Run(func(ctx context.Context, c comm) error {
		v := collective.ViewOf(memory[c.Rank()*2*n:], collective.Strided(0, n, 1, 2))
		return collective.AllreduceView(ctx, c, v, v, collective.Sum)
	})
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / ranks; each >= 8*n {
		t.Errorf("a rank allocated %d bytes to reduce %d", each, 8*n)
	}
}
