package wait

import (
	"runtime/metrics"
	"time"
)

// Threads asks the owner of the process for spare threads, while a goroutine must poll beside
// others that compute. A process that has as many threads as cores would run it only at Go's
// next preemption, 10 to 20 ms later.
type Threads struct {
	// Reserve is nil if nobody gives any.
	Reserve func() (release func())
	// Tied says that callers are tied to threads of their own, and that there are spare ones.
	// A goroutine that yields would then only pay for two switches of thread.
	Tied bool

	release  func()
	neededAt time.Duration
	// contested says that the goroutines which wait aside have found others computing.
	contested bool
	samples   [2]metrics.Sample
}

const (
	// threadsKept is how long spare threads outlast the need for them. Changing their
	// number stops every goroutine for some tens of microseconds.
	threadsKept = time.Second
	// contestedYield is how long a yield takes at least when another goroutine computes.
	contestedYield = 5 * time.Millisecond
)

func (t *Threads) reserved() bool { return t.release != nil }

// othersRun reports whether a goroutine beside the caller is running, or could be.
func (t *Threads) othersRun() bool {
	t.samples[0].Name, t.samples[1].Name = "/sched/goroutines/running:goroutines", "/sched/goroutines/runnable:goroutines"
	metrics.Read(t.samples[:])
	return t.samples[0].Value.Uint64()+t.samples[1].Value.Uint64() > 1
}

// mayCompete reports whether another thread of this rank may want the caller's core. Spare threads
// alone do not show that: they outlast a stream of non-blocking calls in which nothing computes.
func (t *Threads) mayCompete() bool { return t.reserved() && (t.Tied || t.othersRun()) }

func (t *Threads) need(now time.Duration) {
	t.neededAt = now
	if t.release == nil && t.Reserve != nil {
		t.release = t.Reserve()
	}
}

// expire gives back threads that have not been needed for a while.
func (t *Threads) expire(now time.Duration) {
	if now-t.neededAt > threadsKept {
		t.giveBack()
	}
}

func (t *Threads) giveBack() {
	if t.release != nil {
		t.release()
	}
	t.release, t.contested = nil, false
}
