package collective

import (
	"context"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

var (
	allreduceLabel      = engine.NewLabel("Allreduce")
	reduceLabel         = engine.NewLabel("Reduce")
	reduceScatterLabel  = engine.NewLabel("ReduceScatter")
	reduceScattervLabel = engine.NewLabel("ReduceScatterv")
	scanLabel           = engine.NewLabel("Scan")
	exscanLabel         = engine.NewLabel("Exscan")
)

// elementwise is a reduction whose result is as long as its source.
func elementwise[T any](call *engine.Call, name *engine.Label, kind schedule.Kind, dst, src []T, op Op) {
	prepare(call, name, kind, dst, src, len(src))
	wantLength(call, "dst", len(dst), len(src))
	apply[T](call, op)
	noteOverlap(call, 0)
}

// Allreduce is collective. It sets dst[i] on every rank to the reduction of all
// ranks' src[i].
func Allreduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	var call engine.Call
	elementwise(&call, allreduceLabel, schedule.Allreduce, dst, src, op)
	return c.group.Do(ctx, &call)
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](c *Comm, dst, src []T, op Op) Request {
	var call engine.Call
	elementwise(&call, allreduceLabel, schedule.Allreduce, dst, src, op)
	return c.group.Start(&call)
}

// Reduce is an [Allreduce] whose result only the root gets. Other ranks' dst is
// not used.
func Reduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op, root int) error {
	var call engine.Call
	reduceTo(&call, c, dst, src, op, root)
	return c.group.Do(ctx, &call)
}

// Ireduce starts a [Reduce].
func Ireduce[T any](c *Comm, dst, src []T, op Op, root int) Request {
	var call engine.Call
	reduceTo(&call, c, dst, src, op, root)
	return c.group.Start(&call)
}

func reduceTo[T any](call *engine.Call, c *Comm, dst, src []T, op Op, root int) {
	if c.rank == root {
		elementwise(call, reduceLabel, schedule.Reduce, dst, src, op)
	} else {
		prepare(call, reduceLabel, schedule.Reduce, nil, src, len(src))
		apply[T](call, op)
	}
	c.rootAt(call, root)
}

// ReduceScatter is collective. It reduces src, which has a block of len(dst)
// elements for each rank, and gives each rank its block of the result.
func ReduceScatter[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	var call engine.Call
	reduceScatter(&call, reduceScatterLabel, c, dst, src, op)
	return c.group.Do(ctx, &call)
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](c *Comm, dst, src []T, op Op) Request {
	var call engine.Call
	reduceScatter(&call, reduceScatterLabel, c, dst, src, op)
	return c.group.Start(&call)
}

func reduceScatter[T any](call *engine.Call, name *engine.Label, c *Comm, dst, src []T, op Op) {
	prepare(call, name, schedule.ReduceScatter, dst, src, len(dst))
	c.wantBlocks(call, "src", len(src), len(dst))
	apply[T](call, op)
	noteOverlap(call, -c.rank*len(dst))
}

// ReduceScatterv is a [ReduceScatter] in which rank r's block has counts[r]
// elements. All ranks give the same counts.
func ReduceScatterv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, op Op) error {
	var call engine.Call
	reduceScatterv(&call, c, dst, src, counts, op)
	return c.group.Do(ctx, &call)
}

// IreduceScatterv starts a [ReduceScatterv].
func IreduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op) Request {
	var call engine.Call
	reduceScatterv(&call, c, dst, src, counts, op)
	return c.group.Start(&call)
}

func reduceScatterv[T any](call *engine.Call, c *Comm, dst, src []T, counts []int, op Op) {
	prepare(call, reduceScattervLabel, schedule.ReduceScatterv, dst, src, len(dst))
	own, before := c.wantCounts(call, "src", len(src), counts)
	wantLength(call, "dst", len(dst), own)
	sameCounts(call, len(src), counts)
	call.SrcCounts = counts
	apply[T](call, op)
	noteOverlap(call, -before)
}

// Scan is collective. It gives rank r the reduction of the src of ranks 0 to r.
func Scan[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	var call engine.Call
	elementwise(&call, scanLabel, schedule.Scan, dst, src, op)
	return c.group.Do(ctx, &call)
}

// Iscan starts a [Scan].
func Iscan[T any](c *Comm, dst, src []T, op Op) Request {
	var call engine.Call
	elementwise(&call, scanLabel, schedule.Scan, dst, src, op)
	return c.group.Start(&call)
}

// Exscan is a [Scan] that leaves out each rank's own src. Rank 0's dst is left as
// it was.
func Exscan[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	var call engine.Call
	elementwise(&call, exscanLabel, schedule.Exscan, dst, src, op)
	return c.group.Do(ctx, &call)
}

// Iexscan starts an [Exscan].
func Iexscan[T any](c *Comm, dst, src []T, op Op) Request {
	var call engine.Call
	elementwise(&call, exscanLabel, schedule.Exscan, dst, src, op)
	return c.group.Start(&call)
}
