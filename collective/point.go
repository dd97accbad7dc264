package collective

import (
	"context"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/layout"
)

// Wildcards for receives and probes. Other tags are 0 to 2^31-1.
const (
	AnySource = engine.AnySource
	AnyTag    = engine.AnyTag
)

// NoRank is the neighbour beyond the edge of a [Grid]. A send to it or a receive
// from it ends at once, and moves nothing.
const NoRank = engine.NoRank

// Status describes a message.
type Status struct {
	Source int // the sender's rank in the Comm
	Tag    int
	Count  int // its length in elements
	Bytes  int
}

func status(s engine.Status, err error) (Status, error) { return Status(s), err }

func route(elements datatype.Type, peer, tag int) engine.Route {
	return engine.Route{Type: elements, Peer: peer, Tag: tag}
}

// Send sends buf to a rank, which may be this one. It returns when buf is free
// again, which may be before the message is received. If ctx ends while it waits,
// the Comm is revoked.
func Send[T any](ctx context.Context, c *Comm, buf []T, to, tag int) error {
	return c.core.Send(ctx, bytesOf(buf), route(typeOf[T](), to, tag))
}

// Ssend is a synchronous [Send]: it returns only once a receive has matched the message.
func Ssend[T any](ctx context.Context, c *Comm, buf []T, to, tag int) error {
	return c.core.SendRegion(ctx, layout.Plain(bytesOf(buf)), route(typeOf[T](), to, tag), true)
}

// Issend starts an [Ssend].
func Issend[T any](c *Comm, buf []T, to, tag int) Request {
	return Request{c.core.IsendRegion(layout.Plain(bytesOf(buf)), route(typeOf[T](), to, tag), true)}
}

// Recv receives a message of up to len(buf) elements. If ctx ends before one is
// matched, the call has had no effect. A message that has matched is received in
// spite of ctx, unless its sender moves nothing for half a second; the Comm is then revoked.
func Recv[T any](ctx context.Context, c *Comm, buf []T, from, tag int) (Status, error) {
	s, err := c.core.Recv(ctx, bytesOf(buf), route(typeOf[T](), from, tag), nil)
	return Status(s), err
}

// RecvSlice is a [Recv] into a new slice of the message's length.
func RecvSlice[T any](ctx context.Context, c *Comm, from, tag int) ([]T, Status, error) {
	var buf []T
	s, err := status(c.core.Recv(ctx, bytesOf(buf), route(typeOf[T](), from, tag), allocInto(&buf)))
	if err != nil {
		return nil, s, err
	}
	return buf, s, nil
}

// IrecvSlice starts a [RecvSlice], whose result goes to *dst.
func IrecvSlice[T any](c *Comm, dst *[]T, from, tag int) Request {
	*dst = nil
	return Request{c.core.Irecv(bytesOf(*dst), route(typeOf[T](), from, tag), allocInto(dst))}
}

func allocInto[T any](dst *[]T) func(bytes int) []byte {
	return func(bytes int) []byte {
		*dst = make([]T, bytes/int(unsafe.Sizeof((*dst)[0])))
		return bytesOf(*dst)
	}
}

// Sendrecv is a [Send] of src and a [Recv] into dst at once, so it cannot deadlock
// with its like. The buffers may overlap. If ctx ends while it waits, the Comm is
// revoked, because the send cannot be taken back.
func Sendrecv[T any](ctx context.Context, c *Comm, dst []T, from, recvTag int, src []T, to, sendTag int) (Status, error) {
	t := typeOf[T]()
	return status(c.core.Sendrecv(ctx, bytesOf(src), route(t, to, sendTag), bytesOf(dst), route(t, from, recvTag)))
}

// Isend starts a [Send].
func Isend[T any](c *Comm, buf []T, to, tag int) Request {
	return Request{c.core.Isend(bytesOf(buf), route(typeOf[T](), to, tag))}
}

// Irecv starts a [Recv].
func Irecv[T any](c *Comm, buf []T, from, tag int) Request {
	return Request{c.core.Irecv(bytesOf(buf), route(typeOf[T](), from, tag), nil)}
}

// Probe waits for a message and describes it without receiving it. Its Count is in
// the sender's elements. Another goroutine may receive it first; [RecvSlice] does
// both in one step.
func (c *Comm) Probe(ctx context.Context, from, tag int) (Status, error) {
	s, _, err := c.core.Probe(ctx, from, tag, true)
	return Status(s), err
}

// Iprobe is a [Comm.Probe] that does not wait, and reports whether it found one.
func (c *Comm) Iprobe(from, tag int) (Status, bool, error) {
	s, found, err := c.core.Probe(context.Background(), from, tag, false)
	return Status(s), found, err
}
