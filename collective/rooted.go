package collective

import (
	"context"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

var (
	bcastLabel    = engine.NewLabel("Bcast")
	gatherLabel   = engine.NewLabel("Gather")
	gathervLabel  = engine.NewLabel("Gatherv")
	scatterLabel  = engine.NewLabel("Scatter")
	scattervLabel = engine.NewLabel("Scatterv")
)

// Bcast is collective. It copies the root's buf into every other rank's.
func Bcast[T any](ctx context.Context, c *Comm, buf []T, root int) error {
	var call engine.Call
	bcast(&call, bcastLabel, c, buf, root)
	return c.group.Do(ctx, &call)
}

// Ibcast starts a [Bcast].
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	var call engine.Call
	bcast(&call, bcastLabel, c, buf, root)
	return c.group.Start(&call)
}

func bcast[T any](call *engine.Call, name *engine.Label, c *Comm, buf []T, root int) {
	prepare(call, name, schedule.Bcast, buf, nil, len(buf))
	c.rootAt(call, root)
}

// Gather is collective. It fills the root's dst with every rank's src, in rank
// order. Other ranks' dst is not used.
func Gather[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	var call engine.Call
	gather(&call, gatherLabel, c, dst, src, root)
	return c.group.Do(ctx, &call)
}

// Igather starts a [Gather].
func Igather[T any](c *Comm, dst, src []T, root int) Request {
	var call engine.Call
	gather(&call, gatherLabel, c, dst, src, root)
	return c.group.Start(&call)
}

func gather[T any](call *engine.Call, name *engine.Label, c *Comm, dst, src []T, root int) {
	prepare(call, name, schedule.Gather, dst, src, len(src))
	if c.rootAt(call, root); c.rank == root {
		c.wantBlocks(call, "dst", len(dst), len(src))
		noteOverlap(call, c.rank*len(src))
	}
}

// Gatherv is a [Gather] in which rank r's src has counts[r] elements. Only the
// root's counts are used. With [GatherSlices] it need not know them.
func Gatherv[T any](ctx context.Context, c *Comm, dst []T, counts []int, src []T, root int) error {
	var call engine.Call
	gatherv(&call, c, dst, counts, src, root)
	return c.group.Do(ctx, &call)
}

// Igatherv starts a [Gatherv].
func Igatherv[T any](c *Comm, dst []T, counts []int, src []T, root int) Request {
	var call engine.Call
	gatherv(&call, c, dst, counts, src, root)
	return c.group.Start(&call)
}

func gatherv[T any](call *engine.Call, c *Comm, dst []T, counts []int, src []T, root int) {
	prepare(call, gathervLabel, schedule.Gatherv, dst, src, len(src))
	call.Signature.Count = -1
	if c.rootAt(call, root); c.rank == root {
		own, before := c.wantCounts(call, "dst", len(dst), counts)
		wantLength(call, "src", len(src), own)
		call.DstCounts = counts
		noteOverlap(call, before)
	}
}

// Scatter is collective. It gives each rank its block of len(dst) elements from
// the root's src. Other ranks' src is not used.
func Scatter[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	var call engine.Call
	scatter(&call, scatterLabel, c, dst, src, root)
	return c.group.Do(ctx, &call)
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *Comm, dst, src []T, root int) Request {
	var call engine.Call
	scatter(&call, scatterLabel, c, dst, src, root)
	return c.group.Start(&call)
}

func scatter[T any](call *engine.Call, name *engine.Label, c *Comm, dst, src []T, root int) {
	prepare(call, name, schedule.Scatter, dst, src, len(dst))
	if c.rootAt(call, root); c.rank == root {
		c.wantBlocks(call, "src", len(src), len(dst))
		noteOverlap(call, -c.rank*len(dst))
	}
}

// Scatterv is a [Scatter] in which rank r's block has counts[r] elements. Only the
// root's counts are used. With [ScatterSlices] the others need not know theirs.
func Scatterv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, root int) error {
	var call engine.Call
	scatterv(&call, c, dst, src, counts, root)
	return c.group.Do(ctx, &call)
}

// Iscatterv starts a [Scatterv].
func Iscatterv[T any](c *Comm, dst, src []T, counts []int, root int) Request {
	var call engine.Call
	scatterv(&call, c, dst, src, counts, root)
	return c.group.Start(&call)
}

func scatterv[T any](call *engine.Call, c *Comm, dst, src []T, counts []int, root int) {
	prepare(call, scattervLabel, schedule.Scatterv, dst, src, len(dst))
	call.Signature.Count = -1
	if c.rootAt(call, root); c.rank == root {
		own, before := c.wantCounts(call, "src", len(src), counts)
		wantLength(call, "dst", len(dst), own)
		call.SrcCounts = counts
		noteOverlap(call, -before)
	}
}
