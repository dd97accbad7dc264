package nccl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire"
)

const (
	watchEvery = 20 * time.Millisecond
	// leaveWithin is how long an abort waits for other threads to leave NCCL.
	// They stay only if NCCL_COMM_BLOCKING is set, and then need the abort to get out.
	leaveWithin = time.Second
	// jobEndLag is the time that other ranks get to learn that the job has ended,
	// once this rank can no longer hear from them.
	jobEndLag = time.Second
)

// watch aborts the communicator when the group fails or NCCL reports an error.
func (c *communicator) watch() {
	defer close(c.watched)
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for {
		closing := false
		select {
		case <-c.closing:
			closing = true
		case <-c.link.Done():
		case <-tick.C:
		}
		if err := cmp.Or(c.link.Err(), c.Err()); err != nil {
			c.fail(err)
			c.awaitPeers()
			c.abort(err)
			return
		}
		if closing {
			return
		}
	}
}

// fail makes Err and every later call return cause, and tells the other ranks.
func (c *communicator) fail(cause error) {
	c.failure.Store(&cause)
	c.link.Revoke(cause)
}

// awaitPeers returns when no other rank can take a finished stream for a success.
//
// An aborted kernel copies nothing, but still tells its peers that each step is
// done, so their kernels end normally on stale data. Each rank therefore sends
// the others an acknowledgement once its own Err reports the failure, and aborts
// only when it has all of theirs. A rank that has died, or has closed the wire and
// freed acks, ends its receive with an error, which is as good. Calls that
// succeed pay nothing for this.
func (c *communicator) awaitPeers() {
	ctx, cancel := context.WithTimeout(context.Background(), max(c.timeout, defaultAbortTimeout))
	defer cancel()
	var requests []collective.Request
	for peer := range c.acks.Size() {
		if peer != c.acks.Rank() {
			requests = append(requests, collective.Irecv[byte](c.acks, nil, peer, 0), collective.Isend[byte](c.acks, nil, peer, 0))
		}
	}
	if err := collective.WaitAll(ctx, requests); err != nil && c.acks.Err() != nil {
		time.Sleep(jobEndLag)
	}
}

// abort gives up the handle, which ends its kernels. It runs once, after fail. It
// can wait for other communicators' kernels, but those that are stuck have
// watchers of their own, which take no lock that this one holds.
func (c *communicator) abort(cause error) {
	limit := cmp.Or(c.driver.AbortTimeout, defaultAbortTimeout)
	watchdog := time.AfterFunc(limit, func() {
		c.driver.stuck(fmt.Errorf("ncclCommAbort has not returned after %v (it also waits for graphs that captured the group's work to be closed); it was called because: %w", limit, cause))
	})
	defer watchdog.Stop()
	for start := time.Now(); !c.blocking || time.Since(start) < leaveWithin; time.Sleep(time.Millisecond) {
		locked := c.inside.TryLock()
		if locked {
			defer c.inside.Unlock()
			break
		}
	}
	// NCCL ends the kernels first, and then waits until no graph refers to the
	// communicator. Closing a graph may in turn wait for its kernels.
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		c.closeGraphs()
	}()
	if c.native.handle != 0 {
		aborter := caller{library: c.poller.library}
		called := false
		abort := func() error {
			called = true
			return aborter.invoke(commAbort, c.native.handle)
		}
		// Nothing can be done about its error, and cause is what matters. A faulted
		// device refuses Do, but NCCL's threads must still be stopped.
		_ = c.device.Do(abort)
		if !called {
			_ = abort()
		}
	}
	<-closed
	c.release()
}

// release lets go of what NCCL could use while it had the handle.
func (c *communicator) release() {
	c.acks.Free()
	c.thread.stop()
	c.pins.Unpin()
}

// close ends the communicator, by an abort if it has failed.
func (c *communicator) close(ctx context.Context) error {
	close(c.closing)
	select {
	case <-c.watched:
	case <-ctx.Done():
		// A peer that never opened the wire answers within this time. One that is frozen does not.
		select {
		case <-c.watched:
		case <-time.After(leaveWithin):
			return errors.Join(context.Cause(ctx), errors.New("the communicator is still being aborted"))
		}
	}
	if c.failed() != nil {
		return nil
	}
	// This rank's kernels have finished, so from here on an abort misleads nobody.
	c.closeGraphs()
	err := c.device.Do(func() error {
		return c.issue(func() error { return c.issuer.invoke(commFinalize, c.native.handle) })
	})
	if err == nil {
		err = c.complete(ctx)
	}
	if err != nil {
		c.fail(err)
		c.acks.Free()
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
