package collective

import (
	"context"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

var (
	allgatherLabel  = engine.NewLabel("Allgather")
	allgathervLabel = engine.NewLabel("Allgatherv")
	alltoallLabel   = engine.NewLabel("Alltoall")
	alltoallvLabel  = engine.NewLabel("Alltoallv")
)

// Allgather is collective. It fills every rank's dst with every rank's src, in
// rank order.
func Allgather[T any](ctx context.Context, c *Comm, dst, src []T) error {
	var call engine.Call
	allgather(&call, allgatherLabel, c, dst, src)
	return c.group.Do(ctx, &call)
}

// Iallgather starts an [Allgather].
func Iallgather[T any](c *Comm, dst, src []T) Request {
	var call engine.Call
	allgather(&call, allgatherLabel, c, dst, src)
	return c.group.Start(&call)
}

func allgather[T any](call *engine.Call, name *engine.Label, c *Comm, dst, src []T) {
	prepare(call, name, schedule.Allgather, dst, src, len(src))
	c.wantBlocks(call, "dst", len(dst), len(src))
	noteOverlap(call, c.rank*len(src))
}

// Allgatherv is an [Allgather] in which rank r's src has counts[r] elements. All
// ranks give the same counts. With [AllgatherSlices] they need not know them.
func Allgatherv[T any](ctx context.Context, c *Comm, dst []T, counts []int, src []T) error {
	var call engine.Call
	allgatherv(&call, c, dst, counts, src)
	return c.group.Do(ctx, &call)
}

// Iallgatherv starts an [Allgatherv].
func Iallgatherv[T any](c *Comm, dst []T, counts []int, src []T) Request {
	var call engine.Call
	allgatherv(&call, c, dst, counts, src)
	return c.group.Start(&call)
}

func allgatherv[T any](call *engine.Call, c *Comm, dst []T, counts []int, src []T) {
	prepare(call, allgathervLabel, schedule.Allgatherv, dst, src, len(src))
	own, before := c.wantCounts(call, "dst", len(dst), counts)
	wantLength(call, "src", len(src), own)
	sameCounts(call, len(dst), counts)
	call.DstCounts = counts
	noteOverlap(call, before)
}

// Alltoall is collective. Both buffers have an equal block for each rank, and block
// j of rank i's src becomes block i of rank j's dst.
func Alltoall[T any](ctx context.Context, c *Comm, dst, src []T) error {
	var call engine.Call
	alltoall(&call, alltoallLabel, c, dst, src)
	return c.group.Do(ctx, &call)
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](c *Comm, dst, src []T) Request {
	var call engine.Call
	alltoall(&call, alltoallLabel, c, dst, src)
	return c.group.Start(&call)
}

func alltoall[T any](call *engine.Call, name *engine.Label, c *Comm, dst, src []T) {
	prepare(call, name, schedule.Alltoall, dst, src, len(src)/c.size)
	if call.Count*c.size != len(src) {
		refuse(call, "src has %d elements, which %d ranks do not divide", len(src), c.size)
	}
	wantLength(call, "dst", len(dst), len(src))
	noteOverlap(call, 0)
}

// Alltoallv is an [Alltoall] in which the packed blocks have the given counts. With
// [AlltoallSlices] receivers need not know them.
func Alltoallv[T any](ctx context.Context, c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) error {
	var call engine.Call
	alltoallv(&call, c, dst, dstCounts, src, srcCounts)
	return c.group.Do(ctx, &call)
}

// Ialltoallv starts an [Alltoallv].
func Ialltoallv[T any](c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) Request {
	var call engine.Call
	alltoallv(&call, c, dst, dstCounts, src, srcCounts)
	return c.group.Start(&call)
}

func alltoallv[T any](call *engine.Call, c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) {
	prepare(call, alltoallvLabel, schedule.Alltoallv, dst, src, 0)
	in, _ := c.wantCounts(call, "dst", len(dst), dstCounts)
	out, _ := c.wantCounts(call, "src", len(src), srcCounts)
	if in != out {
		refuse(call, "rank %d sends itself %d elements by srcCounts, and expects %d by dstCounts", c.rank, out, in)
	}
	call.Signature.Count, call.DstCounts, call.SrcCounts = -1, dstCounts, srcCounts
	noteOverlap(call, 0)
}
