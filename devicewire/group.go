package devicewire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
)

// A Group is one rank's end of a wire that all ranks of a communicator chose.
type Group struct {
	comm     *collective.Comm
	ownsComm bool
	site     Site
	wire     Wire
	choice   Choice

	// The wire's optional interfaces, or nil.
	native    Native
	exclusive Exclusive

	busy   atomic.Bool
	closed atomic.Bool
	cause  atomic.Pointer[FailedError]

	timersMu sync.Mutex
	timers   []*time.Timer // idle

	current   call // the user's, for reports of a wait
	described bool // Link has current

	// These are reused, so that a call allocates nothing.
	sends, recvs []Message // the transfer under way
	sorted       []access
	matches      []match
	requests     []collective.Request
	digest       [3]uint64
	args         [9]device.Arg

	scratchLimit int
	scratch      device.Buffer // for reductions
	scratchUsed  device.Event  // the latest work on scratch
	registered   []device.Buffer

	recording      atomic.Pointer[recorder] // while the body of Prepare runs
	prepared       map[*Prepared]bool
	preparedCount  int
	preparedStream device.Stream
	started        <-chan struct{} // unless nil: closed when the latest Start has queued its work
}

func newGroup(c *collective.Comm, site Site, wire Wire, choice Choice, scratchLimit int) *Group {
	g := &Group{comm: c, site: site, wire: wire, choice: choice, scratchLimit: scratchLimit, prepared: map[*Prepared]bool{}}
	g.native, _ = wire.(Native)
	g.exclusive, _ = wire.(Exclusive)
	return g
}

// Comm returns the communicator that the group was opened on. The group does
// not use it, and its own failure does not spread to it.
func (g *Group) Comm() *collective.Comm { return g.comm }

// Rank returns this rank's number in the group.
func (g *Group) Rank() int { return g.comm.Rank() }

// Size returns the number of ranks in the group.
func (g *Group) Size() int { return g.comm.Size() }

// Device returns this rank's device.
func (g *Group) Device() device.Device { return g.site.Device }

// Choice returns the group's wire, and the reason for it.
func (g *Group) Choice() Choice { return g.choice }

// Err returns the [*FailedError] of a group that has failed, [ErrClosed], or
// nil. Any goroutine may call it.
func (g *Group) Err() error {
	if err := g.knownErr(); err != nil {
		return err
	}
	if err := g.wire.Err(); err != nil {
		return g.fail(err)
	}
	return g.fail(g.site.Link.Err())
}

// Abort fails the group on all its ranks, which ends their blocked calls. It is
// not collective, and any goroutine may call it.
func (g *Group) Abort(cause error) {
	if cause == nil {
		cause = errors.New("aborted")
	}
	if !g.closed.Load() {
		_ = g.fail(cause)
	}
}

// fail ends the group if err is not nil, and returns its first failure.
func (g *Group) fail(err error) error {
	if err == nil {
		return nil
	}
	first := g.cause.CompareAndSwap(nil, &FailedError{g.choice.Wire, err})
	if first {
		g.site.Link.Revoke(err)
	}
	return g.cause.Load()
}

// claim takes the group for one call; leave gives it back.
func (g *Group) claim(kind Kind) error {
	claimed := g.busy.CompareAndSwap(false, true)
	if !claimed {
		return g.fail(fmt.Errorf("%w: %v was called while another goroutine was using the group", collective.ErrArgument, kind))
	}
	if g.exclusive == nil {
		return nil
	}
	if err := g.exclusive.Acquire(); err != nil {
		g.busy.Store(false)
		return g.fail(argumentError(err))
	}
	return nil
}

func (g *Group) leave() {
	if g.started == nil { // otherwise the call goes on in a goroutine
		g.forget()
	}
	if g.exclusive != nil {
		g.exclusive.Release()
	}
	g.busy.Store(false)
}

