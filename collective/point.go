package collective

import (
	"bytes"
	"context"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine"
)

// Wildcards for receives and probes. Other tags are 0 to 2^31-1.
const (
	AnySource = engine.AnySource
	AnyTag    = engine.AnyTag
)

// NoRank is the neighbour beyond the edge of a [Grid]. A send to it or a receive
// from it ends at once, and moves nothing.
const NoRank = engine.NoRank

type (
	// Status describes a message: its Source, its Tag, and its length as a Count of
	// elements and in Bytes.
	Status = engine.Status

	// Request is a non-blocking call in progress, which owns its buffers. Finish
	// each once, with one of
	//
	//	func (r Request) Wait(ctx context.Context) (Status, error)
	//	func (r Request) Test() (s Status, done bool, err error)
	//
	// or with [WaitAll] or [WaitAny]. If Wait's context ends, a receive that has
	// matched no message is withdrawn, and anything else revokes the Comm. The
	// zero Request is finished.
	Request = engine.Request
)

func route(elements engine.Type, peer, tag int) engine.Route {
	return engine.Route{Type: elements, Peer: peer, Tag: tag}
}

// Send sends buf to a rank, which may be this one. It returns when buf is free
// again, which may be before the message is received. If ctx ends while it waits,
// the Comm is revoked.
func Send[T any](ctx context.Context, c *Comm, buf []T, to, tag int) error {
	return c.group.Send(ctx, bytesOf(buf), route(typeOf[T](), to, tag))
}

// Recv receives a message of up to len(buf) elements. If ctx ends before one is
// matched, the Comm stays usable; if it ends during the transfer, it is revoked.
func Recv[T any](ctx context.Context, c *Comm, buf []T, from, tag int) (Status, error) {
	return c.group.Recv(ctx, bytesOf(buf), route(typeOf[T](), from, tag), nil)
}

// RecvSlice is a [Recv] into a new slice of the message's length.
func RecvSlice[T any](ctx context.Context, c *Comm, from, tag int) ([]T, Status, error) {
	var buf []T
	s, err := c.group.Recv(ctx, bytesOf(buf), route(typeOf[T](), from, tag), allocInto(&buf))
	if err != nil {
		return nil, s, err
	}
	return buf, s, nil
}

// IrecvSlice starts a [RecvSlice], whose result goes to *dst.
func IrecvSlice[T any](c *Comm, dst *[]T, from, tag int) Request {
	*dst = nil
	return c.group.Irecv(bytesOf(*dst), route(typeOf[T](), from, tag), allocInto(dst))
}

func allocInto[T any](dst *[]T) func(bytes int) []byte {
	return func(bytes int) []byte {
		*dst = make([]T, bytes/int(unsafe.Sizeof((*dst)[0])))
		return bytesOf(*dst)
	}
}

// Sendrecv is a [Send] of src and a [Recv] into dst at once, so it cannot deadlock
// with its like. The buffers may overlap.
func Sendrecv[T any](ctx context.Context, c *Comm, dst []T, from, recvTag int, src []T, to, sendTag int) (Status, error) {
	in, out, t := bytesOf(dst), bytesOf(src), typeOf[T]()
	if overlap(in, out) {
		out = bytes.Clone(out)
	}
	return c.group.Sendrecv(ctx, out, route(t, to, sendTag), in, route(t, from, recvTag))
}

// Isend starts a [Send].
func Isend[T any](c *Comm, buf []T, to, tag int) Request {
	return c.group.Isend(bytesOf(buf), route(typeOf[T](), to, tag))
}

// Irecv starts a [Recv].
func Irecv[T any](c *Comm, buf []T, from, tag int) Request {
	return c.group.Irecv(bytesOf(buf), route(typeOf[T](), from, tag), nil)
}

// Probe waits for a message and describes it without receiving it. Its Count is in
// the sender's elements. Another goroutine may receive it first; [RecvSlice] does
// both in one step.
func (c *Comm) Probe(ctx context.Context, from, tag int) (Status, error) {
	s, _, err := c.group.Probe(ctx, from, tag, true)
	return s, err
}

// Iprobe is a [Comm.Probe] that does not wait, and reports whether it found one.
func (c *Comm) Iprobe(from, tag int) (Status, bool, error) {
	return c.group.Probe(context.Background(), from, tag, false)
}

// WaitAll waits for every request, even after one has failed, and zeroes them. It
// returns the first error.
func WaitAll(ctx context.Context, requests []Request) error { return engine.WaitAll(ctx, requests) }

// WaitAny waits for one of the requests that are not zero, zeroes it, and returns
// its index and outcome. The others stay in progress. The index is -1 if all are
// zero, and if ctx ends first, which cancels none of them.
func WaitAny(ctx context.Context, requests []Request) (int, Status, error) {
	return engine.WaitAny(ctx, requests)
}
