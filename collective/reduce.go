package collective

import (
	"context"
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

// Allreduce is collective. It sets dst[i] on every rank to the reduction of all
// ranks' src[i].
func Allreduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	key := engine.Key{Kind: schedule.Allreduce, Type: typeOf[T](), Identity: unsafe.Pointer(op.op)}
	if done, err := c.core.Repeat(ctx, &key, bytesOf(dst), bytesOf(src)); done {
		return err
	}
	k := engine.Collective{Key: key}
	call.Elementwise(&k, schedule.Allreduce, key.Type, bufferOf(dst), bufferOf(src), op.op)
	return c.core.Do(ctx, &k)
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](c *Comm, dst, src []T, op Op) Request {
	var k engine.Collective
	call.Elementwise(&k, schedule.Allreduce, typeOf[T](), bufferOf(dst), bufferOf(src), op.op)
	return c.start(&k)
}

// Reduce is an [Allreduce] whose result only the root gets. Other ranks' dst is
// not used.
func Reduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op, root int) error {
	var k engine.Collective
	call.Reduce(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src), op.op, root)
	return c.core.Do(ctx, &k)
}

// Ireduce starts a [Reduce].
func Ireduce[T any](c *Comm, dst, src []T, op Op, root int) Request {
	var k engine.Collective
	call.Reduce(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src), op.op, root)
	return c.start(&k)
}

// ReduceScatter is collective. It reduces src, which has a block of len(dst)
// elements for each rank, and gives each rank its block of the result.
func ReduceScatter[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	key := engine.Key{Kind: schedule.ReduceScatter, Type: typeOf[T](), Identity: unsafe.Pointer(op.op)}
	if done, err := c.core.Repeat(ctx, &key, bytesOf(dst), bytesOf(src)); done {
		return err
	}
	k := engine.Collective{Key: key}
	call.ReduceScatter(&k, c.at, key.Type, bufferOf(dst), bufferOf(src), op.op)
	return c.core.Do(ctx, &k)
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](c *Comm, dst, src []T, op Op) Request {
	var k engine.Collective
	call.ReduceScatter(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src), op.op)
	return c.start(&k)
}

// ReduceScatterv is a [ReduceScatter] in which rank r's block has counts[r]
// elements. All ranks give the same counts.
func ReduceScatterv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, op Op) error {
	var k engine.Collective
	call.ReduceScatterv(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src), counts, op.op)
	return c.core.Do(ctx, &k)
}

// IreduceScatterv starts a [ReduceScatterv].
func IreduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op) Request {
	var k engine.Collective
	call.ReduceScatterv(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src), counts, op.op)
	return c.start(&k)
}

// Scan is collective. It gives rank r the reduction of the src of ranks 0 to r.
func Scan[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	var k engine.Collective
	call.Elementwise(&k, schedule.Scan, typeOf[T](), bufferOf(dst), bufferOf(src), op.op)
	return c.core.Do(ctx, &k)
}

// Iscan starts a [Scan].
func Iscan[T any](c *Comm, dst, src []T, op Op) Request {
	var k engine.Collective
	call.Elementwise(&k, schedule.Scan, typeOf[T](), bufferOf(dst), bufferOf(src), op.op)
	return c.start(&k)
}

// Exscan is a [Scan] that leaves out each rank's own src. Rank 0's dst is left as
// it was.
func Exscan[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	var k engine.Collective
	call.Elementwise(&k, schedule.Exscan, typeOf[T](), bufferOf(dst), bufferOf(src), op.op)
	return c.core.Do(ctx, &k)
}

// Iexscan starts an [Exscan].
func Iexscan[T any](c *Comm, dst, src []T, op Op) Request {
	var k engine.Collective
	call.Elementwise(&k, schedule.Exscan, typeOf[T](), bufferOf(dst), bufferOf(src), op.op)
	return c.start(&k)
}
