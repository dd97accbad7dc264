package nccl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

const (
	watchEvery = 20 * time.Millisecond
	// spinFor covers a launch. Only connecting takes longer, and it can sleep.
	spinFor = 5 * time.Millisecond
	// leaveWithin is how long an abort waits for other threads to leave NCCL.
	// They stay only if NCCL_COMM_BLOCKING is set, and then need the abort to get out.
	leaveWithin = time.Second
)

// issuing keeps calls on different communicators apart, as NCCL requires. It
// is never held while waiting for a peer.
var issuing sync.Mutex

// A communicator is an ncclComm_t, and the goroutine that aborts it.
type communicator struct {
	driver   Driver
	link     *collective.Comm
	device   device.Device
	blocking bool
	issuer   caller
	thread   *thread // nil where any thread will do

	pins   runtime.Pinner
	native *native

	inside  sync.RWMutex // read-held during a call that uses the handle
	failure atomic.Pointer[error]

	// turn keeps polls apart from each other and from non-blocking calls, because
	// the poll that finds a launch finished also joins its thread and frees it.
	turn   sync.Mutex
	poller caller

	closing chan struct{}
	watched chan struct{} // closed when the watcher has ended
}

// native is the memory that NCCL may use after a call has returned.
type native struct {
	handle uintptr
	config config
	state  result
}

func newCommunicator(ctx context.Context, d Driver, site devicewire.Site, l *library, id uniqueID) (*communicator, error) {
	c := &communicator{
		driver: d, link: site.Link, device: site.Device, blocking: os.Getenv("NCCL_COMM_BLOCKING") == "1",
		issuer: caller{library: l}, poller: caller{library: l},
		closing: make(chan struct{}), watched: make(chan struct{}),
	}
	if l.version < threadlessVersion && !c.blocking {
		c.thread = startThread(c.device)
	}
	c.native = &native{config: nonBlocking()}
	c.pins.Pin(c.native)
	err := c.device.Do(func() error {
		return c.issue(func() error {
			r := l.initRank(&c.native.handle, int32(c.link.Size()), id, int32(c.link.Rank()), &c.native.config)
			return l.check(functions[commInitRankConfig].name, r)
		})
	})
	if err == nil {
		err = c.complete(ctx)
	}
	if err != nil {
		c.abort(err)
		return nil, err
	}
	go c.watch()
	return c, nil
}

// issue makes calls that use the handle, unless it has been given up.
func (c *communicator) issue(calls func() error) error {
	if !c.blocking {
		issuing.Lock()
		defer issuing.Unlock()
		c.turn.Lock()
		defer c.turn.Unlock()
	}
	c.inside.RLock()
	defer c.inside.RUnlock()
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return c.thread.do(calls)
}

// state reports whether the last call is still in progress, or how it failed.
// It never waits for a call, so the watcher outlives one that is stuck.
func (c *communicator) state() (pending bool, err error) {
	c.inside.RLock()
	defer c.inside.RUnlock()
	if failure := c.failure.Load(); failure != nil {
		return false, *failure
	}
	if !c.turn.TryLock() {
		return true, nil
	}
	defer c.turn.Unlock()
	if err := c.poller.invoke(commGetAsyncError, c.native.handle, uintptr(unsafe.Pointer(&c.native.state))); err != nil {
		return false, err
	}
	return c.native.state == inProgress, c.poller.check("an operation under way", c.native.state)
}

// complete waits until the last call has taken effect. Before that its kernels
// may not be on their stream, and another call would be an error.
func (c *communicator) complete(ctx context.Context) error {
	for start := time.Now(); ; {
		pending, err := c.state()
		if !pending {
			return err
		}
		if err := cmp.Or(context.Cause(ctx), c.link.Err()); err != nil {
			return err
		}
		if time.Since(start) < spinFor {
			purego.SyscallN(c.issuer.yield) // NCCL launches on a new thread, which may need this core
		} else {
			time.Sleep(time.Millisecond)
		}
	}
}

// Err implements [devicewire.Wire].
func (c *communicator) Err() error {
	_, err := c.state()
	return err
}

func (c *communicator) watch() {
	defer close(c.watched)
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for {
		select {
		case <-c.closing:
			return
		case <-c.link.Done():
		case <-tick.C:
		}
		if err := cmp.Or(c.link.Err(), c.Err()); err != nil {
			c.abort(err)
			return
		}
	}
}

// abort gives up the handle, which ends its kernels. It runs once. It can wait
// for other communicators' kernels, but those that are stuck have watchers of
// their own, which take no lock that this one holds.
func (c *communicator) abort(cause error) {
	c.failure.Store(&cause)
	c.link.Revoke(cause)
	limit := cmp.Or(c.driver.AbortTimeout, defaultAbortTimeout)
	watchdog := time.AfterFunc(limit, func() {
		c.driver.stuck(fmt.Errorf("ncclCommAbort has not returned after %v; it was called because: %w", limit, cause))
	})
	defer watchdog.Stop()
	for start := time.Now(); !c.blocking || time.Since(start) < leaveWithin; time.Sleep(time.Millisecond) {
		if c.inside.TryLock() {
			defer c.inside.Unlock()
			break
		}
	}
	if c.native.handle != 0 {
		aborter := caller{library: c.poller.library}
		called := false
		abort := func() error { called = true; return aborter.invoke(commAbort, c.native.handle) }
		// Nothing can be done about its error, and cause is what matters. A faulted
		// device refuses Do, but NCCL's threads must still be stopped.
		if _ = c.device.Do(abort); !called {
			_ = abort()
		}
	}
	c.release()
}

// release lets go of what NCCL could use while it had the handle.
func (c *communicator) release() {
	c.thread.stop()
	c.pins.Unpin()
}

// Close implements [devicewire.Wire].
func (c *communicator) Close(ctx context.Context) error {
	close(c.closing)
	select {
	case <-c.watched:
	case <-ctx.Done():
		if c.failure.Load() != nil {
			return errors.Join(context.Cause(ctx), errors.New("the communicator is still being aborted"))
		}
		<-c.watched
	}
	if c.failure.Load() != nil {
		return nil
	}
	if err := cmp.Or(c.link.Err(), c.Err()); err != nil {
		c.abort(err)
		return nil
	}
	err := c.device.Do(func() error {
		return c.issue(func() error { return c.issuer.invoke(commFinalize, c.native.handle) })
	})
	if err == nil {
		err = c.complete(ctx)
	}
	if err != nil {
		c.abort(err)
		return err
	}
	closed := devicewire.ErrClosed
	c.failure.Store(&closed)
	c.inside.Lock()
	defer c.inside.Unlock()
	defer c.release()
	return c.device.Do(func() error { return c.issuer.invoke(commDestroy, c.native.handle) })
}
