package devicewire

import (
	"context"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
)

// Avg is the operator that sums floats or complex numbers and divides by the
// number of ranks. Only the reductions of this package take it.
var Avg = collective.Func("Avg", true, func(a, _ deviceMemory) deviceMemory { return a })

// deviceMemory is an element type that no caller has, so host reductions refuse Avg.
type deviceMemory struct{ _ byte }

func reduction(kind Kind, dst, src device.Buffer, op collective.Op, root int) Operation {
	return Operation{Kind: kind, Dst: dst, Src: src, Op: op.Builtin(), Average: op == Avg, Root: root}
}

// Allreduce combines src from all ranks, element by element, into dst on every
// rank. The buffers hold equally many T; dst may be src. All ranks get the
// same bits. Op is one of package collective's predefined operators, or [Avg].
//
// Like every collective here, it fails on all ranks and leaves the group
// usable if one rank's arguments are bad or the ranks disagree.
func Allreduce[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer, op collective.Op) error {
	return g.collect(ctx, s, call{Operation: reduction(KindAllreduce, dst, src, op, 0), element: elementOf[T]()})
}

// Reduce is like [Allreduce], but only root gets the result. Other ranks' dst
// is ignored.
func Reduce[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer, op collective.Op, root int) error {
	if g.Rank() != root {
		dst = device.Buffer{}
	}
	return g.collect(ctx, s, call{Operation: reduction(KindReduce, dst, src, op, root), element: elementOf[T]()})
}

// ReduceScatter combines src from all ranks, and leaves block r of the result
// in dst on rank r. Src holds one block per rank; dst may be this rank's.
func ReduceScatter[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer, op collective.Op) error {
	return g.collect(ctx, s, call{Operation: reduction(KindReduceScatter, dst, src, op, 0), element: elementOf[T]()})
}

// Bcast copies buf from root to all other ranks.
func Bcast[T any](ctx context.Context, g *Group, s device.Stream, buf device.Buffer, root int) error {
	return g.collect(ctx, s, call{Operation: Operation{Kind: KindBcast, Dst: buf, Src: buf, Root: root}, element: elementOf[T]()})
}

// Allgather copies src from rank r to block r of dst on every rank. Src may be
// this rank's block.
func Allgather[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer) error {
	return g.collect(ctx, s, call{Operation: Operation{Kind: KindAllgather, Dst: dst, Src: src}, element: elementOf[T]()})
}

// Alltoall copies block j of src on rank i to block i of dst on rank j. The
// buffers may not overlap.
func Alltoall[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer) error {
	return g.collect(ctx, s, call{Operation: Operation{Kind: KindAlltoall, Dst: dst, Src: src}, element: elementOf[T]()})
}

// Alltoallv is like [Alltoall] with a count of elements for each block. The
// blocks are packed from the start of their buffers.
func Alltoallv[T any](ctx context.Context, g *Group, s device.Stream, dst device.Buffer, dstCounts []int, src device.Buffer, srcCounts []int) error {
	return g.collect(ctx, s, call{Operation: Operation{Kind: kindAlltoallv, Dst: dst, Src: src}, element: elementOf[T](), dstCounts: dstCounts, srcCounts: srcCounts})
}

// Allgatherv is like [Allgather] with a count of elements for each rank's block,
// the same on all ranks. The blocks are packed from the start of dst.
func Allgatherv[T any](ctx context.Context, g *Group, s device.Stream, dst device.Buffer, counts []int, src device.Buffer) error {
	return g.collect(ctx, s, call{Operation: Operation{Kind: kindAllgatherv, Dst: dst, Src: src}, element: elementOf[T](), dstCounts: counts})
}

// Gather copies src from rank r to block r of dst on root, whose src may be its
// own block. Other ranks' dst is ignored.
func Gather[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer, root int) error {
	if g.Rank() != root {
		dst = device.Buffer{}
	}
	return g.collect(ctx, s, call{Operation: Operation{Kind: kindGather, Dst: dst, Src: src, Root: root}, element: elementOf[T]()})
}

// Scatter copies block r of src on root to dst on rank r. Root's dst may be its
// own block. Other ranks' src is ignored.
func Scatter[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer, root int) error {
	if g.Rank() != root {
		src = device.Buffer{}
	}
	return g.collect(ctx, s, call{Operation: Operation{Kind: kindScatter, Dst: dst, Src: src, Root: root}, element: elementOf[T]()})
}
