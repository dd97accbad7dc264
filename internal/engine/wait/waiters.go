// Package wait decides which goroutine polls a rank's links, and how it waits.
//
// The caller does the work: handing a message to another goroutine would cost more than
// moving it. Of the goroutines in blocking calls, the newest is the poller. It spins,
// then yields its core between polls, and then sleeps until a link rings its bell. Beside
// a process that keeps the core, it sleeps where it would yield. The
// others sleep until their own call can end, or the poller leaves. The [Background]
// goroutine polls only while no call is being made.
//
// Every method needs the [Lock], and those that block release it meanwhile.
package wait

import (
	"context"
	"slices"
	"time"

	"github.com/rankwire/rankwire/transport"
)

// Work is what is done while waiting.
type Work interface {
	// Progress does a bounded amount, and reports whether there was any.
	Progress() bool
	// Unsent reports whether something waits to leave this rank.
	Unsent() bool
	// Open reports whether peers may need this rank for a call that it has begun.
	Open() bool
	// Due takes in what has arrived, but leaves long copies undone. It reports whether
	// Progress may have more to do.
	Due() bool
	// Arm asks for a ring once there may be progress to make, until Disarm.
	Arm(bell chan<- struct{})
	Disarm()
	// Sleeper returns what the poller's own thread can sleep in, or nil.
	Sleeper() transport.Sleeper
}

// Waiter is one goroutine's wait. It can be used again.
type Waiter struct {
	// Since is when the wait began by Clock.Now, and Began by Clock.Elapsed.
	Since, Began time.Duration
	// Aside says that the goroutine is not the one that does the rank's computing.
	Aside bool
	// Large says that it waits for a send or a receive whose buffer would take several pieces.
	Large bool

	in    *Waiters
	index int
	woken bool
	until func() bool
	bell  chan struct{}
	timer *time.Timer
}

// Waiters is the goroutines of one rank that are blocked.
type Waiters struct {
	Lock      *Lock
	Clock     *Clock
	Work      Work
	Pace      Pace
	Placement Placement
	Threads   Threads

	all        []*Waiter
	poller     *Waiter
	asleep     bool // the poller is, and the links are armed
	idles      uint
	contention contention
	holds      holds
}

// The poller's naps grow from firstNap, so that a lost ring costs little.
const (
	firstNap = time.Millisecond
	longNap  = time.Second
)

func ring(bell chan struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}

// Wake ends a wait.
func (w *Waiter) Wake() {
	w.woken = true
	if w != w.in.poller || w.in.asleep {
		ring(w.bell)
	}
}

// Done reports whether the wait is over, though its goroutine may not have run yet.
func (w *Waiter) Done() bool { return w.woken || w.until != nil && w.until() }

// Wait blocks until w is woken, until a condition holds if there is one, or until ctx
// ends. It returns when it began and ended, by Clock.Elapsed.
func (ws *Waiters) Wait(ctx context.Context, w *Waiter, until func() bool) (began, now time.Duration) {
	began = ws.Clock.Elapsed()
	ws.add(w, until, began)
	if w.Aside && !ws.Threads.contested && ws.Threads.Reserve != nil {
		ws.lookForContest()
	}
	now = began
	lastBusy, nap, busy := now, firstNap, false
	hold := ws.holdOf(w, now)
	for turn := 1; !w.Done() && ctx.Err() == nil; turn++ {
		if ws.poller != nil && ws.poller != w {
			ws.block(ctx, w, nil)
			now = ws.Clock.Elapsed()
			lastBusy = now
			continue
		}
		ws.poller = w
		spin, idle := ws.spinOf(w, now, hold.length), now-lastBusy
		if !busy && idle >= hold.length && idle < spin {
			ws.giveWay(w, turn, now)
		} else if turn%32 == 0 && !ws.Threads.reserved() || ws.Lock.Wanted() {
			ws.yieldThread()
		}
		busy = ws.poll(w)
		now = ws.Clock.Elapsed()
		if !busy { // or else the poll's time went into work
			idle = now - lastBusy
		}
		hold.polled(now, min(idle, spin), busy) // time beyond spin was spent asleep
		if busy {
			lastBusy, nap = now, firstNap
		} else if now-lastBusy >= spin && ws.poller == w && !w.Done() {
			ws.sleep(ctx, w, nap)
			nap, now = min(8*nap, longNap), ws.Clock.Elapsed()
			ws.contention.slept(now)
		}
	}
	hold.end(now)
	ws.remove(w)
	return began, now
}

