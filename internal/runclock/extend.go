package runclock

import (
	"context"
	"time"
)

// WithExtensibleTimeout is [WithTimeout], except that at the limit it asks extend,
// and starts again if that returns true. A nil extend never does.
func WithExtensibleTimeout(parent context.Context, d time.Duration, extend func() bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for Sleep(ctx, d) {
			if extend == nil || !extend() {
				cancel(context.DeadlineExceeded)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
