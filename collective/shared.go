package collective

import (
	"context"
	"math"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
)

// Alloc returns a zeroed shared buffer of n elements. It is not collective.
//
// A shared buffer is an ordinary slice to every call on every Comm, but ranks on
// the same host copy and reduce straight from it, with no system call. It lies
// outside the Go heap, and is valid until [Release] or until the rank closes; copy
// out what must last longer.
func Alloc[T any](c *Comm, n int) ([]T, error) {
	t := typeOf[T]()
	var buf []byte
	var err error
	switch {
	case !t.Valid():
		err = engine.Unfit(t)
	case n < 0 || n > math.MaxInt>>16/t.Size():
		err = fault.Argumentf("%d elements of %d bytes", n, t.Size())
	case n == 0:
		return []T{}, nil
	default:
		buf, err = c.endpoint.Alloc(n * t.Size())
	}
	if err != nil {
		return nil, &OpError{Op: "Alloc", Peer: -1, Err: err}
	}
	return elementsOf[T](buf), nil
}

// Release frees a slice that starts where a result of [Alloc] did. It is not
// collective. It refuses with [ErrArgument] while a call or a request is still
// using the buffer. Touching the slice afterwards is a
// segmentation fault.
func Release[T any](c *Comm, buf []T) error {
	if err := c.endpoint.Release(bytesOf(buf[:cap(buf)])); err != nil {
		return &OpError{Op: "Release", Peer: -1, Err: err}
	}
	return nil
}

var shareLabel = mismatch.NewLabel("Share")

// Share is collective. It returns each rank's buf as memory that this rank can
// read and write directly: its own, and those parts of results of [Alloc] that
// belong to ranks on its host. The other entries are nil.
//
// On a Comm from [Comm.SplitByHost] no entry is nil, whatever the transport: if a view
// cannot be made, all ranks get a [*SharedError] that says why.
//
// A message or collective between two ranks orders their accesses. A view stays
// mapped until this rank closes, even if its owner dies or releases the buffer.
func Share[T any](ctx context.Context, c *Comm, buf []T) ([][]T, error) {
	shares, err := call.Share(ctx, c.endpoint.Engine, c.core, shareLabel, typeOf[T](), bytesOf(buf))
	if err == nil && c.hostGroup {
		err = ShareError(ctx, c, shares.Complete())
	}
	if err != nil {
		return nil, err
	}
	views := make([][]T, c.at.Size)
	for rank, view := range shares.Views {
		views[rank] = elementsOf[T](view)
	}
	views[c.at.Rank] = buf
	for rank, view := range views {
		if view == nil && c.hostGroup {
			views[rank] = []T{}
		}
	}
	return views, nil
}
