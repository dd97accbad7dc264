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
	if hold := s.holds.begin(0, &s.Pace, false).length; hold != s.Pace.Hold {
		t.Errorf("a rank that has just started holds its core for %v", hold)
	}
	time.Sleep(firstHold)
	s.Lock.Lock()
	defer s.Lock.Unlock()
	s.Wait(ctx, new(Waiter), func() bool { return s.holds.leastUntil > 0 })
	if ctx.Err() != nil {
		t.Error("it never was")
	}
}

// playHolds plays waits that each outlast any hold, with a pause after each. It returns the part of the time
// in holds beyond the least, and how many waits had only the least.
func playHolds(pace Pace, large bool, pause time.Duration) (part float64, short int) {
	var budget holds
	now, extra := firstHold, time.Duration(0)
	for range 10_000 {
		h := budget.begin(now, &pace, large)
		length := h.length
		if length == pace.Hold {
			short++
		}
		now, extra = now+length, extra+length-pace.Hold
		h.polled(now, length, false)
		h.end(now)
		now += pause
	}
	return float64(extra) / float64(now-firstHold), short
}

func TestLongHoldsTakeOnlyTheirShareOfTheTime(t *testing.T) {
	pace := Pace{Hold: 16 * time.Microsecond, Spin: 2 * time.Millisecond}
	if part, _ := playHolds(pace, false, time.Microsecond); part < 0.2 || part > 0.26 {
		t.Errorf("waits that follow each other spend %.2f of the time in long holds", part)
	}
	if _, short := playHolds(pace, false, time.Millisecond); short > 0 {
		t.Errorf("%d rare waits had a short hold", short)
	}
	pace.Spin = longHold
	if part, _ := playHolds(pace, false, time.Millisecond); part > 0 {
		t.Error("a long hold takes all the time that a transport has for polling")
	}
}

func TestACrowdedRankHoldsOnlyBetweenThePiecesOfAMessage(t *testing.T) {
	crowded := Pace{PeekYields: 32}
	if part, _ := playHolds(crowded, false, time.Millisecond); part > 0 {
		t.Errorf("other waits hold the core for %.4f of the time", part)
	}
	if part, _ := playHolds(Pace{Goroutines: true}, true, time.Millisecond); part > 0 {
		t.Errorf("a goroutine among too many holds its thread for %.4f of the time", part)
	}
	if part, _ := playHolds(crowded, true, 20*time.Microsecond); part < 0.02 || part > 0.04 {
		t.Errorf("holds that fail take %.3f of the time", part)
	}
	var budget holds
	h := budget.begin(firstHold, &crowded, true)
	for piece := range time.Duration(1000) {
		h.polled(firstHold+piece*pieceHold, pieceHold/2, true)
	}
	if h.length != pieceHold {
		t.Errorf("after holds that each brought a piece, the next lasts %v", h.length)
	}
	if h.end(time.Second); budget.leastUntil > 0 {
		t.Error("those holds were charged")
	}
}

func TestACrowdedRankHoldsOnlyACoreThatOthersDoNotNeed(t *testing.T) {
	const others = 3
	for yield, want := range map[time.Duration]time.Duration{others * time.Microsecond: pieceHold, 50 * time.Microsecond: 0} {
		ws := Waiters{Pace: Pace{PeekYields: 32}}
		ws.contention.yielded(time.Second, time.Second+yield, others)
		if got := ws.holdOf(&Waiter{Large: true}, 2*time.Second).length; got != want {
			t.Errorf("after a yield of %v it holds for %v", yield, got)
		}
	}
}

func TestAWaitHasOneLongHold(t *testing.T) {
	pace := Pace{Hold: 16 * time.Microsecond, Spin: 2 * time.Millisecond}
	h := new(holds).begin(firstHold, &pace, false)
	if h.polled(firstHold, pace.Hold/2, true); h.length != longHold {
		t.Error("progress within the least hold uses up the long one")
	}
	if h.polled(firstHold, 2*pace.Hold, true); h.length != pace.Hold {
		t.Errorf("after a long hold that brought progress, the next lasts %v", h.length)
	}
}
