package collective

import (
	"context"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

// Allgather is collective. It fills every rank's dst with every rank's src, in
// rank order.
func Allgather[T any](ctx context.Context, c *Comm, dst, src []T) error {
	key := engine.Key{Kind: schedule.Allgather, Type: typeOf[T]()}
	if done, err := c.core.Repeat(ctx, &key, bytesOf(dst), bytesOf(src)); done {
		return err
	}
	k := engine.Collective{Key: key}
	call.Allgather(&k, c.at, key.Type, bufferOf(dst), bufferOf(src))
	return c.core.Do(ctx, &k)
}

// Iallgather starts an [Allgather].
func Iallgather[T any](c *Comm, dst, src []T) Request {
	var k engine.Collective
	call.Allgather(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src))
	return c.start(&k)
}

// Allgatherv is an [Allgather] in which rank r's src has counts[r] elements. All
// ranks give the same counts. With [AllgatherSlices] they need not know them.
func Allgatherv[T any](ctx context.Context, c *Comm, dst []T, counts []int, src []T) error {
	key := engine.Key{Kind: schedule.Allgatherv, Type: typeOf[T]()}
	if done, err := c.core.RepeatCounted(ctx, &key, bytesOf(dst), bytesOf(src), &engine.Counts{Dst: counts}); done {
		return err
	}
	k := engine.Collective{Key: key}
	call.Allgatherv(&k, c.at, key.Type, bufferOf(dst), counts, bufferOf(src))
	return c.core.Do(ctx, &k)
}

// Iallgatherv starts an [Allgatherv].
func Iallgatherv[T any](c *Comm, dst []T, counts []int, src []T) Request {
	var k engine.Collective
	call.Allgatherv(&k, c.at, typeOf[T](), bufferOf(dst), counts, bufferOf(src))
	return c.start(&k)
}

// Alltoall is collective. Both buffers have an equal block for each rank, and block
// j of rank i's src becomes block i of rank j's dst.
func Alltoall[T any](ctx context.Context, c *Comm, dst, src []T) error {
	key := engine.Key{Kind: schedule.Alltoall, Type: typeOf[T]()}
	if done, err := c.core.Repeat(ctx, &key, bytesOf(dst), bytesOf(src)); done {
		return err
	}
	k := engine.Collective{Key: key}
	call.Alltoall(&k, c.at, key.Type, bufferOf(dst), bufferOf(src))
	return c.core.Do(ctx, &k)
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](c *Comm, dst, src []T) Request {
	var k engine.Collective
	call.Alltoall(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src))
	return c.start(&k)
}

// Alltoallv is an [Alltoall] in which the packed blocks have the given counts. With
// [AlltoallSlices] receivers need not know them.
func Alltoallv[T any](ctx context.Context, c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) error {
	key := engine.Key{Kind: schedule.Alltoallv, Type: typeOf[T]()}
	if done, err := c.core.RepeatCounted(ctx, &key, bytesOf(dst), bytesOf(src), &engine.Counts{Dst: dstCounts, Src: srcCounts}); done {
		return err
	}
	k := engine.Collective{Key: key}
	call.Alltoallv(&k, c.at, key.Type, bufferOf(dst), dstCounts, bufferOf(src), srcCounts)
	return c.core.Do(ctx, &k)
}

// Ialltoallv starts an [Alltoallv].
func Ialltoallv[T any](c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) Request {
	var k engine.Collective
	call.Alltoallv(&k, c.at, typeOf[T](), bufferOf(dst), dstCounts, bufferOf(src), srcCounts)
	return c.start(&k)
}
