package devicewire

import (
	"context"
	"errors"
	"time"
)

var errStuck = errors.New("it had not finished opening the wire")

// An attempt is a call of Driver.Open, which may never return.
type attempt struct {
	site Site
	ctx  context.Context
	done chan struct{}
	wire Wire
	err  error
}

// startAttempt returns when the call does, or at the deadline.
func startAttempt(ctx context.Context, d Driver, site Site, deadline time.Duration, late error) *attempt {
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, late)
	defer cancel()
	a := &attempt{site: site, ctx: ctx, done: make(chan struct{})}
	go func() {
		defer close(a.done)
		a.wire, a.err = d.Open(ctx, site)
		if a.err != nil {
			site.Link.Revoke(a.err) // ends the other ranks' attempts
		}
	}()
	select {
	case <-a.done:
	case <-ctx.Done():
	}
	return a
}

func (a *attempt) finished() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// outcome returns the call's error, or errStuck if the deadline ended it.
func (a *attempt) outcome() error {
	if !a.finished() || a.err != nil && errors.Is(context.Cause(a.ctx), ErrTimeout) {
		return errStuck
	}
	return a.err
}

// abandon releases whatever the call has opened, or goes on to open.
func (a *attempt) abandon(cause error) {
	a.site.Link.Revoke(cause)
	release := func() {
		<-a.done
		if a.err == nil {
			// Peers whose own call failed take no part, so this may not wait for them.
			ctx, cancel := context.WithCancelCause(context.Background())
			cancel(cause)
			_ = a.wire.Close(ctx) // it can only repeat cause
		}
		a.site.Link.Free()
	}
	if a.finished() {
		release()
	} else {
		go release()
	}
}
