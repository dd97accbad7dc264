package collective

import (
	"context"
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
)

// Neighborhood is a [*Grid] or a [*Graph]. It gives each rank an ordered list of sources and
// one of destinations; on a grid both are its faces. In the neighbour collectives, block i
// of src goes to destination i, and block i of dst comes from source i.
//
// All ranks make these calls, but each waits only for its own neighbours. Repeating one
// allocates nothing.
type Neighborhood interface {
	neighborhood() (*Comm, *call.Neighbors)
}

// NeighborAllgather is collective. It sends src to every destination, and fills dst
// with a block of that length for each source.
func NeighborAllgather[T any](ctx context.Context, g Neighborhood, dst, src []T) error {
	var k engine.Collective
	c, neighbors := g.neighborhood()
	neighbors.Allgather(&k, typeOf[T](), bufferOf(dst), bufferOf(src))
	return c.core.Do(ctx, &k)
}

// IneighborAllgather starts a [NeighborAllgather].
func IneighborAllgather[T any](g Neighborhood, dst, src []T) Request {
	var k engine.Collective
	c, neighbors := g.neighborhood()
	neighbors.Allgather(&k, typeOf[T](), bufferOf(dst), bufferOf(src))
	return c.start(&k)
}

// NeighborAlltoall is collective, and trades blocks of one length with the neighbours.
func NeighborAlltoall[T any](ctx context.Context, g Neighborhood, dst, src []T) error {
	var k engine.Collective
	c, neighbors := g.neighborhood()
	neighbors.Alltoall(&k, typeOf[T](), bufferOf(dst), bufferOf(src))
	return c.core.Do(ctx, &k)
}

// IneighborAlltoall starts a [NeighborAlltoall].
func IneighborAlltoall[T any](g Neighborhood, dst, src []T) Request {
	var k engine.Collective
	c, neighbors := g.neighborhood()
	neighbors.Alltoall(&k, typeOf[T](), bufferOf(dst), bufferOf(src))
	return c.start(&k)
}

// NeighborAlltoallv is a [NeighborExchange] with the same counts in both directions.
func NeighborAlltoallv[T any](ctx context.Context, g Neighborhood, dst, src []T, counts []int) error {
	return NeighborExchange(ctx, g, dst, counts, src, counts)
}

// IneighborAlltoallv starts a [NeighborAlltoallv].
func IneighborAlltoallv[T any](g Neighborhood, dst, src []T, counts []int) Request {
	var k engine.Collective
	c, neighbors := g.neighborhood()
	neighbors.Alltoallv(&k, typeOf[T](), bufferOf(dst), counts, bufferOf(src), counts)
	return c.start(&k)
}

// NeighborExchange is a [NeighborAlltoall] in which the packed blocks have the given
// counts. With [NeighborSlices] receivers need not know them.
func NeighborExchange[T any](ctx context.Context, g Neighborhood, dst []T, dstCounts []int, src []T, srcCounts []int) error {
	var k engine.Collective
	c, neighbors := g.neighborhood()
	neighbors.Alltoallv(&k, typeOf[T](), bufferOf(dst), dstCounts, bufferOf(src), srcCounts)
	return c.core.Do(ctx, &k)
}

// IneighborExchange starts a [NeighborExchange].
func IneighborExchange[T any](g Neighborhood, dst []T, dstCounts []int, src []T, srcCounts []int) Request {
	var k engine.Collective
	c, neighbors := g.neighborhood()
	neighbors.Alltoallv(&k, typeOf[T](), bufferOf(dst), dstCounts, bufferOf(src), srcCounts)
	return c.start(&k)
}

// NeighborSlices is collective. It sends src[i] to destination i, and sets dst[i] to what
// source i sent, whatever its length, in one round of messages.
//
// It reuses the capacity of dst[i] as append does, unless that is too small or is shared
// with another slice of the call. So passing the same dst again soon allocates nothing.
// The slice of a source that is [NoRank] becomes empty.
func NeighborSlices[T any](ctx context.Context, g Neighborhood, dst, src [][]T) error {
	var k engine.Collective
	c, neighbors := g.neighborhood()
	neighbors.Slices(&k, typeOf[T](), partsOf(dst), partsOf(src))
	return c.core.Do(ctx, &k)
}

// IneighborSlices starts a [NeighborSlices]. The list dst is one of its buffers.
func IneighborSlices[T any](g Neighborhood, dst, src [][]T) Request {
	var k engine.Collective
	c, neighbors := g.neighborhood()
	neighbors.Slices(&k, typeOf[T](), partsOf(dst), partsOf(src))
	return c.start(&k)
}

func partsOf[T any](slices [][]T) []engine.Part {
	return unsafe.Slice((*engine.Part)(unsafe.Pointer(unsafe.SliceData(slices))), len(slices))
}
