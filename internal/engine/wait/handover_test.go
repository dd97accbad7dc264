package wait

import (
	"testing"
	"time"
)

func TestHandoversFollowThePausesBetweenCalls(t *testing.T) {
	withBackground(t, func() bool { return false }, func(s *simulated, b *Background) {
		reserved := false
		call := func(open bool) (armed bool) {
			s.lock.Lock()
			defer s.lock.Unlock()
			s.Threads.Reserve = func() func() {
				reserved = true
				return func() { reserved = false }
			}
			s.open = open
			b.CallBegins()
			b.Expect(1)
			b.HandOver(false)
			return s.bell != nil
		}
		if call(false) || reserved {
			t.Error("a rank with nothing open pays for a handover")
		}
		for range 1000 {
			if !call(true) {
				t.Fatal("a rank that computes between its calls does not hand over")
			}
			time.Sleep(100 * time.Microsecond)
		}
		handovers := 0
		for range 1000 {
			if call(true) {
				handovers++
			}
		}
		if handovers > countedCalls*int(mostDebt/handoverCost)+int(mostSavings/handoverCost) || !reserved {
			t.Errorf("%d handovers in a stream of calls; threads reserved: %t", handovers, reserved)
		}
		call(false)
		time.Sleep(threadsKept + 2*idleNap)
		call(false)
		if reserved {
			t.Error("the spare threads were not given back")
		}
	})
}

func TestOnlyTheCallBeforeTheComputingHandsOver(t *testing.T) {
	const calls, learning = 12, 4
	for _, staysOpen := range []bool{false, true} {
		var h handovers
		now := time.Second
		clock := func() time.Duration { return now }
		for step := range 50 {
			if !staysOpen {
				h.open(7)
			}
			for call := 1; call <= calls; call++ {
				if paid := h.begin(clock); step > learning && paid != (call == calls) {
					t.Fatalf("open throughout: %t; step %d, call %d hands over: %t", staysOpen, step, call, paid)
				}
				now += time.Microsecond
				if call == calls {
					now += 60 * time.Microsecond
				}
				h.end(clock)
			}
		}
	}
}

func TestAPointWithOnlyBriefPausesIsSeldomTimed(t *testing.T) {
	var h handovers
	now, readings := time.Second, 0
	clock := func() time.Duration { readings++; return now }
	pause := func(length time.Duration) (paid bool) {
		h.open(7)
		paid = h.begin(clock)
		if paid && h.since != now {
			t.Fatal("a handover does not know its time")
		}
		now += length
		h.end(clock)
		return paid
	}
	const calls = 10_000
	for range calls {
		pause(time.Microsecond)
	}
	if readings > calls/3 {
		t.Errorf("%d brief pauses took %d readings of the clock", calls, readings)
	}
	for call := range 100 {
		if !pause(time.Millisecond) && call >= timedShare {
			t.Fatalf("the program has begun to compute, and call %d does not hand over", call)
		}
	}
	readings = 0
	for range briefRun {
		pause(time.Microsecond)
	}
	if readings != 2*briefRun {
		t.Errorf("after a long pause, %d brief ones took %d readings", briefRun, readings)
	}
}
