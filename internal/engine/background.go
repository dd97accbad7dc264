package engine

import (
	"runtime"
	"time"
)

// background is the goroutine that keeps the clocks, and attends to the links
// when a whole nap has passed without a call. Its naps are short while
// non-blocking calls are being made, and grow otherwise.
type background struct {
	bell      chan struct{}
	stopped   chan struct{}
	stopping  bool
	attending bool // the links ring its bell
	hurried   bool
	nap       time.Duration
	calls     int64 // as of its last look
}

const (
	shortNap = 2 * time.Millisecond
	watchNap = 128 * time.Millisecond // while there may be something to watch
	idleNap  = 4 * time.Second
)

func (b *background) start(e *Engine) {
	b.bell, b.stopped, b.nap = make(chan struct{}, 1), make(chan struct{}), watchNap/8
	go b.run(e, b.nap)
}

func (b *background) run(e *Engine, nap time.Duration) {
	defer close(b.stopped)
	timer := time.NewTimer(nap)
	defer timer.Stop()
	for {
		select {
		case <-b.bell:
		case <-timer.C:
		}
		e.lock()
		if b.stopping {
			e.mu.Unlock()
			return
		}
		timer.Reset(b.look(e))
		e.mu.Unlock()
	}
}

// look does what is due, and returns how long to nap.
func (b *background) look(e *Engine) time.Duration {
	watching := e.chores()
	absent := len(e.waiters) == 0 && (e.stats.Calls == b.calls || e.closing)
	b.calls = e.stats.Calls
	limit := watchNap
	if absent {
		b.attend(e)
		if !watching && b.attending {
			limit = idleNap
		}
	} else if len(e.waiters) == 0 {
		e.catchUp(64)
	} else if e.asleep && (e.dirty || len(e.backlog) > 0) {
		ring(e.driver.bell)
	}
	for _, w := range e.waiters {
		if w.until != nil { // no op wakes it, and another may be the one that polls
			ring(w.bell)
		}
	}
	if b.nap = min(2*b.nap, limit); b.hurried {
		b.nap, b.hurried = shortNap, false
	}
	return b.nap
}

// attend makes progress until there is none to make or a call begins.
func (b *background) attend(e *Engine) {
	if !b.attending {
		b.attending, b.hurried = true, true
	}
	for turn := 1; b.attending && !b.stopping; turn++ {
		if !e.progress() && !e.arm(b.bell) {
			return
		}
		if b.hurried = true; turn%64 == 0 || e.contenders.Load() > 0 {
			e.mu.Unlock()
			runtime.Gosched()
			e.lock()
		}
	}
}

// standDown leaves the links to a call.
func (b *background) standDown(e *Engine) {
	b.attending = false
	e.disarm()
	if b.nap > watchNap {
		ring(b.bell)
	}
}

// hurry makes sure that work left open is taken up soon.
func (b *background) hurry() {
	if b.hurried = true; b.nap > shortNap || b.attending {
		b.nap = shortNap
		ring(b.bell)
	}
}

// stop ends the goroutine. It gives up the lock meanwhile.
func (b *background) stop(e *Engine) {
	b.stopping = true
	ring(b.bell)
	e.mu.Unlock()
	<-b.stopped
	e.lock()
}
