package collective

import (
	"context"

	"github.com/rankwire/rankwire/internal/engine"
)

// NeighborAllgather is collective. It sends src through every face, and fills dst
// with a block of that length for each face.
func NeighborAllgather[T any](ctx context.Context, g *Grid, dst, src []T) error {
	var k engine.Collective
	g.faces.Allgather(&k, typeOf[T](), bufferOf(dst), bufferOf(src))
	return g.core.Do(ctx, &k)
}

// IneighborAllgather starts a [NeighborAllgather].
func IneighborAllgather[T any](g *Grid, dst, src []T) Request {
	var k engine.Collective
	g.faces.Allgather(&k, typeOf[T](), bufferOf(dst), bufferOf(src))
	return g.start(&k)
}

// NeighborAlltoall is collective, and trades an equal block through each face.
func NeighborAlltoall[T any](ctx context.Context, g *Grid, dst, src []T) error {
	var k engine.Collective
	g.faces.Alltoall(&k, typeOf[T](), bufferOf(dst), bufferOf(src))
	return g.core.Do(ctx, &k)
}

// IneighborAlltoall starts a [NeighborAlltoall].
func IneighborAlltoall[T any](g *Grid, dst, src []T) Request {
	var k engine.Collective
	g.faces.Alltoall(&k, typeOf[T](), bufferOf(dst), bufferOf(src))
	return g.start(&k)
}

// NeighborAlltoallv is a [NeighborAlltoall] in which counts[f] elements pass through
// face f in each direction.
func NeighborAlltoallv[T any](ctx context.Context, g *Grid, dst, src []T, counts []int) error {
	var k engine.Collective
	g.faces.Alltoallv(&k, typeOf[T](), bufferOf(dst), bufferOf(src), counts)
	return g.core.Do(ctx, &k)
}

// IneighborAlltoallv starts a [NeighborAlltoallv].
func IneighborAlltoallv[T any](g *Grid, dst, src []T, counts []int) Request {
	var k engine.Collective
	g.faces.Alltoallv(&k, typeOf[T](), bufferOf(dst), bufferOf(src), counts)
	return g.start(&k)
}
