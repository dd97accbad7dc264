package wait

import (
	"runtime"
	"time"

	"github.com/rankwire/rankwire/internal/threads"
	"github.com/rankwire/rankwire/transport"
)

// dozeLimit bounds a sleep that neither a bell nor a context can end.
const dozeLimit = 2 * time.Millisecond

// giveWay lets others have the poller's core for a moment.
func (ws *Waiters) giveWay(w *Waiter, turn int, now time.Duration) {
	if ws.contention.sleeps > 0 {
		ws.doze(w, ws.sleeper())
		return
	}
	ws.yieldCore(turn)
	if ws.Pace.Goroutines {
		return
	}
	ended := ws.Clock.Elapsed()
	ws.contention.yielded(now, ended, ws.Placement.sharers)
	if ws.leavesCore(ended, ended-now) {
		leaveCore()
	}
}

// leavesCore reports whether to move after a yield, because another process had this core
// for long although there are cores enough.
func (ws *Waiters) leavesCore(now, took time.Duration) bool {
	return ws.Pace.Hold > 0 && took >= ws.Pace.Hold && ws.contention.sleeps == 0 &&
		ws.Placement.shouldLeave(now, took) && !ws.Threads.mayCompete()
}

// sleeper returns what the poller can doze in, or nil. Other waiters would not get its thread.
func (ws *Waiters) sleeper() transport.Sleeper {
	if len(ws.all) > 1 {
		return nil
	}
	return ws.Work.Sleeper()
}

// doze puts the poller's own thread to sleep.
func (ws *Waiters) doze(w *Waiter, sleeper transport.Sleeper) {
	if ws.contention.sleeps%16 == 0 && !ws.Threads.reserved() { // it keeps the thread
		ws.yieldThread()
		if ws.poller != w || w.Done() {
			return
		}
	}
	ws.asleep = true
	sleeper.ArmSleep()
	if !ws.Work.Progress() { // or else it came before the links were armed
		ws.Lock.Unlock()
		sleeper.Sleep(dozeLimit)
		ws.Placement.settle()
		ws.Lock.Lock()
	}
	ws.contention.slept(ws.Clock.Elapsed())
	if ws.poller == w {
		ws.stopSleeping()
	}
}

// yieldThread lets other goroutines run.
func (ws *Waiters) yieldThread() {
	ws.Lock.Unlock()
	ws.letOthersRun()
	ws.Lock.Lock()
}

// letOthersRun is the yield itself, without the lock.
func (ws *Waiters) letOthersRun() {
	if !ws.Threads.Tied || ws.Lock.Wanted() {
		runtime.Gosched()
	}
}

// lookForContest has a goroutine that waits aside yield once, to see whether another
// computes on the only thread that it could have.
func (ws *Waiters) lookForContest() {
	began, chores := ws.Clock.Elapsed(), threads.Chores()
	ws.yieldThread()
	if now := ws.Clock.Elapsed(); now-began-(threads.Chores()-chores) >= contestedYield {
		ws.Threads.need(now)
		ws.Threads.contested = true
	}
}

// yieldCore lets the peers run: other processes, or goroutines if that is what they
// are. The other kind gets every sixteenth turn. Goroutines that have spare threads need none.
func (ws *Waiters) yieldCore(turn int) {
	goroutines := ws.Pace.Goroutines || ws.Lock.Wanted() || (turn%16 == 0 || len(ws.all) > 1) && !ws.Threads.reserved()
	processes := !ws.Pace.Goroutines || turn%16 == 0
	ws.Lock.Unlock()
	if goroutines {
		ws.letOthersRun()
	}
	if processes {
		yieldCore()
	}
	ws.Lock.Lock()
	if ws.Pace.PeekYields > 0 {
		ws.Placement.spread()
	}
}

// YieldHolding lets another process run, among ranks that outnumber the cores, and reports
// false if the rank should rather sleep. It keeps the lock.
func (ws *Waiters) YieldHolding() bool {
	if ws.contention.sleeps > 0 {
		return false
	}
	began := ws.Clock.Elapsed()
	yieldCore()
	ws.contention.yielded(began, ws.Clock.Elapsed(), ws.Placement.sharers)
	ws.Placement.spread()
	return true
}
