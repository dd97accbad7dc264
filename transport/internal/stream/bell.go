package stream

import (
	"sync"
	"sync/atomic"
)

// Bell is the request that [transport.Transport.Arm] makes. Any goroutine may
// ring it.
type Bell struct {
	armed atomic.Bool
	mu    sync.Mutex
	to    chan<- struct{}
}

// Arm directs the next ring to a channel.
func (b *Bell) Arm(to chan<- struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.to = to
	b.armed.Store(true)
}

// Disarm withdraws the request.
func (b *Bell) Disarm() { b.armed.Store(false) }

// Armed reports whether a ring is wanted.
func (b *Bell) Armed() bool { return b.armed.Load() }

// Ring answers the request, if there is one. It never blocks.
func (b *Bell) Ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.armed.Swap(false) {
		select {
		case b.to <- struct{}{}:
		default:
		}
	}
}
