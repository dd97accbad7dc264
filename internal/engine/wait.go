package engine

import (
	"context"
	"runtime"
	"slices"
	"time"
)

// waiter is a goroutine in a blocking call. The newest one is the driver: it
// polls for all, then gives its core away, then sleeps until a link rings it.
// The others sleep until their op ends or the driver leaves.
type waiter struct {
	op    *op         // what it waits for, or one of those
	some  bool        // any of several ops will do
	until func() bool // or a condition
	done  bool
	bell  chan struct{}
	timer *time.Timer
	index int
	since time.Duration
	site  site
}

// await polls until an op ends, and reports false if ctx ends first.
func (e *Engine) await(ctx context.Context, o *op) bool {
	e.offerHelp()
	for idle, turns := 0, 0; idle <= e.pace.polls && turns < 1024 && e.contenders.Load() == 0; turns++ {
		if !e.progress() {
			idle++
		} else if o.state == finished {
			return true
		}
	}
	if o.state != finished {
		w := e.newWaiter(o)
		o.waiter = w
		e.wait(ctx, w)
		o.waiter = nil
	}
	return o.state == finished
}

func (e *Engine) awaitAny(ctx context.Context, requests []Request) bool {
	e.offerHelp()
	w := e.newWaiter(nil)
	w.some = true
	mark := func(w *waiter) (last *op) {
		for i := range requests {
			if r := &requests[i]; r.op != nil && r.op.id == r.id {
				r.op.waiter, last = w, r.op
			}
		}
		return last
	}
	w.op = mark(w)
	defer mark(nil)
	return e.wait(ctx, w)
}

func (e *Engine) awaitCondition(ctx context.Context, until func() bool) bool {
	w := e.newWaiter(nil)
	w.until = until
	return e.wait(ctx, w)
}

// offerHelp lets the receivers of lent buffers know that this rank has time.
func (e *Engine) offerHelp() {
	if e.lending > 0 && !e.idle {
		e.idle = true
		e.direct.SetIdle(true)
	}
}

func (e *Engine) newWaiter(o *op) (w *waiter) {
	if n := len(e.spareWaiters); n > 0 {
		w, e.spareWaiters = e.spareWaiters[n-1], e.spareWaiters[:n-1]
	} else {
		w = &waiter{bell: make(chan struct{}, 1), timer: time.NewTimer(longNap)}
		w.timer.Stop()
	}
	w.op, w.some, w.until, w.done, w.index, w.since = o, false, nil, false, len(e.waiters), now()
	w.site.capture()
	e.waiters = append(e.waiters, w)
	return w
}

func (e *Engine) satisfy(w *waiter) {
	if w.done = true; w != e.driver || e.asleep {
		ring(w.bell)
	}
}

func (w *waiter) satisfied() bool { return w.done || w.until != nil && w.until() }

const (
	// Naps grow from firstNap, so that a wake-up that is lost costs little.
	firstNap = time.Millisecond
	longNap  = time.Second
)

// wait blocks a new waiter, frees it, and reports whether it was satisfied.
func (e *Engine) wait(ctx context.Context, w *waiter) bool {
	e.wakeUp()
	e.driver = w
	active, t, nap, busy := w.since, w.since, firstNap, false
	for turn := 1; !w.satisfied() && ctx.Err() == nil; turn++ {
		if e.driver != nil && e.driver != w {
			e.block(ctx, w, nil)
			t = now()
			active = t
			continue
		}
		e.driver = w
		if idle := t - active; !busy && idle >= e.pace.greedy && idle < e.pace.spin {
			if e.yield(true, turn); e.pace.greedy > 0 && !e.pace.goroutines {
				e.avoidCompany(t)
			}
		} else if turn%32 == 0 || e.contenders.Load() > 0 {
			e.yield(false, 0)
		}
		busy = e.poll(w)
		if t = now(); busy {
			active, nap = t, firstNap
		} else if t-active >= e.pace.spin && e.driver == w && !w.satisfied() {
			e.sleep(ctx, w, nap)
			nap, t = min(8*nap, longNap), now()
		}
	}
	e.stats.Waiting += t - w.since
	if t-w.since > 10*time.Microsecond {
		e.note("wait", w.since, t, -1, 0)
	}
	satisfied := w.satisfied()
	e.retire(w)
	return satisfied
}

// poll makes progress until a waiter is done or the links stay quiet.
func (e *Engine) poll(w *waiter) (busy bool) {
	for idle, turns := 0, 0; idle <= e.pace.polls/4 && turns < 64 && !w.done; turns++ {
		if e.progress() {
			busy = true
		} else {
			idle++
		}
	}
	return busy
}

// yield lets other goroutines run, or other processes.
func (e *Engine) yield(core bool, turn int) {
	goroutines := !core || turn%16 == 0 || e.pace.goroutines || e.contenders.Load() > 0 || len(e.waiters) > 1
	e.mu.Unlock()
	if goroutines {
		runtime.Gosched()
	}
	if core && (!e.pace.goroutines || turn%16 == 0) {
		yieldCore()
	}
	e.lock()
	if core {
		e.spreadOut()
	}
}

// glance is the progress of a call that must not block, and that may be made in a
// loop.
func (e *Engine) glance() {
	if e.glances++; !e.catchUp(64) && (e.pace.polls == 0 || e.glances%256 == 0) {
		e.yield(e.pace.polls == 0, 0)
	}
}

func (e *Engine) sleep(ctx context.Context, w *waiter, nap time.Duration) {
	e.asleep = true
	if e.arm(w.bell) {
		ring(w.bell)
	}
	w.timer.Reset(nap)
	e.block(ctx, w, w.timer.C)
	w.timer.Stop()
	if e.driver == w {
		e.wakeUp()
	}
}

// arm asks the links to ring a bell, and reports whether there is work already.
func (e *Engine) arm(bell chan struct{}) bool {
	for _, link := range e.links {
		link.Arm(bell)
	}
	return e.progress()
}

func (e *Engine) disarm() {
	for _, link := range e.links {
		link.Disarm()
	}
}

func (e *Engine) wakeUp() {
	if e.asleep {
		e.asleep = false
		e.disarm()
	}
}

func (e *Engine) block(ctx context.Context, w *waiter, timeout <-chan time.Time) {
	e.mu.Unlock()
	select {
	case <-w.bell:
	case <-timeout:
	case <-ctx.Done():
	}
	e.lock()
}

// retire frees a waiter, and has another take over the polling.
func (e *Engine) retire(w *waiter) {
	last := e.waiters[len(e.waiters)-1]
	e.waiters[w.index], last.index = last, w.index
	e.waiters = e.waiters[:len(e.waiters)-1]
	w.op, w.until = nil, nil
	e.spareWaiters = append(e.spareWaiters, w)
	if e.driver == w {
		e.driver = nil
	}
	if e.driver == nil && len(e.waiters) > 0 {
		if i := slices.IndexFunc(e.waiters, func(w *waiter) bool { return !w.done }); i >= 0 {
			ring(e.waiters[i].bell)
		}
	}
}
