package wait

import (
	"context"
	"testing"
	"time"
)

func TestAWaitIsChargedForALongHoldBeforeItEnds(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	s := simulate()
	s.Pace = Pace{Hold: 16 * time.Microsecond, Spin: time.Hour, Goroutines: true}
	if hold := s.holds.at(0, s.Pace.Hold); hold != s.Pace.Hold {
		t.Errorf("a rank that has just started holds its core for %v", hold)
	}
	time.Sleep(firstHold)
	s.Lock.Lock()
	defer s.Lock.Unlock()
	s.Wait(ctx, new(Waiter), func() bool { return s.holds.shortUntil > 0 })
	if ctx.Err() != nil {
		t.Error("it never was")
	}
}

func TestLongHoldsTakeOnlyTheirShareOfTheTime(t *testing.T) {
	const least = 16 * time.Microsecond
	// held plays waits that each outlast any hold, with a pause after each, and returns the part of the time in long holds.
	held := func(pause time.Duration) (part float64, short int) {
		var h holds
		now, long := firstHold, time.Duration(0)
		for range 10_000 {
			hold := h.at(now, least)
			now += hold
			if hold == least {
				short++
			} else {
				long += hold - least
				h.charge(now, hold-least)
			}
			now += pause
		}
		return float64(long) / float64(now), short
	}
	if part, _ := held(time.Microsecond); part < 0.2 || part > 0.26 {
		t.Errorf("waits that follow each other spend %.2f of the time in long holds", part)
	}
	if _, short := held(time.Millisecond); short > 0 {
		t.Errorf("%d rare waits had a short hold", short)
	}
	if hold := new(holds).at(time.Second, 0); hold != 0 {
		t.Errorf("a rank that must give way at once holds its core for %v", hold)
	}
}
