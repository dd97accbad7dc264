// Package endpoint joins a rank's engine to its job's control plane. Package rankwire
// makes an [Endpoint], and every front end makes its calls on one.
package endpoint

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/inproc"
)

// Config wires a rank to its job. The engine's Loopback is filled in, and BufferBytes
// is 32 MiB if it is zero.
type Config struct {
	engine.Config
	// Control may be nil in a world of one.
	Control Control
}

// Control is the job's control plane, which knows who is alive.
type Control interface {
	// Gather returns each member's value once every member has given one or is
	// dead. Members are world ranks, and nil means all. The result is decided
	// once, and is the same for all callers; a dead member's entry is nil. Values
	// are never empty.
	Gather(ctx context.Context, key string, members []int, value []byte) ([][]byte, error)
	// Meet is a Gather that can be cancelled: if ctx ends first and withdrawn is true,
	// it had no effect. Before it decides, it fails one end of each link that a member
	// lists as unreachable.
	Meet(ctx context.Context, key string, members []int, value []byte, unreachable []int) (values [][]byte, withdrawn bool, err error)
}

// Ranks in Close gather under CloseKey. The control plane takes their one-byte value,
// CloseMark, as their answer in every other meeting.
const (
	CloseKey  = "close"
	CloseMark = 1
)

// Endpoint is one rank's end of a job. Its methods are safe from any goroutine.
type Endpoint struct {
	*engine.Engine
	Control Control
}

// New starts a rank. It does not communicate.
func New(cfg Config) (*Endpoint, error) {
	size := len(cfg.Routes)
	if size > frame.MaxRanks {
		return nil, fault.Argumentf("a job has at most %d ranks, not %d", frame.MaxRanks, size)
	}
	cfg.Loopback = func() transport.Transport { return inproc.Loopback(cfg.Rank) }
	cfg.BufferBytes = cmp.Or(cfg.BufferBytes, 32<<20)
	return &Endpoint{engine.New(cfg.Config), cfg.Control}, nil
}

// Close is collective over the live ranks, unless the Endpoint was aborted. It
// delivers what was sent, ends calls in progress and closes the transports.
func (e *Endpoint) Close(ctx context.Context) error {
	return e.Engine.Close(ctx, func(ctx context.Context) error {
		if e.Control == nil {
			return nil
		}
		defer e.ControlWait("Close").End()
		if _, err := e.Control.Gather(ctx, CloseKey, nil, []byte{CloseMark}); err != nil {
			return fmt.Errorf("wait for the other ranks: %w", err)
		}
		return nil
	})
}
