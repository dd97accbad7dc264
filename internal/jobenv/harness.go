package jobenv

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/transport"
)

// Harness is how package ranktest reaches into a joining rank. It travels in the
// context, which keeps it out of the public Config.
type Harness struct {
	Rank  *Rank                                         // replaces the environment
	NATS  []nats.Option                                 // added when dialling
	Links transport.Transport                           // replaces the transports
	Wrap  func(transport.Transport) transport.Transport // applied to the TCP or NATS transport
}

type harnessKey struct{}

// WithHarness returns a context that carries h.
func WithHarness(ctx context.Context, h Harness) context.Context {
	return context.WithValue(ctx, harnessKey{}, h)
}

// TakeHarness returns the context's harness, and a context without it.
func TakeHarness(ctx context.Context) (context.Context, Harness) {
	h, _ := ctx.Value(harnessKey{}).(Harness)
	return WithHarness(ctx, Harness{}), h
}
