package collective

import (
	"context"
	"slices"
	"sync"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/schedule"
)

// SendView is [Send] for a [View]. The receiver may use a View with any layout, or a slice.
func SendView[T any](ctx context.Context, c *Comm, src View[T], to, tag int) error {
	from, err := src.source()
	if err != nil {
		return &OpError{Op: "Send", Peer: -1, Err: err}
	}
	return c.core.SendRegion(ctx, from, route(typeOf[T](), to, tag), false)
}

// IsendView starts a [SendView].
func IsendView[T any](c *Comm, src View[T], to, tag int) Request {
	from, err := src.source()
	if err != nil {
		return Request{c.core.Refused(&OpError{Op: "Send", Peer: -1, Err: err})}
	}
	return Request{c.core.IsendRegion(from, route(typeOf[T](), to, tag), false)}
}

// RecvView is [Recv] for a [View]. A shorter message fills its first elements.
func RecvView[T any](ctx context.Context, c *Comm, dst View[T], from, tag int) (Status, error) {
	to, err := dst.destination()
	if err != nil {
		return Status{}, &OpError{Op: "Recv", Peer: -1, Err: err}
	}
	return status(c.core.RecvRegion(ctx, to, route(typeOf[T](), from, tag)))
}

// IrecvView starts a [RecvView].
func IrecvView[T any](c *Comm, dst View[T], from, tag int) Request {
	to, err := dst.destination()
	if err != nil {
		return Request{c.core.Refused(&OpError{Op: "Recv", Peer: -1, Err: err})}
	}
	return Request{c.core.IrecvRegion(to, route(typeOf[T](), from, tag))}
}

// SendrecvView is [Sendrecv] for views, which may overlap.
func SendrecvView[T any](ctx context.Context, c *Comm, dst View[T], from, recvTag int, src View[T], to, sendTag int) (Status, error) {
	in, out, err := regionsOf(dst, src)
	if err != nil {
		return Status{}, &OpError{Op: "Sendrecv", Peer: -1, Err: err}
	}
	t := typeOf[T]()
	return status(c.core.SendrecvRegion(ctx, out, route(t, to, sendTag), in, route(t, from, recvTag)))
}

// spread gives a collective its views. What is wrong with one explains any other error.
func spread[T any](k *engine.Collective, dst, src View[T]) {
	to, from, err := regionsOf(dst, src)
	if err != nil {
		k.Err = err
		return
	}
	call.Spread(k, to, from)
}

// onRoot returns a view on the root, and an empty one on the ranks that do not use it.
func (v View[T]) onRoot(c *Comm, root int) View[T] {
	if c.at.Rank != root {
		return View[T]{}
	}
	return v
}

// blocks returns the length of each of a view's n blocks: its parts, or else equal ones.
func (v View[T]) blocks(c *Comm, n int) []int {
	if v.layout.parts != nil {
		return v.layout.parts
	}
	return c.equalCounts.get(n, v.Len()/max(n, 1))
}

// equalCounts keeps the latest lists of equal counts, so that a repeated call allocates none.
// A list never changes, because a call in flight may hold it.
type equalCounts struct {
	mu    sync.Mutex
	lists [16][]int
	next  int // the oldest
}

func (e *equalCounts) get(n, count int) []int {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, list := range e.lists {
		if len(list) == n && (n == 0 || list[0] == count) && list != nil {
			return list
		}
	}
	list := slices.Repeat([]int{count}, n)
	e.lists[e.next] = list
	e.next = (e.next + 1) % len(e.lists)
	return list
}

// BcastView is [Bcast] for a [View]. Each rank may have its own layout.
func BcastView[T any](ctx context.Context, c *Comm, buf View[T], root int) error {
	var k engine.Collective
	bcastView(&k, c, buf, root)
	return c.core.Do(ctx, &k)
}

// IbcastView starts a [BcastView].
func IbcastView[T any](c *Comm, buf View[T], root int) Request {
	var k engine.Collective
	bcastView(&k, c, buf, root)
	return c.start(&k)
}

func bcastView[T any](k *engine.Collective, c *Comm, buf View[T], root int) {
	call.Bcast(k, c.at, typeOf[T](), buf.length(), root)
	if c.at.Rank != root {
		spread(k, buf, View[T]{})
		return
	}
	region, err := buf.source() // the root only reads, so it may pick an element twice
	if err != nil {
		k.Err = err
		return
	}
	call.Spread(k, region, layout.Region{})
}

// AllreduceView is [Allreduce] for views, which may be the same.
func AllreduceView[T any](ctx context.Context, c *Comm, dst, src View[T], op Op) error {
	var k engine.Collective
	allreduceView(&k, c, dst, src, op)
	return c.core.Do(ctx, &k)
}

// IallreduceView starts an [AllreduceView].
func IallreduceView[T any](c *Comm, dst, src View[T], op Op) Request {
	var k engine.Collective
	allreduceView(&k, c, dst, src, op)
	return c.start(&k)
}

func allreduceView[T any](k *engine.Collective, c *Comm, dst, src View[T], op Op) {
	call.Elementwise(k, schedule.Allreduce, typeOf[T](), dst.length(), src.length(), op.op)
	spread(k, dst, src)
}

