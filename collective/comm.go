package collective

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/derive"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
)

// Comm is a group of ranks, numbered from 0, whose messages are apart from every
// other Comm's.
type Comm struct {
	core     *engine.Comm
	endpoint *endpoint.Endpoint
	at       call.Place
	// hostGroup says that the Comm is a result of SplitByHost, or derived from one.
	hostGroup bool
	meetings  derive.Meetings

	equalCounts equalCounts
}

// World returns the Comm of all ranks. It is for package rankwire, whose Rank.World it is.
func World(e *endpoint.Endpoint) *Comm { return newComm(e, e.World()) }

// EndpointOf is the reverse, for the MPI library.
func EndpointOf(c *Comm) *endpoint.Endpoint { return c.endpoint }

func newComm(e *endpoint.Endpoint, core *engine.Comm) *Comm {
	return &Comm{core: core, endpoint: e, at: call.Place{Rank: core.Rank(), Size: len(core.Members())}}
}

// Rank returns this rank's number in the Comm.
func (c *Comm) Rank() int { return c.at.Rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.at.Size }

// WorldRank translates a rank of the Comm to its rank in the whole job.
func (c *Comm) WorldRank(rank int) int { return c.core.Members()[rank] }

// Host returns the name of a rank's host.
func (c *Comm) Host(rank int) string { return c.endpoint.Host(c.WorldRank(rank)) }

// Err says why the Comm has failed, or is nil.
func (c *Comm) Err() error { return c.core.Err() }

// Done returns a channel that is closed when the Comm fails or is freed.
func (c *Comm) Done() <-chan struct{} { return c.core.Done() }

// Revoke fails every call on the Comm, now and later, on all its ranks. It is not
// collective, and does nothing if the Comm has failed already.
func (c *Comm) Revoke(cause error) { c.core.Revoke(cmp.Or(cause, errors.New("no cause given"))) }

// Free releases the Comm on this rank. It is not collective. It discards the messages
// that this rank has not received, and ends its receives that have matched nothing,
// so neither is an error when the rank closes. If any other call on the Comm is
// unfinished, Free revokes it. Peers that go on waiting for this rank get an error.
func (c *Comm) Free() { c.core.Free() }

type (
	// Stats are a rank's totals: Calls, BytesSent, BytesReceived, and the time Elapsed,
	// InCalls, Waiting and Listening. WaitingCalls and LongestWait describe the present.
	Stats = activity.Stats
	// Span is a stretch of the trace that lasts until its End method is called.
	Span = engine.Span
)

// Span begins a span in the job's trace, at no cost if there is no trace:
//
//	defer c.Span("halo").End()
func (c *Comm) Span(name string) Span { return c.core.Span(name) }

// OnBehalfOf is for libraries. It makes reports of stalls and mismatches show the waits on c
// as the library's own call, at the line of the program that made it, until it is called with nil.
func (c *Comm) OnBehalfOf(call fmt.Stringer) { c.core.OnBehalfOf(call) }

func (c *Comm) start(k *engine.Collective) Request { return Request{c.core.Start(k)} }

// refuse fails a collective whose arguments are bad, on all ranks.
func (c *Comm) refuse(ctx context.Context, name *mismatch.Label, err error) error {
	return c.core.Do(ctx, &engine.Collective{Signature: mismatch.Signature{Name: name}, Err: err})
}

// Barrier is collective, and returns once every rank has called it.
func (c *Comm) Barrier(ctx context.Context) error {
	var k engine.Collective
	call.Barrier(&k)
	return c.core.Do(ctx, &k)
}

// Ibarrier starts a [Comm.Barrier].
func (c *Comm) Ibarrier() Request {
	var k engine.Collective
	call.Barrier(&k)
	return c.start(&k)
}
