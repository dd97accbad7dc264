package collective

import (
	"context"
	"slices"

	"github.com/rankwire/rankwire/internal/engine"
)

// The calls here tell receivers the lengths first, and return new slices.

var (
	bcastSliceLabel      = engine.NewLabel("BcastSlice")
	gatherSlicesLabel    = engine.NewLabel("GatherSlices")
	scatterSlicesLabel   = engine.NewLabel("ScatterSlices")
	allgatherSlicesLabel = engine.NewLabel("AllgatherSlices")
	alltoallSlicesLabel  = engine.NewLabel("AlltoallSlices")
)

// blocks makes one buffer for blocks of some lengths, and cuts it into them.
func blocks[T any](counts []int) (whole []T, parts [][]T) {
	total := 0
	for _, n := range counts {
		total += n
	}
	whole, parts = make([]T, total), make([][]T, len(counts))
	rest := whole
	for i, n := range counts {
		parts[i], rest = rest[:n:n], rest[n:]
	}
	return whole, parts
}

func lengths[T any](parts [][]T) []int {
	counts := make([]int, len(parts))
	for i, part := range parts {
		counts[i] = len(part)
	}
	return counts
}

// result keeps a failed call from returning half of one.
func result[T any](value T, err error) (none T, _ error) {
	if err != nil {
		return none, err
	}
	return value, nil
}

// BcastSlice is collective, and returns the root's buf on every rank: the slice
// itself on the root, and a new one elsewhere.
func BcastSlice[T any](ctx context.Context, c *Comm, buf []T, root int) ([]T, error) {
	var call engine.Call
	count := []int{len(buf)}
	bcast(&call, bcastSliceLabel, c, count, root)
	if err := c.group.Do(ctx, &call); err != nil {
		return nil, err
	}
	if c.rank != root {
		buf = make([]T, count[0])
	}
	return result(buf, Bcast(ctx, c, buf, root))
}

// GatherSlices is collective. It returns every rank's src on the root, and nil
// elsewhere.
func GatherSlices[T any](ctx context.Context, c *Comm, src []T, root int) ([][]T, error) {
	var call engine.Call
	var counts []int
	if c.rank == root {
		counts = make([]int, c.size)
	}
	gather(&call, gatherSlicesLabel, c, counts, []int{len(src)}, root)
	if err := c.group.Do(ctx, &call); err != nil {
		return nil, err
	}
	if c.rank != root {
		return nil, Gatherv(ctx, c, nil, nil, src, root)
	}
	whole, parts := blocks[T](counts)
	return result(parts, Gatherv(ctx, c, whole, counts, src, root))
}

// ScatterSlices is collective, and returns the root's src[r] on rank r.
func ScatterSlices[T any](ctx context.Context, c *Comm, src [][]T, root int) ([]T, error) {
	var call engine.Call
	if c.rank != root {
		src = nil
	}
	count, counts := []int{0}, lengths(src)
	scatter(&call, scatterSlicesLabel, c, count, counts, root)
	if err := c.group.Do(ctx, &call); err != nil {
		return nil, err
	}
	dst := make([]T, count[0])
	return result(dst, Scatterv(ctx, c, dst, slices.Concat(src...), counts, root))
}

// AllgatherSlices is collective, and returns every rank's src.
func AllgatherSlices[T any](ctx context.Context, c *Comm, src []T) ([][]T, error) {
	var call engine.Call
	counts := make([]int, c.size)
	allgather(&call, allgatherSlicesLabel, c, counts, []int{len(src)})
	if err := c.group.Do(ctx, &call); err != nil {
		return nil, err
	}
	whole, parts := blocks[T](counts)
	return result(parts, Allgatherv(ctx, c, whole, counts, src))
}

// AlltoallSlices is collective. It sends src[r] to rank r, and returns what each
// rank sent to this one.
func AlltoallSlices[T any](ctx context.Context, c *Comm, src [][]T) ([][]T, error) {
	var call engine.Call
	in, out := make([]int, c.size), lengths(src)
	if len(src) != c.size {
		refuse(&call, "src has %d slices for %d ranks", len(src), c.size)
	}
	alltoall(&call, alltoallSlicesLabel, c, in, out)
	if err := c.group.Do(ctx, &call); err != nil {
		return nil, err
	}
	whole, parts := blocks[T](in)
	return result(parts, Alltoallv(ctx, c, whole, in, slices.Concat(src...), out))
}
