package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/runclock"
)

const (
	// headStart is how long an address is tried before the next joins the race.
	headStart = 150 * time.Millisecond

	// connectTime limits the wait for a host. That can be much shorter than
	// Config.Timeout, because the kernel answers even for a paused rank.
	connectTime = 10 * time.Second

	// rounds is how often the race is run. A peer that is flooded with
	// connections drops those that have yet to prove themselves.
	rounds     = 3
	roundPause = 20 * time.Millisecond
)

// dial tries to reach a peer, and returns why it could not. That is of no
// interest if the peer has been settled meanwhile, which also ends ctx.
func (c *connector) dial(ctx context.Context, peer int) error {
	var causes []error
	for round := 0; round < rounds && (round == 0 || runclock.Sleep(ctx, roundPause)); round++ {
		causes = c.race(ctx, peer)
	}
	var list []string
	for i, cause := range causes {
		list = append(list, c.addresses[peer][i]+": "+c.explain(ctx, cause))
	}
	return fmt.Errorf("cannot connect to rank %d over tcp: %s", peer, strings.Join(list, "; "))
}

func (c *connector) explain(ctx context.Context, cause error) string {
	if ctx.Err() != nil && (errors.Is(cause, net.ErrClosed) || errors.Is(cause, ctx.Err())) {
		return fmt.Sprintf("no answer in %v", c.cfg.Timeout)
	}
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return "hung up during the handshake (another job or program?)"
	}
	if op, ok := errors.AsType[*net.OpError](cause); ok {
		return op.Err.Error() // without the addresses
	}
	return cause.Error()
}

// race tries each of a peer's addresses, and returns how each attempt ended.
func (c *connector) race(ctx context.Context, peer int) []error {
	causes := make([]error, len(c.addresses[peer]))
	ended := make(chan struct{}, len(causes))
	running := 0
	for i, address := range c.addresses[peer] {
		causes[i] = ctx.Err()
		if causes[i] != nil {
			continue
		}
		go func() {
			causes[i] = c.attempt(ctx, peer, address)
			ended <- struct{}{}
		}()
		select {
		case <-ended:
		case <-time.After(headStart):
			running++
		}
	}
	for range running {
		<-ended
	}
	return causes
}

// attempt connects to one address. It never returns nil: if the peer is
// reached, it waits for the end of ctx.
func (c *connector) attempt(ctx context.Context, peer int, address string) error {
	dialling, cancel := runclock.WithExtensibleTimeout(ctx, connectTime, c.cfg.Extend)
	defer cancel()
	conn, err := c.cfg.Dial(dialling, "tcp", address)
	if err != nil && dialling.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("no answer in %v", connectTime)
	} else if err != nil {
		return err
	}
	if err := c.shake(ctx, conn, func(s *session) error { return s.call(peer) }); err != nil {
		return err
	}
	<-ctx.Done() // this connection was chosen, or another is about to be
	return ctx.Err()
}
