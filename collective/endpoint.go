package collective

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/inproc"
)

// Config wires a rank to its job. Programs get theirs from package rankwire.
// Nodes, Crowded, Strict and BufferBytes must be the same on all ranks.
type Config struct {
	Rank int
	// Hosts names each rank's host, for errors.
	Hosts []string
	// Routes has the transport to each other rank. The Endpoint closes them.
	Routes []transport.Transport
	// Nodes has a number for each rank, equal for ranks that share memory. Nil
	// means that none do.
	Nodes []int
	// Crowded says that ranks outnumber cores, so waiters give way at once.
	Crowded bool
	// Control may be nil in a world of one.
	Control Control
	// Strict turns the buffering of sends off, and makes a cycle of waits through
	// a Send an error. It finds programs that depend on buffering.
	Strict bool
	// BufferBytes is the memory for messages that come before their receives,
	// shared evenly among the senders with at least 32 KiB each. Zero is 32 MiB.
	BufferBytes int
	// Timed measures Stats.InCalls, and Trace records spans too.
	Timed, Trace bool
}

// Control is the job's control plane, which knows who is alive.
type Control interface {
	// Gather returns each member's value once every member has given one or is
	// dead. Members are world ranks, and nil means all. The result is decided
	// once, and is the same for all callers; a dead member's entry is nil. Values
	// are never empty.
	Gather(ctx context.Context, key string, members []int, value []byte) ([][]byte, error)
}

// What an [Endpoint] reports.
type (
	// Stats are a rank's totals: Calls, BytesSent, BytesReceived, and the time Elapsed,
	// InCalls, Waiting and Listening. WaitingCalls and LongestWait describe the present.
	Stats = activity.Stats
	// Call is a blocked call: its Op, Comm, Seq or Tag, Members, the ranks that it
	// is Awaiting, its Site and how long it has Waited.
	Call = activity.Call
	// SpanRecord is a stretch of the trace: Name, Start, End, Peer and Bytes.
	SpanRecord = activity.Span
	// Spans is a batch of the trace: the records that have Ended, and those still Open.
	Spans = activity.Spans
	// Span is a stretch of the trace that lasts until its End method is called.
	Span = engine.Span
)

// Endpoint is one rank's end of a job. Its methods are safe from any goroutine.
type Endpoint struct {
	engine  *engine.Engine
	control Control
	world   *Comm
}

// NewEndpoint starts a rank. It does not communicate.
func NewEndpoint(cfg Config) (*Endpoint, error) {
	if cfg.Routes == nil && cfg.Rank == 0 {
		cfg.Routes = []transport.Transport{nil}
	}
	size := len(cfg.Routes)
	switch {
	case cfg.Rank < 0 || cfg.Rank >= size || size > frame.MaxRanks:
		return nil, fault.Argumentf("rank %d of %d", cfg.Rank, size)
	case len(cfg.Hosts) != size || cfg.Nodes != nil && len(cfg.Nodes) != size:
		return nil, fault.Argumentf("%d routes, %d hosts and %d nodes", size, len(cfg.Hosts), len(cfg.Nodes))
	case cfg.Control == nil && size > 1:
		return nil, fault.Argumentf("%d ranks need a Control", size)
	}
	for rank, route := range cfg.Routes {
		if route == nil && rank != cfg.Rank {
			return nil, fault.Argumentf("no route to rank %d", rank)
		}
	}
	e := &Endpoint{control: cfg.Control, engine: engine.New(engine.Config{
		Rank: cfg.Rank, Hosts: cfg.Hosts, Routes: cfg.Routes, Nodes: cfg.Nodes,
		Loopback: func() transport.Transport { return inproc.Loopback(cfg.Rank) },
		Crowded:  cfg.Crowded, Strict: cfg.Strict, Timed: cfg.Timed, Trace: cfg.Trace,
		BufferBytes: cmp.Or(cfg.BufferBytes, 32<<20),
	})}
	e.world = e.comm(e.engine.World())
	return e, nil
}

func (e *Endpoint) comm(core *engine.Comm) *Comm {
	return &Comm{core: core, endpoint: e, at: call.Place{Rank: core.Rank(), Size: len(core.Members())}}
}

// World returns the Comm of all ranks.
func (e *Endpoint) World() *Comm { return e.world }

// UseThreads gives the rank a way to get spare threads, on which it serves its peers while
// the program computes. It calls reserve when it needs them, and release a while after.
func (e *Endpoint) UseThreads(reserve func() (release func())) { e.engine.UseThreads(reserve) }

// RankFailed fails the calls and Comms that depend on a dead rank. A broken link
// does the same if this is not called within half a second.
func (e *Endpoint) RankFailed(rank int, cause error) { e.engine.RankFailed(rank, cause) }

// Abort fails every call, now and later.
func (e *Endpoint) Abort(cause error) { e.engine.Abort(cause) }

// Close is collective over the live ranks, unless the Endpoint was aborted. It
// delivers what was sent, ends calls in progress and closes the transports. It
// reports requests that were never waited for, messages of this rank that were
// never received, and any mismatch that no call has returned.
func (e *Endpoint) Close(ctx context.Context) error {
	return e.engine.Close(ctx, func(ctx context.Context) error {
		if e.control == nil {
			return nil
		}
		defer e.engine.ControlWait("Close").End()
		if _, err := e.control.Gather(ctx, "close", nil, []byte{1}); err != nil {
			return fmt.Errorf("wait for the other ranks: %w", err)
		}
		return nil
	})
}

// Calls lists the calls that are blocked now.
func (e *Endpoint) Calls() []Call { return e.engine.Blocked() }

// LongestWait is the largest Waited of Calls, and cheap enough for every heartbeat.
func (e *Endpoint) LongestWait() time.Duration { return e.engine.LongestWait() }

// Position counts the collectives that this rank has started on the Comm of a Call.
func (e *Endpoint) Position(comm uint64) uint64 { return e.engine.Position(comm) }

// Stats returns the rank's totals.
func (e *Endpoint) Stats() Stats { return e.engine.Stats() }

// Spans returns the spans that have ended since the last call, of which at most 2^20
// are kept, and those that are open.
func (e *Endpoint) Spans() Spans { return e.engine.Spans() }
