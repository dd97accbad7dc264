package devicewire

import (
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

	busy   atomic.Bool
	closed atomic.Bool
	cause  atomic.Pointer[FailedError]

	timersMu sync.Mutex
	timers   []*time.Timer // idle

	sends, recvs []Message // the transfer under way
	sorted       []access
	greetings    []greeting
	requests     []collective.Request
	digest       [3]uint64
	reducer      reducer
	registered   []device.Buffer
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
	if g.closed.Load() {
		return ErrClosed
	}
	if cause := g.cause.Load(); cause != nil {
		return cause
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
	if g.cause.CompareAndSwap(nil, &FailedError{g.choice.Wire, err}) {
		g.site.Link.Revoke(err)
	}
	return g.cause.Load()
}

// enter claims the group for one operation; leave gives it back.
func (g *Group) enter() error {
	if err := g.Err(); err != nil {
		return err
	}
	if !g.busy.CompareAndSwap(false, true) {
		return g.fail(fmt.Errorf("%w: two operations ran on one group at once", collective.ErrArgument))
	}
	return nil
}

func (g *Group) leave() { g.busy.Store(false) }

// arm starts a timer that fails the group, unless disarm comes in time.
func (g *Group) arm() *time.Timer {
	g.timersMu.Lock()
	defer g.timersMu.Unlock()
	if n := len(g.timers) - 1; n >= 0 {
		t := g.timers[n]
		g.timers = g.timers[:n]
		t.Reset(g.site.Timeout)
		return t
	}
	return time.AfterFunc(g.site.Timeout, func() { g.Abort(fmt.Errorf("%w after %v", ErrTimeout, g.site.Timeout)) })
}

func (g *Group) disarm(t *time.Timer) {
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
	if err := g.Err(); err != nil {
		return err
	}
	defer g.disarm(g.arm())
	if err := work.Sync(ctx); err != nil {
		return g.fail(err)
	}
	return g.Err()
}

// Close releases the group. It is collective among the ranks that are alive,
// also after a failure. Streams must have finished the group's work. If ctx
// ends first, memory that peers may still map stays until the device is closed.
func (g *Group) Close(ctx context.Context) error {
	if !g.busy.CompareAndSwap(false, true) {
		return g.fail(fmt.Errorf("%w: Close was called during an operation", collective.ErrArgument))
	}
	defer g.leave()
	if g.closed.Swap(true) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, g.site.Timeout, ErrTimeout)
	defer cancel()
	err := errors.Join(g.wire.Close(ctx), g.reducer.release(g.site.Device))
	g.site.Link.Free()
	if g.ownsComm {
		g.comm.Free()
	}
	if err != nil {
		return fmt.Errorf("devicewire: closing the %s wire: %w", g.choice.Wire, err)
	}
	return nil
}
