package nccl

import (
	"cmp"
	"context"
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
	// spinFor covers a launch. Only connecting takes longer, and it can sleep.
	spinFor = 5 * time.Millisecond
)

// issuing keeps calls on different communicators apart, as NCCL requires. It
// is never held while waiting for a peer.
var issuing sync.Mutex

// A communicator is an ncclComm_t, and the goroutine that aborts it.
type communicator struct {
	driver   Driver
	link     *collective.Comm
	acks     *collective.Comm // see awaitPeers
	timeout  time.Duration
	device   device.Device
	blocking bool
	issuer   caller
	thread   *thread // nil where any thread will do

	pins   runtime.Pinner
	native *native

	inside  sync.RWMutex // read-held during a call that uses the handle
	failure atomic.Pointer[error]

	// polling keeps polls apart from each other and from non-blocking calls, because
	// the poll that finds a launch finished also joins its thread and frees it.
	polling sync.Mutex
	poller  caller

	graphsMu sync.Mutex
	graphs   map[*graph]bool

	closing chan struct{}
	watched chan struct{} // closed when the watcher has ended
}

// native is the memory that NCCL may use after a call has returned.
type native struct {
	handle uintptr
	config config
	state  result
}

// newCommunicator takes over acks.
func newCommunicator(ctx context.Context, d Driver, site devicewire.Site, acks *collective.Comm, l *library, id uniqueID) (*communicator, error) {
	c := &communicator{
		driver: d, link: site.Link, acks: acks, timeout: site.Timeout, graphs: map[*graph]bool{},
		device: site.Device, blocking: os.Getenv("NCCL_COMM_BLOCKING") == "1",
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
		c.fail(err)
		c.abort(err) // there are no kernels yet, so peers cannot be misled
		return nil, err
	}
	go c.watch()
	return c, nil
}

// failed returns the error of a communicator whose handle has been given up.
func (c *communicator) failed() error {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// hold keeps the handle valid until inside.RUnlock, unless it returns an error.
// It does not wait for an abort, which can itself be waiting for the caller.
func (c *communicator) hold() error {
	locked := c.inside.TryRLock()
	if !locked {
		return c.failed() // the write lock is taken only after failure is set
	}
	err := c.failed()
	if err != nil {
		c.inside.RUnlock()
	}
	return err
}

// issue makes calls that use the handle, unless it has been given up.
func (c *communicator) issue(calls func() error) error {
	if !c.blocking {
		issuing.Lock()
		defer issuing.Unlock()
		c.polling.Lock()
		defer c.polling.Unlock()
	}
	if err := c.hold(); err != nil {
		return err
	}
	defer c.inside.RUnlock()
	return c.thread.do(calls)
}

// state reports whether the last call is still in progress, or how it failed.
// It never waits for a call, so the watcher outlives one that is stuck.
func (c *communicator) state() (pending bool, err error) {
	if err := c.hold(); err != nil {
		return false, err
	}
	defer c.inside.RUnlock()
	locked := c.polling.TryLock()
	if !locked {
		return true, nil
	}
	defer c.polling.Unlock()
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
