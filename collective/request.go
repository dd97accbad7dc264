package collective

import (
	"context"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine"
)

// Request is a non-blocking call in progress, which owns its buffers. One goroutine
// must finish it, with [Request.Wait], [Request.Test], [WaitAll] or [WaitAny]. A receive
// or a collective that nobody finishes is an error when the rank closes, unless its Comm
// was freed or has failed. The zero Request is finished.
type Request struct{ core engine.Request }

// Wait blocks until the call has ended, and gives its buffers back whatever the error.
// The Status is that of a receive.
//
// If ctx ends first, a receive that has matched no message is withdrawn. The program
// may then forget the request, or wait for it again, which posts the receive again. One
// that has matched finishes as in [Recv]. Any other call revokes the Comm.
func (r Request) Wait(ctx context.Context) (Status, error) { return status(r.core.Wait(ctx)) }

// Test makes some progress without blocking. If the call has ended, Test reports so,
// and finishes the request as Wait does.
func (r Request) Test() (s Status, done bool, err error) {
	got, done, err := r.core.Test()
	return Status(got), done, err
}

func coresOf(requests []Request) []engine.Request {
	return unsafe.Slice((*engine.Request)(unsafe.Pointer(unsafe.SliceData(requests))), len(requests))
}

// WaitAll waits for every request, even after one has failed, and zeroes them. It
// returns the first error. If ctx ends, it treats each as [Request.Wait] does, and leaves
// the withdrawn receives in the list, so that calling it again goes on where it stopped.
func WaitAll(ctx context.Context, requests []Request) error {
	return engine.WaitAll(ctx, coresOf(requests))
}

// WaitAny waits for one of the requests that are not zero, zeroes it, and returns
// its index and outcome. The others stay in progress. The index is -1 if all are
// zero, and if ctx ends first, which cancels none of them.
func WaitAny(ctx context.Context, requests []Request) (int, Status, error) {
	i, s, err := engine.WaitAny(ctx, coresOf(requests))
	return i, Status(s), err
}
