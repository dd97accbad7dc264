package collective_test

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/rankwire/rankwire/collective"
)

// An algebra is the elements and the operator of a random program's collectives.
type algebra[T comparable] struct {
	element func(bits uint32) T
	combine func(a, b T) T
	op      collective.Op
}

var (
	sums         = algebra[int32]{func(x uint32) int32 { return int32(x) }, func(a, b int32) int32 { return a + b }, collective.Sum}
	compositions = algebra[affine]{func(x uint32) affine { return affine{x | 1, x >> 3, x} }, compose, collective.Func("compose", false, compose)}
)

// values is what a source gives in a step.
func (a algebra[T]) values(step, source, n int) []T {
	return fill(n, func(i int) T { return a.element(uint32(step<<26+source<<20+i+1) * 0x9e3779b9) })
}

// reduced combines the values of the ranks below one, serially.
func (a algebra[T]) reduced(step, below, n int) []T {
	total := a.values(step, 0, n)
	for rank := 1; rank < below; rank++ {
		for i, v := range a.values(step, rank, n) {
			total[i] = a.combine(total[i], v)
		}
	}
	return total
}

// step makes a random collective call, and holds it to its serial result.
func (a algebra[T]) step(w *worker) {
	ctx, c, step := w.ctx, w.c, w.step
	me, size, root := c.Rank(), c.Size(), w.shared.IntN(c.Size())
	element := int(unsafe.Sizeof(*new(T)))
	n := w.size(element)
	block := (n + size - 1) / size
	counts := fill(size, func(int) int { return w.size(element * size) })
	total := func(counts []int) (sum int) {
		for _, n := range counts {
			sum += n
		}
		return sum
	}
	joined := func(part func(rank int) []T) []T { return slices.Concat(fill(size, part)...) }
	onRoot := func(values []T) []T {
		if me != root {
			return nil
		}
		return values
	}

	var dst, src, want []T
	// given sets the call's buffers, which may overlap.
	given := func(source, result []T) {
		want = result
		if shift := pick(w.own, 0, 1, me*min(len(source), len(result))); w.own.IntN(3) == 0 {
			whole := buffer(w, make([]T, len(source)+len(result)+shift))
			dst, src = whole[:len(result)], whole[shift:][:len(source)]
			if len(source) > len(result) {
				dst, src = whole[shift:][:len(result)], whole[:len(source)]
			}
			copy(src, source)
			return
		}
		dst, src = buffer(w, make([]T, len(result))), buffer(w, source)
	}
	var call func() error
	var start func() collective.Request
	kind := pick(w.shared, "Barrier", "Bcast", "BcastSlice", "Allreduce", "Allreduce", "Reduce", "Scan", "ReduceScatter", "ReduceScatterv",
		"Allgather", "Allgatherv", "Gather", "Gatherv", "Scatter", "Scatterv", "Alltoall", "Alltoallv", "AllgatherSlices")
	switch kind {
	case "Barrier":
		call, start = func() error { return c.Barrier(ctx) }, c.Ibarrier
	case "Bcast":
		dst, want = buffer(w, a.values(step, me, n)), a.values(step, root, n)
		call = func() error { return collective.Bcast(ctx, c, dst, root) }
		start = func() collective.Request { return collective.Ibcast(c, dst, root) }
	case "BcastSlice":
		src, want = buffer(w, a.values(step, me, counts[me])), a.values(step, root, counts[root])
		call = func() (err error) { dst, err = collective.BcastSlice(ctx, c, src, root); return err }
		start = func() collective.Request { return collective.IbcastSlice(c, &dst, src, root) }
	case "Allreduce":
		given(a.values(step, me, n), a.reduced(step, size, n))
		call = func() error { return collective.Allreduce(ctx, c, dst, src, a.op) }
		start = func() collective.Request { return collective.Iallreduce(c, dst, src, a.op) }
	case "Reduce":
		given(a.values(step, me, n), onRoot(a.reduced(step, size, n)))
		call = func() error { return collective.Reduce(ctx, c, dst, src, a.op, root) }
		start = func() collective.Request { return collective.Ireduce(c, dst, src, a.op, root) }
	case "Scan":
		given(a.values(step, me, n), a.reduced(step, me+1, n))
		call = func() error { return collective.Scan(ctx, c, dst, src, a.op) }
		start = func() collective.Request { return collective.Iscan(c, dst, src, a.op) }
	case "ReduceScatter":
		given(a.values(step, me, block*size), a.reduced(step, size, block*size)[me*block:][:block])
		call = func() error { return collective.ReduceScatter(ctx, c, dst, src, a.op) }
		start = func() collective.Request { return collective.IreduceScatter(c, dst, src, a.op) }
	case "ReduceScatterv":
		given(a.values(step, me, total(counts)), a.reduced(step, size, total(counts))[total(counts[:me]):][:counts[me]])
		call = func() error { return collective.ReduceScatterv(ctx, c, dst, src, counts, a.op) }
		start = func() collective.Request { return collective.IreduceScatterv(c, dst, src, counts, a.op) }
	case "Allgather":
		given(a.values(step, me, block), joined(func(r int) []T { return a.values(step, r, block) }))
		call = func() error { return collective.Allgather(ctx, c, dst, src) }
		start = func() collective.Request { return collective.Iallgather(c, dst, src) }
	case "Allgatherv":
		given(a.values(step, me, counts[me]), joined(func(r int) []T { return a.values(step, r, counts[r]) }))
		call = func() error { return collective.Allgatherv(ctx, c, dst, counts, src) }
		start = func() collective.Request { return collective.Iallgatherv(c, dst, counts, src) }
	case "AllgatherSlices":
		src, want = buffer(w, a.values(step, me, counts[me])), joined(func(r int) []T { return a.values(step, r, counts[r]) })
		call = func() error {
			parts, err := collective.AllgatherSlices(ctx, c, src)
			dst = slices.Concat(parts...)
			return err
		}
	case "Gather":
		given(a.values(step, me, block), onRoot(joined(func(r int) []T { return a.values(step, r, block) })))
		call = func() error { return collective.Gather(ctx, c, dst, src, root) }
		start = func() collective.Request { return collective.Igather(c, dst, src, root) }
	case "Gatherv":
		given(a.values(step, me, counts[me]), onRoot(joined(func(r int) []T { return a.values(step, r, counts[r]) })))
		call = func() error { return collective.Gatherv(ctx, c, dst, counts, src, root) }
		start = func() collective.Request { return collective.Igatherv(c, dst, counts, src, root) }
	case "Scatter":
		all := a.values(step, root, block*size)
		given(onRoot(all), all[me*block:][:block])
		call = func() error { return collective.Scatter(ctx, c, dst, src, root) }
		start = func() collective.Request { return collective.Iscatter(c, dst, src, root) }
	case "Scatterv":
		all := a.values(step, root, total(counts))
		given(onRoot(all), all[total(counts[:me]):][:counts[me]])
		call = func() error { return collective.Scatterv(ctx, c, dst, src, counts, root) }
		start = func() collective.Request { return collective.Iscatterv(c, dst, src, counts, root) }
	case "Alltoall":
		given(joined(func(r int) []T { return a.values(step, me*size+r, block) }), joined(func(r int) []T { return a.values(step, r*size+me, block) }))
		call = func() error { return collective.Alltoall(ctx, c, dst, src) }
		start = func() collective.Request { return collective.Ialltoall(c, dst, src) }
	case "Alltoallv":
		out, in := fill(size, func(r int) int { return counts[(me+2*r)%size] }), fill(size, func(r int) int { return counts[(r+2*me)%size] })
		given(joined(func(r int) []T { return a.values(step, me*size+r, out[r]) }), joined(func(r int) []T { return a.values(step, r*size+me, in[r]) }))
		call = func() error { return collective.Alltoallv(ctx, c, dst, in, src, out) }
		start = func() collective.Request { return collective.Ialltoallv(c, dst, in, src, out) }
	}
	ending := func(_ collective.Status, err error) {
		if w.note(err) {
			w.expect(same(fmt.Sprint("step ", step, ", ", kind), dst, want))
		}
		takeBack(w, dst, src)
	}
	if start != nil && w.own.IntN(2) == 0 {
		w.start(start(), ending)
	} else {
		ending(collective.Status{}, call())
	}
}
