package tcp

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/runclock"
)

const (
	// spareUnproven is how many unproven connections are kept, beyond one for
	// each rank. The oldest makes way for a new one.
	spareUnproven = 64

	// Accepting fails when descriptors run out. If that lasts, callers would
	// wait in vain, so it is reported.
	acceptPause    = 20 * time.Millisecond
	acceptFailures = 100
)

func (c *connector) accept() {
	for failures := 0; ; {
		conn, err := c.listener.Accept()
		if err == nil {
			failures = 0
			c.admit(conn)
			c.running.Go(func() { c.serve(conn) })
			continue
		}
		if errors.Is(err, net.ErrClosed) || !runclock.Sleep(c.ctx, acceptPause) {
			return
		}
		c.evictBeyond(len(c.addresses))
		failures++
		if failures == acceptFailures {
			for peer := range c.addresses {
				if peer != c.rank {
					c.giveUp(peer, fmt.Errorf("rank %d cannot accept connections (see ulimit -n): %w", c.rank, err))
				}
			}
		}
	}
}

// serve answers one connection. Failures are the caller's to report: an
// unproven one must not affect the job.
func (c *connector) serve(conn net.Conn) {
	ctx, cancel := c.withTimeout()
	defer cancel()
	_ = c.shake(ctx, conn, func(s *session) error {
		defer c.forget(conn)
		return s.answer()
	})
}

func (c *connector) admit(conn net.Conn) {
	c.evictBeyond(len(c.addresses) + spareUnproven - 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unproven = append(c.unproven, conn)
}

func (c *connector) evictBeyond(limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.unproven) > limit {
		c.unproven[0].Close()
		c.unproven = slices.Delete(c.unproven, 0, 1)
	}
}

func (c *connector) forget(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unproven = slices.DeleteFunc(c.unproven, func(other net.Conn) bool { return other == conn })
}
