package wait

import (
	"runtime"
	"sync/atomic"
	"testing"
)

func TestSpareThreadsCompeteOnlyWhileAnotherGoroutineRuns(t *testing.T) {
	threads := Threads{Reserve: func() func() { return func() {} }}
	var stop atomic.Bool
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for !stop.Load() {
		}
	}()
	// The runtime's counts are approximate, and include its own goroutines.
	eventually := func(want bool) bool {
		for range 1_000_000 {
			if threads.mayCompete() == want {
				return true
			}
			runtime.Gosched()
		}
		return false
	}
	if threads.mayCompete() {
		t.Error("a goroutine without a spare thread competes")
	}
	threads.need(0)
	if !eventually(true) {
		t.Error("a goroutine that computes on a spare thread does not compete")
	}
	stop.Store(true)
	<-ended
	if !eventually(false) {
		t.Error("idle spare threads compete")
	}
}
