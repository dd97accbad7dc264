package collective

import (
	"context"
	"maps"
	"slices"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

// The calls here tell receivers the lengths first, and return new slices.

var (
	bcastSliceLabel      = engine.NewLabel("BcastSlice")
	gatherSlicesLabel    = engine.NewLabel("GatherSlices")
	scatterSlicesLabel   = engine.NewLabel("ScatterSlices")
	allgatherSlicesLabel = engine.NewLabel("AllgatherSlices")
	alltoallSlicesLabel  = engine.NewLabel("AlltoallSlices")
	alltoallSparseLabel  = engine.NewLabel("AlltoallSparse")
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

func (c *Comm) wantSlices(call *engine.Call, got int) {
	if got != c.size {
		refuse(call, "there are %d slices or values for %d ranks", got, c.size)
	}
}

// result keeps a failed call from returning half of one.
func result[T any](value T, err error) (none T, _ error) {
	if err != nil {
		return none, err
	}
	return value, nil
}

// signAs has the ranks compare the type of the data, and not that of its lengths.
func signAs[T any](call *engine.Call) {
	if call.Signature.Type, call.Signature.Count = typeOf[T](), -1; call.Signature.Type == 0 {
		call.Err = unfit[T]()
	}
}

// BcastSlice is collective, and returns the root's src on every rank: the slice
// itself on the root, and a new one elsewhere.
func BcastSlice[T any](ctx context.Context, c *Comm, src []T, root int) (dst []T, err error) {
	var call engine.Call
	bcastSlice(&call, c, &dst, src, root)
	err = c.group.Do(ctx, &call)
	return result(dst, err)
}

// IbcastSlice starts a [BcastSlice], whose result goes to *dst.
func IbcastSlice[T any](c *Comm, dst *[]T, src []T, root int) Request {
	var call engine.Call
	bcastSlice(&call, c, dst, src, root)
	return c.group.Start(&call)
}

func bcastSlice[T any](call *engine.Call, c *Comm, dst *[]T, src []T, root int) {
	count := []int{len(src)}
	bcast(call, bcastSliceLabel, c, count, root)
	signAs[T](call)
	call.Then = func(next *engine.Call) {
		if *dst = src; c.rank != root {
			*dst = make([]T, count[0])
		}
		bcast(next, bcastSliceLabel, c, *dst, root)
	}
}

// GatherSlices is collective. It returns every rank's src on the root, and nil
// elsewhere.
func GatherSlices[T any](ctx context.Context, c *Comm, src []T, root int) (dst [][]T, err error) {
	var call engine.Call
	gatherSlices(&call, c, &dst, src, root)
	err = c.group.Do(ctx, &call)
	return result(dst, err)
}

// IgatherSlices starts a [GatherSlices], whose result goes to *dst.
func IgatherSlices[T any](c *Comm, dst *[][]T, src []T, root int) Request {
	var call engine.Call
	gatherSlices(&call, c, dst, src, root)
	return c.group.Start(&call)
}

func gatherSlices[T any](call *engine.Call, c *Comm, dst *[][]T, src []T, root int) {
	var counts []int
	if c.rank == root {
		counts = make([]int, c.size)
	}
	gather(call, gatherSlicesLabel, c, counts, []int{len(src)}, root)
	signAs[T](call)
	call.Then = func(next *engine.Call) {
		var whole []T
		if *dst = nil; c.rank == root {
			whole, *dst = blocks[T](counts)
		}
		gatherv(next, c, whole, counts, src, root)
	}
}

// ScatterSlices is collective, and returns the root's src[r] on rank r.
func ScatterSlices[T any](ctx context.Context, c *Comm, src [][]T, root int) (dst []T, err error) {
	var call engine.Call
	scatterSlices(&call, c, &dst, src, root)
	err = c.group.Do(ctx, &call)
	return result(dst, err)
}

// IscatterSlices starts a [ScatterSlices], whose result goes to *dst.
func IscatterSlices[T any](c *Comm, dst *[]T, src [][]T, root int) Request {
	var call engine.Call
	scatterSlices(&call, c, dst, src, root)
	return c.group.Start(&call)
}

func scatterSlices[T any](call *engine.Call, c *Comm, dst *[]T, src [][]T, root int) {
	if c.rank != root {
		src = nil
	} else {
		c.wantSlices(call, len(src))
	}
	count, counts, whole := []int{0}, lengths(src), pack(src)
	scatter(call, scatterSlicesLabel, c, count, counts, root)
	signAs[T](call)
	call.Then = func(next *engine.Call) {
		*dst = make([]T, count[0])
		scatterv(next, c, *dst, whole, counts, root)
	}
}

// AllgatherSlices is collective, and returns every rank's src.
func AllgatherSlices[T any](ctx context.Context, c *Comm, src []T) (dst [][]T, err error) {
	var call engine.Call
	allgatherSlices(&call, c, &dst, src)
	err = c.group.Do(ctx, &call)
	return result(dst, err)
}

// IallgatherSlices starts an [AllgatherSlices], whose result goes to *dst.
func IallgatherSlices[T any](c *Comm, dst *[][]T, src []T) Request {
	var call engine.Call
	allgatherSlices(&call, c, dst, src)
	return c.group.Start(&call)
}

func allgatherSlices[T any](call *engine.Call, c *Comm, dst *[][]T, src []T) {
	counts := make([]int, c.size)
	allgather(call, allgatherSlicesLabel, c, counts, []int{len(src)})
	signAs[T](call)
	call.Then = func(next *engine.Call) {
		var whole []T
		whole, *dst = blocks[T](counts)
		allgatherv(next, c, whole, counts, src)
	}
}

// AlltoallSlices is collective. It sends src[r] to rank r, and returns what each
// rank sent to this one. It saves a copy if src is one slice cut up in order.
func AlltoallSlices[T any](ctx context.Context, c *Comm, src [][]T) (dst [][]T, err error) {
	var call engine.Call
	alltoallSlices(&call, c, &dst, src)
	err = c.group.Do(ctx, &call)
	return result(dst, err)
}

// IalltoallSlices starts an [AlltoallSlices], whose result goes to *dst.
func IalltoallSlices[T any](c *Comm, dst *[][]T, src [][]T) Request {
	var call engine.Call
	alltoallSlices(&call, c, dst, src)
	return c.group.Start(&call)
}

func alltoallSlices[T any](call *engine.Call, c *Comm, dst *[][]T, src [][]T) {
	in, out, packed := make([]int, c.size), lengths(src), pack(src)
	c.wantSlices(call, len(src))
	alltoall(call, alltoallSlicesLabel, c, in, out)
	signAs[T](call)
	call.Then = func(next *engine.Call) {
		var whole []T
		whole, *dst = blocks[T](in)
		alltoallv(next, c, whole, in, packed, out)
	}
}

// AlltoallSparse is an [AlltoallSlices] for ranks that each send to a few others,
// who need not know that they will. Both maps are by rank. Only those pairs trade
// data, after a round of lengths that on many ranks takes log p messages.
func AlltoallSparse[T any](ctx context.Context, c *Comm, src map[int][]T) (dst map[int][]T, err error) {
	var call engine.Call
	alltoallSparse(&call, c, &dst, src)
	err = c.group.Do(ctx, &call)
	return result(dst, err)
}

// IalltoallSparse starts an [AlltoallSparse], whose result goes to *dst.
func IalltoallSparse[T any](c *Comm, dst *map[int][]T, src map[int][]T) Request {
	var call engine.Call
	alltoallSparse(&call, c, dst, src)
	return c.group.Start(&call)
}

func alltoallSparse[T any](call *engine.Call, c *Comm, dst *map[int][]T, src map[int][]T) {
	in, out := make([]int, c.size), make([]int, c.size) // lengths plus 1, or 0 for no slice
	parts, sends, at := make([][]T, 0, len(src)), make([]schedule.Edge, 0, len(src)), 0
	for _, to := range slices.Sorted(maps.Keys(src)) {
		if to < 0 || to >= c.size {
			refuse(call, "rank %d is not among the communicator's %d", to, c.size)
			break
		}
		sends = append(sends, schedule.Edge{Peer: to, Off: at, Len: len(src[to])})
		out[to], parts, at = len(src[to])+1, append(parts, src[to]), at+len(src[to])
	}
	packed := pack(parts)
	alltoall(call, alltoallSparseLabel, c, in, out)
	signAs[T](call)
	call.Then = func(next *engine.Call) {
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
		prepare(next, alltoallSparseLabel, schedule.Sparse, whole, packed, len(packed))
		next.Out = sends
	}
}