func (ws *Waiters) holdOf(w *Waiter, now time.Duration) hold {
	return ws.holds.begin(now, &ws.Pace, w.Large && ws.contention.othersIdle)
}

// spinOf is how long a waiter may poll in vain before it sleeps. Beside a goroutine or a
// process that computes, a yield would not return for long.
func (ws *Waiters) spinOf(w *Waiter, now, hold time.Duration) time.Duration {
	switch {
	case w.Aside && (ws.Threads.contested || ws.Threads.reserved()) && ws.Threads.othersRun():
		ws.Threads.need(now)
		return 0
	case ws.contention.sleeps > 0 && ws.sleeper() == nil:
		return min(hold, ws.Pace.Spin)
	}
	return ws.Pace.Spin
}

// add makes a new waiter the poller.
func (ws *Waiters) add(w *Waiter, until func() bool, now time.Duration) {
	if w.bell == nil {
		w.bell, w.timer = make(chan struct{}, 1), time.NewTimer(longNap)
		w.timer.Stop()
	}
	w.Since, w.in, w.index, w.woken, w.until = ws.Clock.Running(now), ws, len(ws.all), false, until
	w.Began = now
	ws.all = append(ws.all, w)
	ws.stopSleeping()
	ws.poller = w
}

// remove has another waiter take over the polling.
func (ws *Waiters) remove(w *Waiter) {
	last := ws.all[len(ws.all)-1]
	ws.all[w.index], last.index = last, w.index
	ws.all = ws.all[:len(ws.all)-1]
	w.until = nil
	if ws.poller == w {
		ws.poller = nil
	}
	if ws.poller == nil && len(ws.all) > 0 {
		if i := slices.IndexFunc(ws.all, func(w *Waiter) bool { return !w.woken }); i >= 0 {
			ring(ws.all[i].bell)
		}
	}
}

// poll makes progress until a waiter is woken or the links stay quiet.
func (ws *Waiters) poll(w *Waiter) (busy bool) {
	for idle, turns := 0, 0; idle <= ws.Pace.Polls/4 && turns < 64 && !w.woken; turns++ {
		if ws.Work.Progress() {
			busy = true
		} else {
			idle++
		}
	}
	return busy
}

// CatchUp makes progress until there is none to make, at most limit times, and reports
// whether there was any.
func (ws *Waiters) CatchUp(limit int) bool {
	turns := 0
	for turns < limit && ws.Work.Progress() {
		turns++
	}
	return turns > 0
}

// PollOnce is the progress of a call that must not block. A program may make it in a
// loop, so it gives way to others as a wait does.
func (ws *Waiters) PollOnce() {
	if ws.CatchUp(64) {
		return
	}
	ws.idles++
	if ws.Pace.Polls == 0 {
		ws.yieldCore(0)
	} else if ws.idles%256 == 0 && !ws.Threads.reserved() {
		ws.yieldThread()
	}
}

func (ws *Waiters) sleep(ctx context.Context, w *Waiter, nap time.Duration) {
	ws.asleep = true
	ws.Work.Arm(w.bell)
	if ws.Work.Progress() { // it came before the links were armed
		ring(w.bell)
	}
	w.timer.Reset(nap)
	ws.block(ctx, w, w.timer.C)
	w.timer.Stop()
	if ws.poller == w {
		ws.stopSleeping()
	}
}

func (ws *Waiters) stopSleeping() {
	if ws.asleep {
		ws.asleep = false
		ws.Work.Disarm()
	}
}

func (ws *Waiters) block(ctx context.Context, w *Waiter, timeout <-chan time.Time) {
	ws.Lock.Unlock()
	select {
	case <-w.bell:
	case <-timeout:
	case <-ctx.Done():
	}
	ws.Lock.Lock()
}

// WakePoller ends the poller's nap, because there is work that no link will ring for.
func (ws *Waiters) WakePoller() {
	if ws.asleep {
		ring(ws.poller.bell)
	}
}

// Recheck makes those who wait for a condition look at it again.
func (ws *Waiters) Recheck() {
	for _, w := range ws.all {
		if w.until != nil {
			ring(w.bell)
		}
	}
}
