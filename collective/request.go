package collective

import (
	"context"
	"iter"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/fault"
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
	return engine.WaitAll(ctx, coresOf(requests), nil)
}

// Outcome is how a request ended: the Status of a receive, and the error of any call.
type Outcome struct {
	Status
	Err error
}

// WaitAllInto is a [WaitAll] that also sets outcomes[i] for each request i that is not
// zero. So repeating it after ctx has ended keeps the outcomes that are known.
func WaitAllInto(ctx context.Context, requests []Request, outcomes []Outcome) error {
	if len(outcomes) != len(requests) {
		return &OpError{Op: "WaitAll", Peer: -1, Err: fault.Argumentf("there are %d outcomes for %d requests", len(outcomes), len(requests))}
	}
	return engine.WaitAll(ctx, coresOf(requests), unsafe.Slice((*engine.Outcome)(unsafe.Pointer(unsafe.SliceData(outcomes))), len(outcomes)))
}

// Completed yields the index and outcome of each request that is not zero, as it ends, and
// zeroes it. Its cost for each does not depend on how many there are.
//
// If ctx ends first, the last pair is -1 and that error. The remaining requests then stay in
// the list and in progress, as they do if the loop is left early. The loop's body may
// communicate, but must leave those requests alone; one that it adds is not waited for.
func Completed(ctx context.Context, requests []Request) iter.Seq2[int, Outcome] {
	return func(yield func(int, Outcome) bool) {
		drain, err := engine.NewDrain(coresOf(requests))
		if err != nil {
			yield(-1, Outcome{Err: err})
			return
		}
		defer drain.Stop()
		for {
			i, s, err := drain.Next(ctx)
			if i < 0 && err == nil || !yield(i, Outcome{Status(s), err}) || i < 0 {
				return
			}
		}
	}
}

// WaitAny waits for one of the requests that are not zero, zeroes it, and returns
// its index and outcome. The others stay in progress. The index is -1 if all are
// zero, and if ctx ends first, which cancels none of them. A call may look at the
// whole list; [Completed] drains a long one in linear time.
func WaitAny(ctx context.Context, requests []Request) (int, Status, error) {
	i, s, err := engine.WaitAny(ctx, coresOf(requests))
	return i, Status(s), err
}
