package collective

import (
	"context"
	"math"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/transport"
)

// Alloc returns a zeroed shared buffer of n elements. It is not collective.
//
// A shared buffer is an ordinary slice to every call on every Comm, but ranks on
// the same host copy and reduce straight from it, with no system call. It is valid
// until [Release] or until the rank closes; copy out what must last longer. Where
// no other rank shares memory with this one, it comes from the Go heap.
func Alloc[T any](c *Comm, n int) ([]T, error) {
	size := typeOf[T]().Size()
	var buf []byte
	var err error
	switch {
	case size == 0:
		err = unfit[T]()
	case n < 0 || n > math.MaxInt>>16/size:
		err = engine.Argumentf("%d elements of %d bytes", n, size)
	default:
		buf, err = c.group.Alloc(n * size)
	}
	if err != nil {
		return nil, &OpError{Op: "Alloc", Peer: -1, Err: err}
	}
	if buf == nil {
		return make([]T, n), nil
	}
	return elementsOf[T](buf), nil
}

// Release frees a slice that starts where a result of [Alloc] did. No call may
// still be using it. It is not collective. A later Alloc hands the memory out again,
// so using the slice afterwards corrupts that buffer, and is not detected.
func Release[T any](c *Comm, buf []T) error {
	if err := c.group.Release(bytesOf(buf[:cap(buf)])); err != nil {
		return &OpError{Op: "Release", Peer: -1, Err: err}
	}
	return nil
}

// place is where a rank's part of a Share is.
type place struct {
	loan transport.Loan
	size int
}

var shareLabel = engine.NewLabel("Share")

// Share is collective. It returns each rank's buf as memory that this rank can
// read and write directly: its own, and those parts of results of [Alloc] that
// belong to ranks on its host. The other entries are nil.
//
// A message or collective between two ranks orders their accesses. A view stays
// mapped until this rank closes, even if its owner dies.
func Share[T any](ctx context.Context, c *Comm, buf []T) ([][]T, error) {
	var call engine.Call
	places := make([]place, c.size)
	allgather(&call, shareLabel, c, places, []place{{c.group.Locate(bytesOf(buf)), len(bytesOf(buf))}})
	signAs[T](&call)
	if err := c.group.Do(ctx, &call); err != nil {
		return nil, err
	}
	views := make([][]T, c.size)
	for rank, p := range places {
		views[rank] = elementsOf[T](c.group.View(rank, p.loan, p.size))
	}
	views[c.rank] = buf
	return views, nil
}
