package collective

import (
	"context"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

// Bcast is collective. It copies the root's buf into every other rank's.
func Bcast[T any](ctx context.Context, c *Comm, buf []T, root int) error {
	key := engine.Key{Kind: schedule.Bcast, Root: root, Type: typeOf[T]()}
	if done, err := c.core.Repeat(ctx, &key, bytesOf(buf), nil); done {
		return err
	}
	k := engine.Collective{Key: key}
	call.Bcast(&k, c.at, key.Type, bufferOf(buf), root)
	return c.core.Do(ctx, &k)
}

// Ibcast starts a [Bcast].
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	var k engine.Collective
	call.Bcast(&k, c.at, typeOf[T](), bufferOf(buf), root)
	return c.start(&k)
}

// Gather is collective. It fills the root's dst with every rank's src, in rank
// order. Other ranks' dst is not used.
func Gather[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	var k engine.Collective
	call.Gather(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src), root)
	return c.core.Do(ctx, &k)
}

// Igather starts a [Gather].
func Igather[T any](c *Comm, dst, src []T, root int) Request {
	var k engine.Collective
	call.Gather(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src), root)
	return c.start(&k)
}

// Gatherv is a [Gather] in which rank r's src has counts[r] elements. Only the
// root's counts are used. With [GatherSlices] it need not know them.
func Gatherv[T any](ctx context.Context, c *Comm, dst []T, counts []int, src []T, root int) error {
	var k engine.Collective
	call.Gatherv(&k, c.at, typeOf[T](), bufferOf(dst), counts, bufferOf(src), root)
	return c.core.Do(ctx, &k)
}

// Igatherv starts a [Gatherv].
func Igatherv[T any](c *Comm, dst []T, counts []int, src []T, root int) Request {
	var k engine.Collective
	call.Gatherv(&k, c.at, typeOf[T](), bufferOf(dst), counts, bufferOf(src), root)
	return c.start(&k)
}

// Scatter is collective. It gives each rank its block of len(dst) elements from
// the root's src. Other ranks' src is not used.
func Scatter[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	var k engine.Collective
	call.Scatter(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src), root)
	return c.core.Do(ctx, &k)
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *Comm, dst, src []T, root int) Request {
	var k engine.Collective
	call.Scatter(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src), root)
	return c.start(&k)
}

// Scatterv is a [Scatter] in which rank r's block has counts[r] elements. Only the
// root's counts are used. With [ScatterSlices] the others need not know theirs.
func Scatterv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, root int) error {
	var k engine.Collective
	call.Scatterv(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src), counts, root)
	return c.core.Do(ctx, &k)
}

// Iscatterv starts a [Scatterv].
func Iscatterv[T any](c *Comm, dst, src []T, counts []int, root int) Request {
	var k engine.Collective
	call.Scatterv(&k, c.at, typeOf[T](), bufferOf(dst), bufferOf(src), counts, root)
	return c.start(&k)
}
