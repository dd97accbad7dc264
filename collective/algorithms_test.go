package collective_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/collective"
)

// affine is a map x -> a*x+b. Composition does not commute, and 12 bytes divide no
// piece of any transport.
type affine struct{ a, b, n uint32 }

func compose(f, g affine) affine { return affine{f.a * g.a, f.a*g.b + f.b, f.n + g.n} }

var kinds = []string{"Barrier", "Bcast", "Reduce", "Allreduce", "Scan", "Exscan", "ReduceScatter", "Allgather", "Alltoall", "Gather", "Scatter"}

// serial is the reference: the length of a rank's source, and its result.
func serial[T any](kind string, me, size, n, root int, value func(rank, i int) T, f func(a, b T) T) (srcLen int, want []T) {
	over := func(ranks, at int) []T {
		return fill(n, func(i int) T {
			v := value(0, at+i)
			for rank := 1; rank < ranks; rank++ {
				v = f(v, value(rank, at+i))
			}
			return v
		})
	}
	switch {
	case kind == "Barrier":
		return 0, nil
	case kind == "Bcast":
		return n, fill(n, func(i int) T { return value(root, i) })
	case me != root && (kind == "Reduce" || kind == "Gather"):
		return n, nil
	case kind == "Reduce" || kind == "Allreduce":
		return n, over(size, 0)
	case kind == "Scan":
		return n, over(me+1, 0)
	case kind == "Exscan":
		return n, over(me, 0) // rank 0 keeps what the test put there
	case kind == "ReduceScatter":
		return n * size, over(size, me*n)
	case kind == "Scatter":
		return n * size, fill(n, func(i int) T { return value(root, me*n+i) })
	case kind == "Alltoall":
		return n * size, fill(n*size, func(i int) T { return value(i/n, me*n+i%n) })
	}
	return n, fill(n*size, func(i int) T { return value(i/n, i%n) })
}

// tryAll runs every algorithm of every kind on blocks of n elements. Odd ranks work
// in place, and every third one in shared buffers.
func tryAll[T comparable](ctx context.Context, c comm, n int, op collective.Op, value func(rank, i int) T, f func(a, b T) T) error {
	me, size, root := c.Rank(), c.Size(), (n+1)%c.Size()
	memory := make([]T, 2*n*size)
	if (me+n)%3 == 0 {
		var err error
		if memory, err = collective.Alloc[T](c, len(memory)); err != nil {
			return err
		}
		defer collective.Release(c, memory) //nolint:errcheck // tested elsewhere
	}
	for _, kind := range kinds {
		srcLen, want := serial(kind, me, size, n, root, value, f)
		source := fill(srcLen, func(i int) T { return value(me, i) })
		dst, src := memory[:len(want)], memory[n*size:][:srcLen]
		switch {
		case me%2 == 0 && (kind != "Bcast" || me != root) && (kind != "Exscan" || me > 0), len(want) == 0:
		case len(dst) > len(src):
			src = dst[me*n:][:n]
		case len(dst) < len(src):
			dst = src[me*n:][:n]
		default:
			dst = src
		}
		reset := func() {
			clear(dst)
			copy(src, source)
		}
		err := collective.EachAlgorithm(ctx, c, kind, dst, src, op, root, reset, func(name string) error {
			if slices.Equal(dst, want) {
				return nil
			}
			return same(fmt.Sprintf("%s %s of %d", name, kind, n), dst, want)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func TestEveryAlgorithmOnEveryTransport(t *testing.T) {
	ordered := collective.Func("compose", false, compose)
	addMaps := func(f, g affine) affine { return affine{f.a + g.a, f.b + g.b, f.n + g.n} }
	commutative := collective.Func("add", true, addMaps)
	number := func(rank, i int) int64 { return int64(rank+1)<<32 + int64(i) }
	mapping := func(rank, i int) affine { return affine{uint32(2*rank + 3), uint32(i + rank), 1} }
	for size, counts := range map[int][]int{1: {0, 5}, 2: {0, 1, 4, 5, 1025, 2049, 140_001}, 3: {1, 2, 1024, 9000}, 4: {0, 3, 2048}, 7: {1, 600}} {
		everywhere(t, size, func(ctx context.Context, c comm) error {
			for _, n := range counts {
				if testing.Short() && n > 3000 {
					n = 7001
				}
				if err := tryAll(ctx, c, n, collective.Sum, number, func(a, b int64) int64 { return a + b }); err != nil {
					return err
				}
			}
			n := min(counts[len(counts)-1], 30_000)
			if testing.Short() {
				n = min(n, 1500)
			}
			if err := tryAll(ctx, c, n, commutative, mapping, addMaps); err != nil {
				return err
			}
			return tryAll(ctx, c, min(n, 1500), ordered, mapping, compose)
		})
	}
}
