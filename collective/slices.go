package collective

import (
	"context"
	"maps"
	"slices"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/schedule"
)

// The calls here tell receivers the lengths first, and return new slices.

var (
	bcastSliceLabel      = mismatch.NewLabel("BcastSlice")
	gatherSlicesLabel    = mismatch.NewLabel("GatherSlices")
	scatterSlicesLabel   = mismatch.NewLabel("ScatterSlices")
	allgatherSlicesLabel = mismatch.NewLabel("AllgatherSlices")
	alltoallSlicesLabel  = mismatch.NewLabel("AlltoallSlices")
	alltoallSparseLabel  = mismatch.NewLabel("AlltoallSparse")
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

// pack returns the parts end to end. Parts that were cut in order from one slice
// are that already, and are not copied.
func pack[T any](parts [][]T) (whole []T) {
	for _, part := range parts {
		switch room := whole[len(whole):cap(whole)]; {
		case len(part) == 0:
		case whole == nil:
			whole = part
		case len(room) >= len(part) && &room[0] == &part[0]:
			whole = whole[:len(whole)+len(part)]
		default:
			return slices.Concat(parts...)
		}
	}
	return whole
}

func (c *Comm) wantSlices(k *engine.Collective, got int) {
	if got != c.at.Size {
		call.Refuse(k, "there are %d slices or values for %d ranks", got, c.at.Size)
	}
}

// result keeps a failed call from returning half of one.
func result[T any](value T, err error) (none T, _ error) {
	if err != nil {
		return none, err
	}
	return value, nil
}

// BcastSlice is collective, and returns the root's src on every rank: the slice
// itself on the root, and a new one elsewhere.
func BcastSlice[T any](ctx context.Context, c *Comm, src []T, root int) (dst []T, err error) {
	var k engine.Collective
	bcastSlice(&k, c, &dst, src, root)
	err = c.core.Do(ctx, &k)
	return result(dst, err)
}

// IbcastSlice starts a [BcastSlice], whose result goes to *dst.
func IbcastSlice[T any](c *Comm, dst *[]T, src []T, root int) Request {
	var k engine.Collective
	bcastSlice(&k, c, dst, src, root)
	return c.start(&k)
}

func bcastSlice[T any](k *engine.Collective, c *Comm, dst *[]T, src []T, root int) {
	count := []int{len(src)}
	call.Bcast(k, c.at, typeOf[int](), bufferOf(count), root)
	call.Rename(k, bcastSliceLabel, typeOf[T]())
	k.ThenSrc = bytesOf(src)
	k.Then = func(next *engine.Collective) {
		*dst = src
		if c.at.Rank != root {
			*dst = make([]T, count[0])
		}
		call.Bcast(next, c.at, typeOf[T](), bufferOf(*dst), root)
	}
}

// GatherSlices is collective. It returns every rank's src on the root, and nil
// elsewhere.
func GatherSlices[T any](ctx context.Context, c *Comm, src []T, root int) (dst [][]T, err error) {
	var k engine.Collective
	gatherSlices(&k, c, &dst, src, root)
	err = c.core.Do(ctx, &k)
	return result(dst, err)
}

// IgatherSlices starts a [GatherSlices], whose result goes to *dst.
func IgatherSlices[T any](c *Comm, dst *[][]T, src []T, root int) Request {
	var k engine.Collective
	gatherSlices(&k, c, dst, src, root)
	return c.start(&k)
}

func gatherSlices[T any](k *engine.Collective, c *Comm, dst *[][]T, src []T, root int) {
	var counts []int
	if c.at.Rank == root {
		counts = make([]int, c.at.Size)
	}
	call.Gather(k, c.at, typeOf[int](), bufferOf(counts), bufferOf([]int{len(src)}), root)
	call.Rename(k, gatherSlicesLabel, typeOf[T]())
	k.ThenSrc = bytesOf(src)
	k.Then = func(next *engine.Collective) {
		var whole []T
		*dst = nil
		if c.at.Rank == root {
			whole, *dst = blocks[T](counts)
		}
		call.Gatherv(next, c.at, typeOf[T](), bufferOf(whole), counts, bufferOf(src), root)
	}
}

// ScatterSlices is collective, and returns the root's src[r] on rank r.
func ScatterSlices[T any](ctx context.Context, c *Comm, src [][]T, root int) (dst []T, err error) {
	var k engine.Collective
	scatterSlices(&k, c, &dst, src, root)
	err = c.core.Do(ctx, &k)
	return result(dst, err)
}

// IscatterSlices starts a [ScatterSlices], whose result goes to *dst.
func IscatterSlices[T any](c *Comm, dst *[]T, src [][]T, root int) Request {
	var k engine.Collective
	scatterSlices(&k, c, dst, src, root)
	return c.start(&k)
}

func scatterSlices[T any](k *engine.Collective, c *Comm, dst *[]T, src [][]T, root int) {
	if c.at.Rank != root {
		src = nil
	} else {
		c.wantSlices(k, len(src))
	}
	count, counts, whole := []int{0}, lengths(src), pack(src)
	call.Scatter(k, c.at, typeOf[int](), bufferOf(count), bufferOf(counts), root)
	call.Rename(k, scatterSlicesLabel, typeOf[T]())
	k.ThenSrc = bytesOf(whole)
	k.Then = func(next *engine.Collective) {
		*dst = make([]T, count[0])
		call.Scatterv(next, c.at, typeOf[T](), bufferOf(*dst), bufferOf(whole), counts, root)
	}
}

// AllgatherSlices is collective, and returns every rank's src.
func AllgatherSlices[T any](ctx context.Context, c *Comm, src []T) (dst [][]T, err error) {
	var k engine.Collective
	allgatherSlices(&k, c, &dst, src)
	err = c.core.Do(ctx, &k)
	return result(dst, err)
}

// IallgatherSlices starts an [AllgatherSlices], whose result goes to *dst.
func IallgatherSlices[T any](c *Comm, dst *[][]T, src []T) Request {
	var k engine.Collective
	allgatherSlices(&k, c, dst, src)
	return c.start(&k)
}

func allgatherSlices[T any](k *engine.Collective, c *Comm, dst *[][]T, src []T) {
	counts := make([]int, c.at.Size)
	call.Allgather(k, c.at, typeOf[int](), bufferOf(counts), bufferOf([]int{len(src)}))
	call.Rename(k, allgatherSlicesLabel, typeOf[T]())
	k.ThenSrc = bytesOf(src)
	k.Then = func(next *engine.Collective) {
		var whole []T
		whole, *dst = blocks[T](counts)
		call.Allgatherv(next, c.at, typeOf[T](), bufferOf(whole), counts, bufferOf(src))
	}
}

// AlltoallSlices is collective. It sends src[r] to rank r, and returns what each
// rank sent to this one. It saves a copy if src is one slice cut up in order.
func AlltoallSlices[T any](ctx context.Context, c *Comm, src [][]T) (dst [][]T, err error) {
	var k engine.Collective
	alltoallSlices(&k, c, &dst, src)
	err = c.core.Do(ctx, &k)
	return result(dst, err)
}

// IalltoallSlices starts an [AlltoallSlices], whose result goes to *dst.
func IalltoallSlices[T any](c *Comm, dst *[][]T, src [][]T) Request {
	var k engine.Collective
	alltoallSlices(&k, c, dst, src)
	return c.start(&k)
}

func alltoallSlices[T any](k *engine.Collective, c *Comm, dst *[][]T, src [][]T) {
	in, out, packed := make([]int, c.at.Size), lengths(src), pack(src)
	c.wantSlices(k, len(src))
	call.Alltoall(k, c.at, typeOf[int](), bufferOf(in), bufferOf(out))
	call.Rename(k, alltoallSlicesLabel, typeOf[T]())
	k.ThenSrc = bytesOf(packed)
	k.Then = func(next *engine.Collective) {
		var whole []T
		whole, *dst = blocks[T](in)
		call.Alltoallv(next, c.at, typeOf[T](), bufferOf(whole), in, bufferOf(packed), out)
	}
}

// AlltoallSparse is an [AlltoallSlices] for ranks that each send to a few others,
// who need not know that they will. Both maps are by rank. Only those pairs trade
// data, after a round of lengths that on many ranks takes log p messages.
func AlltoallSparse[T any](ctx context.Context, c *Comm, src map[int][]T) (dst map[int][]T, err error) {
	var k engine.Collective
	alltoallSparse(&k, c, &dst, src)
	err = c.core.Do(ctx, &k)
	return result(dst, err)
}

// IalltoallSparse starts an [AlltoallSparse], whose result goes to *dst.
func IalltoallSparse[T any](c *Comm, dst *map[int][]T, src map[int][]T) Request {
	var k engine.Collective
	alltoallSparse(&k, c, dst, src)
	return c.start(&k)
}

func alltoallSparse[T any](k *engine.Collective, c *Comm, dst *map[int][]T, src map[int][]T) {
	in, out := make([]int, c.at.Size), make([]int, c.at.Size) // lengths plus 1, or 0 for no slice
	parts, sends, at := make([][]T, 0, len(src)), make([]schedule.Edge, 0, len(src)), 0
	for _, to := range slices.Sorted(maps.Keys(src)) {
		if to < 0 || to >= c.at.Size {
			call.Refuse(k, "rank %d is not among the communicator's %d", to, c.at.Size)
			break
		}
		sends = append(sends, schedule.Edge{Peer: to, Off: at, Len: len(src[to])})
		out[to], parts, at = len(src[to])+1, append(parts, src[to]), at+len(src[to])
	}
	packed := pack(parts)
	call.Alltoall(k, c.at, typeOf[int](), bufferOf(in), bufferOf(out))
	call.Rename(k, alltoallSparseLabel, typeOf[T]())
	k.ThenSrc = bytesOf(packed)
	k.Then = func(next *engine.Collective) {
		total := 0
		for from, n := range in {
			if n > 0 {
				next.In = append(next.In, schedule.Edge{Peer: from, Off: total, Len: n - 1})
				total += n - 1
			}
		}
		whole := make([]T, total)
		*dst = make(map[int][]T, len(next.In))
		for _, e := range next.In {
			(*dst)[e.Peer] = whole[e.Off:][:e.Len:e.Len]
		}
		call.Sparse(next, alltoallSparseLabel, typeOf[T](), bufferOf(whole), next.In, bufferOf(packed), sends)
	}
}
