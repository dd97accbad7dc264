package wait

import (
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/memory"
)

// Background is the goroutine that runs a rank's timers, and polls between calls: from a
// handover on, or when a whole nap has passed without a call. Its naps are short while work
// is left open, and grow otherwise.
type Background struct {
	waiters *Waiters
	timers  func() (watching bool)
	bell    chan struct{}
	stopped chan struct{}

	nap          time.Duration
	hurriedNap   time.Duration // the nap while work is open
	calls, seen  uint64        // calls made, now and at its last turn
	handovers    handovers
	expecting    bool
	polling      bool // the links ring its bell
	hurried      bool
	lastCallMade bool
	stopping     bool
}

const (
	shortNap = 2 * time.Millisecond
	// Each turn takes a core from some rank for a while, so turns that only find the
	// program making call after call are spaced out up to busyNap.
	busyNap  = 8 * time.Millisecond
	busyCall = 250 * time.Microsecond // the most from one such call to the next, on average
	watchNap = 128 * time.Millisecond // the longest while something is being timed
	idleNap  = 4 * time.Second
)

// Start starts the goroutine. After each nap it calls timers, which reports whether
// anything is being timed.
func (b *Background) Start(waiters *Waiters, timers func() (watching bool)) {
	*b = Background{waiters: waiters, timers: timers, bell: make(chan struct{}, 1), stopped: make(chan struct{}), nap: watchNap / 8, hurriedNap: shortNap}
	first := b.nap
	go memory.Guarded(func() { b.run(first) })
}

func (b *Background) run(nap time.Duration) {
	defer close(b.stopped)
	timer := time.NewTimer(nap)
	defer timer.Stop()
	for {
		select {
		case <-b.bell:
		case <-timer.C:
		}
		betweenCalls := b.waiters.Lock.TryLock()
		if !betweenCalls {
			b.waiters.Lock.Contend()
		}
		if b.stopping {
			b.waiters.Lock.Unlock()
			return
		}
		b.turn(betweenCalls)
		timer.Reset(b.nap)
		b.waiters.Lock.Unlock()
	}
}

// turn does what is due, and chooses the next nap.
func (b *Background) turn(betweenCalls bool) {
	ws := b.waiters
	watching := b.timers()
	quiet := b.polling || b.calls == b.seen || b.lastCallMade
	b.hurriedNap = min(2*b.hurriedNap, busyNap)
	if b.polling || b.calls-b.seen < uint64(b.nap/busyCall) {
		b.hurriedNap = shortNap
	}
	b.review(betweenCalls)
	longest := watchNap
	switch {
	case len(ws.all) > 0:
		if ws.Work.Unsent() {
			ws.WakePoller()
		}
		ws.Recheck() // nothing wakes them, and another may be the poller
	case quiet:
		b.poll()
		if !watching && b.polling {
			longest = idleNap
		}
	default:
		ws.CatchUp(64)
	}
	b.nap = min(2*b.nap, longest)
	if b.hurried {
		b.nap, b.hurried = b.hurriedNap, false
	}
}

// review sees whether the program computes while work is open, and so needs spare threads.
func (b *Background) review(betweenCalls bool) {
	ws, now := b.waiters, b.waiters.Clock.Elapsed()
	open := ws.Work.Open() || ws.Work.Unsent()
	switch {
	case len(ws.all) > 0:
		if ws.Threads.contested && slices.ContainsFunc(ws.all, func(w *Waiter) bool { return w.Aside }) {
			ws.Threads.need(now)
		}
	case open && betweenCalls && !b.lastCallMade && (b.polling || b.calls == b.seen):
		ws.Threads.need(now)
	}
	b.expecting = b.expecting && ws.Work.Open()
	if b.expecting && !b.polling && len(ws.all) == 0 { // only a quiet nap lets it take over
		b.hurried = true
	}
	ws.Threads.expire(now)
	b.seen = b.calls
}

// poll makes progress until there is none to make or a call begins.
func (b *Background) poll() {
	ws := b.waiters
	if !b.polling {
		b.polling, b.hurried = true, true
	}
	for turn := 1; b.polling && !b.stopping; turn++ {
		if !ws.Work.Progress() {
			ws.Work.Arm(b.bell)
			if !ws.Work.Progress() {
				return
			}
		}
		b.hurried = true
		if turn%64 == 0 && !ws.Threads.reserved() || ws.Lock.Wanted() {
			ws.yieldThread()
		}
	}
}

// CallBegins leaves the links to the calling goroutine.
func (b *Background) CallBegins() {
	b.calls++
	if b.polling || b.handovers.pausing != nil {
		b.endPause()
	}
}

func (b *Background) endPause() {
	if b.handovers.pausing != nil {
		b.handovers.end(b.waiters.Clock.Elapsed)
	}
	if !b.polling {
		return
	}
	b.polling = false
	b.waiters.Work.Disarm()
	if b.nap > watchNap {
		ring(b.bell)
	}
}

// Hurry makes sure that work left open is taken up soon.
func (b *Background) Hurry() {
	b.hurried = true
	if b.nap > b.hurriedNap || b.polling {
		b.nap = b.hurriedNap
		ring(b.bell)
	}
}

// Delegate alerts whoever polls next, a sleeping caller or this goroutine, to work that
// no link will ring for.
func (b *Background) Delegate() {
	b.waiters.WakePoller()
	b.Hurry()
}

// TakeOver starts polling without waiting for a quiet nap, because the rank has made its
// last call.
func (b *Background) TakeOver() {
	b.lastCallMade = true
	b.Hurry()
}

// Stop ends the goroutine.
func (b *Background) Stop() {
	b.stopping = true
	ring(b.bell)
	b.waiters.Lock.Unlock()
	<-b.stopped
	b.waiters.Lock.Lock()
	b.waiters.Threads.giveBack()
	b.waiters.Threads.Reserve = nil
}