// describe makes reports of a stall show the group's waits as the user's call.
func (g *Group) describe(c *call) {
	g.forget()
	g.current, g.described = *c, true
	g.site.Link.OnBehalfOf(&g.current)
}

func (g *Group) forget() {
	if g.described {
		g.described = false
		g.site.Link.OnBehalfOf(nil)
	}
}

// knownErr is Err without asking the wire or the link. That costs time on every
// call, and a call that uses a failed one finds out anyway.
func (g *Group) knownErr() error {
	if g.closed.Load() {
		return ErrClosed
	}
	if cause := g.cause.Load(); cause != nil {
		return cause
	}
	return nil
}

// enter is claim for a call that uses the wire, which must not overtake
// prepared work that was started before it.
func (g *Group) enter(ctx context.Context, c *call) error {
	if err := cmp.Or(g.knownErr(), g.refuseInBody(c.Kind)); err != nil {
		return err
	}
	if err := g.claim(c.Kind); err != nil {
		return err
	}
	g.describe(c)
	err := g.awaitStart(ctx, g.started)
	g.started = nil
	if err != nil {
		g.leave()
	}
	return err
}

// startTimeout starts a timer that fails the group, unless stopTimeout comes in time.
func (g *Group) startTimeout() *time.Timer {
	g.timersMu.Lock()
	defer g.timersMu.Unlock()
	if n := len(g.timers) - 1; n >= 0 {
		t := g.timers[n]
		g.timers = g.timers[:n]
		t.Reset(g.site.Timeout)
		return t
	}
	return time.AfterFunc(g.site.Timeout, func() { _ = g.fail(fmt.Errorf("%w after %v", ErrTimeout, g.site.Timeout)) })
}

func (g *Group) stopTimeout(t *time.Timer) {
	t.Stop()
	g.timersMu.Lock()
	defer g.timersMu.Unlock()
	g.timers = append(g.timers, t)
}

// Sync waits for the work queued on s. If it returns nil, the transfers among
// that work have succeeded. Any goroutine may call it. An error, the end of
// ctx included, fails the group.
func (g *Group) Sync(ctx context.Context, s device.Stream) error { return g.await(ctx, s) }

// Wait is like [Group.Sync], for the work that an event stands for.
func (g *Group) Wait(ctx context.Context, e device.Event) error { return g.await(ctx, e) }

// await relies on the wire to release the device's queues when Link fails.
func (g *Group) await(ctx context.Context, work interface{ Sync(context.Context) error }) error {
	if err := g.knownErr(); err != nil {
		return err
	}
	defer g.stopTimeout(g.startTimeout())
	if err := work.Sync(ctx); err != nil {
		return g.fail(err)
	}
	return g.Err()
}

// claimToClose is claim for calls that launch nothing, and so may run beside other groups'.
func (g *Group) claimToClose() error {
	claimed := g.busy.CompareAndSwap(false, true)
	if !claimed {
		return g.fail(fmt.Errorf("%w: Close was called during an operation", collective.ErrArgument))
	}
	return nil
}

// Close releases the group. It is collective among the ranks that are alive,
// also after a failure. Streams must have finished the group's work, and graphs
// that captured any of it must be closed. If ctx ends first,
// memory that peers may still map stays until the device is closed.
func (g *Group) Close(ctx context.Context) error {
	if err := g.claimToClose(); err != nil {
		return err
	}
	defer g.busy.Store(false)
	if g.closed.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, g.site.Timeout, ErrTimeout)
	defer cancel()
	g.describe(&call{Operation: Operation{Kind: kindClose}})
	// NCCL cannot end a communicator while graphs of it exist, so they go first.
	err := g.closePrepared(ctx)
	g.closed.Store(true)
	err = errors.Join(err, g.wire.Close(ctx), g.releaseScratch())
	g.site.Link.Free()
	if g.ownsComm {
		g.comm.Free()
	}
	if err != nil {
		return fmt.Errorf("devicewire: closing the %s wire: %w", g.choice.Wire, err)
	}
	return nil
}