// ReduceView is [Reduce] for views, which may be the same.
func ReduceView[T any](ctx context.Context, c *Comm, dst, src View[T], op Op, root int) error {
	var k engine.Collective
	reduceView(&k, c, dst, src, op, root)
	return c.core.Do(ctx, &k)
}

// IreduceView starts a [ReduceView].
func IreduceView[T any](c *Comm, dst, src View[T], op Op, root int) Request {
	var k engine.Collective
	reduceView(&k, c, dst, src, op, root)
	return c.start(&k)
}

func reduceView[T any](k *engine.Collective, c *Comm, dst, src View[T], op Op, root int) {
	call.Reduce(k, c.at, typeOf[T](), dst.length(), src.length(), op.op, root)
	spread(k, dst.onRoot(c, root), src)
}

// GatherView is [Gatherv] for views. The root's dst has a block for each rank: its [Parts], or
// else blocks of equal length.
func GatherView[T any](ctx context.Context, c *Comm, dst, src View[T], root int) error {
	var k engine.Collective
	gatherView(&k, c, dst, src, root)
	return c.core.Do(ctx, &k)
}

// IgatherView starts a [GatherView].
func IgatherView[T any](c *Comm, dst, src View[T], root int) Request {
	var k engine.Collective
	gatherView(&k, c, dst, src, root)
	return c.start(&k)
}

func gatherView[T any](k *engine.Collective, c *Comm, dst, src View[T], root int) {
	var counts []int
	if c.at.Rank == root {
		counts = dst.blocks(c, c.at.Size)
	}
	call.Gatherv(k, c.at, typeOf[T](), dst.length(), counts, src.length(), root)
	spread(k, dst.onRoot(c, root), src)
}

// ScatterView is [Scatterv] for views. The root's src has blocks as in [GatherView].
func ScatterView[T any](ctx context.Context, c *Comm, dst, src View[T], root int) error {
	var k engine.Collective
	scatterView(&k, c, dst, src, root)
	return c.core.Do(ctx, &k)
}

// IscatterView starts a [ScatterView].
func IscatterView[T any](c *Comm, dst, src View[T], root int) Request {
	var k engine.Collective
	scatterView(&k, c, dst, src, root)
	return c.start(&k)
}

func scatterView[T any](k *engine.Collective, c *Comm, dst, src View[T], root int) {
	var counts []int
	if c.at.Rank == root {
		counts = src.blocks(c, c.at.Size)
	}
	call.Scatterv(k, c.at, typeOf[T](), dst.length(), src.length(), counts, root)
	spread(k, dst, src.onRoot(c, root))
}

// AllgatherView is [Allgatherv] for views. Dst has blocks as in [GatherView].
func AllgatherView[T any](ctx context.Context, c *Comm, dst, src View[T]) error {
	var k engine.Collective
	allgatherView(&k, c, dst, src)
	return c.core.Do(ctx, &k)
}

// IallgatherView starts an [AllgatherView].
func IallgatherView[T any](c *Comm, dst, src View[T]) Request {
	var k engine.Collective
	allgatherView(&k, c, dst, src)
	return c.start(&k)
}

func allgatherView[T any](k *engine.Collective, c *Comm, dst, src View[T]) {
	call.Allgatherv(k, c.at, typeOf[T](), dst.length(), dst.blocks(c, c.at.Size), src.length())
	spread(k, dst, src)
}

// AlltoallView is [Alltoallv] for views. Both have blocks as in [GatherView].
func AlltoallView[T any](ctx context.Context, c *Comm, dst, src View[T]) error {
	var k engine.Collective
	alltoallView(&k, c, dst, src)
	return c.core.Do(ctx, &k)
}

// IalltoallView starts an [AlltoallView].
func IalltoallView[T any](c *Comm, dst, src View[T]) Request {
	var k engine.Collective
	alltoallView(&k, c, dst, src)
	return c.start(&k)
}

func alltoallView[T any](k *engine.Collective, c *Comm, dst, src View[T]) {
	call.Alltoallv(k, c.at, typeOf[T](), dst.length(), dst.blocks(c, c.at.Size), src.length(), src.blocks(c, c.at.Size))
	spread(k, dst, src)
}

// NeighborAlltoallView is [NeighborExchange] for views. Each has a block for each neighbour:
// its [Parts], or else blocks of equal length. With the halos and the faces of one array, it
// is a whole halo exchange.
func NeighborAlltoallView[T any](ctx context.Context, g Neighborhood, dst, src View[T]) error {
	var k engine.Collective
	c := neighborAlltoallView(&k, g, dst, src)
	return c.core.Do(ctx, &k)
}

// IneighborAlltoallView starts a [NeighborAlltoallView].
func IneighborAlltoallView[T any](g Neighborhood, dst, src View[T]) Request {
	var k engine.Collective
	c := neighborAlltoallView(&k, g, dst, src)
	return c.start(&k)
}

func neighborAlltoallView[T any](k *engine.Collective, g Neighborhood, dst, src View[T]) *Comm {
	c, n := g.neighborhood()
	n.Alltoallv(k, typeOf[T](), dst.length(), dst.blocks(c, len(n.Sources)), src.length(), src.blocks(c, len(n.Destinations)))
	spread(k, dst, src)
	return c
}
