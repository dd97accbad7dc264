package wait

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAnOutsiderMakesARankSleep(t *testing.T) {
	const slice, micro = 3 * time.Millisecond, time.Microsecond
	for name, c := range map[string]struct {
		others int
		work   time.Duration   // before each round of yields
		yields []time.Duration // of a round
		sleeps bool
	}{
		"a core of its own":          {0, time.Millisecond, []time.Duration{micro, 80 * micro}, false},
		"beside a busy process":      {0, time.Millisecond, []time.Duration{slice}, true},
		"interrupted now and then":   {0, 20 * slice, []time.Duration{slice}, false},
		"among waiting ranks":        {3, micro, []time.Duration{5 * micro}, false},
		"among computing ranks":      {3, 2 * time.Millisecond, []time.Duration{slice, slice, 5 * micro}, false},
		"crowded, beside a busy one": {3, 20 * micro, []time.Duration{5 * micro, slice, 5 * micro}, true},
	} {
		var state contention
		var now time.Duration
		for range 100 {
			now += c.work
			for _, took := range c.yields {
				state.yielded(now, now+took, c.others)
				now += took
			}
		}
		if state.sleeps > 0 != c.sleeps {
			t.Errorf("%s: %d sleeps", name, state.sleeps)
		}
		for range mostSleeps {
			state.slept(now)
		}
		if state.sleeps != 0 {
			t.Errorf("%s: it never yields again", name)
		}
	}
}

// napper is a transport in which each sleep lasts to its limit.
type napper struct{ armed, sleeps int }

func (n *napper) ArmSleep() { n.armed++ }

func (n *napper) Sleep(limit time.Duration) {
	n.sleeps++
	time.Sleep(limit)
}

func TestAContendedWaitSleepsOnItsOwnThreadOrForTheBell(t *testing.T) {
	for _, direct := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			s, w, transport := simulate(), new(Waiter), new(napper)
			s.Pace.Spin, s.contention.sleeps = time.Hour, mostSleeps
			if direct {
				s.sleeper = transport
			}
			ended := s.block(t.Context(), w, nil)
			if s.bell != nil == direct || transport.sleeps > 0 != direct || transport.armed != transport.sleeps {
				t.Errorf("with a sleeper: %t; bell: %t; %+v", direct, s.bell != nil, transport)
			}
			s.arrive(true, w.Wake)
			time.Sleep(dozeLimit)
			if !ended() {
				t.Errorf("with a sleeper: %t; the wait goes on", direct)
			}
		})
	}
}

func TestARankLeavesOnlyACoreThatItKeepsSharing(t *testing.T) {
	const µs, yields = time.Microsecond, 1000
	for name, c := range map[string]struct {
		own, other  time.Duration // the turns on the core
		least, most int
	}{
		"a thread that wakes for a moment": {250 * µs, 30 * µs, 0, 0},
		"a rank that waits too":            {20 * µs, 20 * µs, 20, 40},
		"a rank that computes":             {time.Millisecond, 200 * µs, yields, yields},
	} {
		var p Placement
		moves := 0
		for turn := range time.Duration(yields) {
			if p.shouldLeave((turn+1)*(c.own+c.other), c.other) {
				moves++
			}
		}
		if moves < c.least || moves > c.most {
			t.Errorf("beside %s, it moved %d times", name, moves)
		}
	}
}
