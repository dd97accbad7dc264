package wait

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankwire/rankwire/transport"
)

// simulated is links on which the test makes things arrive. Its rank never spins, so
// the fake clock moves.
type simulated struct {
	Waiters
	lock     Lock
	clock    Clock
	arrivals []func()
	bell     chan<- struct{}
	polls    int
	open     bool
	sleeper  transport.Sleeper
}

func simulate() *simulated {
	s := &simulated{clock: NewClock()}
	s.Waiters = Waiters{Lock: &s.lock, Clock: &s.clock, Work: s}
	return s
}

func (s *simulated) Progress() bool {
	s.polls++
	if len(s.arrivals) == 0 {
		return false
	}
	arrival := s.arrivals[0]
	s.arrivals = s.arrivals[1:]
	arrival()
	return true
}

func (s *simulated) Open() bool                 { return s.open }
func (s *simulated) Due() bool                  { return len(s.arrivals) > 0 }
func (s *simulated) Unsent() bool               { return false }
func (s *simulated) Arm(bell chan<- struct{})   { s.bell = bell }
func (s *simulated) Sleeper() transport.Sleeper { return s.sleeper }
func (s *simulated) Disarm()                    { s.bell = nil }

// arrive rings the bell if it is armed and rings is set, and lets the rank react.
func (s *simulated) arrive(rings bool, arrival func()) {
	s.lock.Lock()
	s.arrivals = append(s.arrivals, arrival)
	if rings {
		select {
		case s.bell <- struct{}{}:
		default:
		}
	}
	s.lock.Unlock()
	synctest.Wait()
}

// block starts a goroutine that waits, and returns a test of whether it has ended.
func (s *simulated) block(ctx context.Context, w *Waiter, until func() bool) (ended func() bool) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.lock.Lock()
		defer s.lock.Unlock()
		s.Wait(ctx, w, until)
	}()
	synctest.Wait()
	return func() bool {
		synctest.Wait()
		select {
		case <-done:
			return true
		default:
			return false
		}
	}
}

func TestOnePollerServesAllWaitersAndIsReplaced(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 2, 0}} {
		synctest.Test(t, func(t *testing.T) {
			s, waiters := simulate(), make([]Waiter, 3)
			var ended []func() bool
			for i := range waiters {
				ended = append(ended, s.block(t.Context(), &waiters[i], nil))
			}
			for _, i := range order { // no time passes, so only rings can do it
				if ended[i]() {
					t.Fatalf("order %v: waiter %d ended early", order, i)
				}
				s.arrive(true, waiters[i].Wake)
				if !ended[i]() {
					t.Fatalf("order %v: waiter %d was not woken", order, i)
				}
			}
			if s.bell != nil {
				t.Error("the links stay armed")
			}
		})
	}
}

func TestALostRingCostsOneNapAndAnIdleWaitLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, w := simulate(), new(Waiter)
		ended := s.block(t.Context(), w, nil)
		time.Sleep(time.Minute)
		s.arrive(false, w.Wake)
		time.Sleep(longNap)
		if !ended() || s.polls > 200 {
			t.Errorf("ended: %t, after %d polls", ended(), s.polls)
		}
	})
}

func TestAContextEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, first, second := simulate(), new(Waiter), new(Waiter)
		ctx, cancel := context.WithCancelCause(t.Context())
		follower, poller := s.block(ctx, first, nil), s.block(ctx, second, nil)
		cancel(errors.New("enough"))
		if !follower() || !poller() || first.Done() || second.Done() {
			t.Error("a cancelled wait goes on, or counts as done")
		}
	})
}

func withBackground(t *testing.T, timers func() bool, body func(s *simulated, b *Background)) {
	synctest.Test(t, func(t *testing.T) {
		s, b := simulate(), new(Background)
		b.Start(&s.Waiters, timers)
		body(s, b)
		s.lock.Lock()
		defer s.lock.Unlock()
		b.Stop()
	})
}

func (s *simulated) call(b *Background, leavesWork bool) {
	s.lock.Lock()
	defer s.lock.Unlock()
	b.CallBegins()
	if leavesWork {
		b.Hurry()
	}
}

func TestTheBackgroundTakesOverOnlyBetweenCalls(t *testing.T) {
	withBackground(t, func() bool { return false }, func(s *simulated, b *Background) {
		time.Sleep(time.Minute)
		for range 100 {
			s.call(b, true)
			time.Sleep(shortNap / 4)
		}
		s.call(b, true)
		s.lock.Lock()
		if s.bell != nil {
			t.Error("it armed the links while calls were being made")
		}
		s.lock.Unlock()
		time.Sleep(2*shortNap + 1)
		synctest.Wait()
		served := false
		s.arrive(true, func() { served = true })
		if !served {
			t.Error("it did not take over")
		}
	})
}

func TestTheBackgroundSeldomInterruptsAStreamOfCalls(t *testing.T) {
	var turns atomic.Int32
	withBackground(t, func() bool { turns.Add(1); return false }, func(s *simulated, b *Background) {
		const naps, gap = 20, busyCall / 2
		for range naps * busyNap / gap {
			s.call(b, true)
			time.Sleep(gap)
		}
		if n := turns.Load(); n > naps+4 {
			t.Errorf("it took %d turns", n)
		}
		time.Sleep(2 * busyNap)
		synctest.Wait()
		served := false
		s.arrive(true, func() { served = true })
		if !served {
			t.Error("it did not take over")
		}
	})
}

func TestTheBackgroundRechecksAConditionBehindAnotherPoller(t *testing.T) {
	withBackground(t, func() bool { return false }, func(s *simulated, _ *Background) {
		holds, poller := false, new(Waiter)
		ended := s.block(context.Background(), new(Waiter), func() bool { return holds })
		s.block(context.Background(), poller, nil)
		s.arrive(true, func() { holds = true })
		time.Sleep(watchNap)
		if !ended() {
			t.Error("the condition holds, and the wait goes on")
		}
		s.arrive(true, poller.Wake)
	})
}

func TestTimersRunOftenOnlyWhileTheyWatch(t *testing.T) {
	for watching, want := range map[bool]time.Duration{true: watchNap, false: idleNap} {
		var mu sync.Mutex
		runs := 0
		withBackground(t, func() bool {
			mu.Lock()
			defer mu.Unlock()
			runs++
			return watching
		}, func(*simulated, *Background) { time.Sleep(200 * want) })
		if runs < 200 || runs > 220 {
			t.Errorf("watching %t: %d runs in %v", watching, runs, 200*want)
		}
	}
}

func TestTheClockLeavesOutAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewClock()
		for range 10 {
			time.Sleep(watchNap)
			c.Now()
		}
		before := c.Now()
		time.Sleep(time.Hour)
		if before < 10*watchNap || c.Now() > before+longestGap || c.Elapsed() < time.Hour {
			t.Errorf("%v before the stop, and %v after", before, c.Now())
		}
	})
}

type described struct {
	transport.Transport
	traits transport.Traits
}

func (d described) Traits() transport.Traits { return d.traits }

func TestThePaceFollowsTheTraits(t *testing.T) {
	memory, network, broker := described{traits: transport.MemoryTraits()}, described{traits: transport.NetworkTraits()}, described{}
	pace := func(crowded bool, all ...transport.Transport) Pace { return PaceOf(all, crowded) }
	if p := pace(false, memory); p.Polls <= pace(false, memory, network).Polls || p.Hold == 0 || p.PeekYields > 0 {
		t.Errorf("shared memory alone has %+v", p)
	}
	if p := pace(true, memory); p.Polls+p.PeekPolls > 0 || p.Hold > 0 || p.Spin == 0 || p.PeekYields == 0 {
		t.Errorf("crowded ranks have %+v", p)
	}
	if p := pace(false, memory, broker); p.Spin > 0 || p.Polls > 0 || pace(false).Spin > 0 {
		t.Errorf("a transport that must not spin has %+v", p)
	}
}

func TestRanksOfAHostGetDifferentPlaces(t *testing.T) {
	hosts := []string{"a", "b", "a", "b", "b"}
	for rank, want := range []Placement{{index: 0, ranks: 2}, {index: 1, ranks: 3}, {index: 1, ranks: 2}, {index: 2, ranks: 3}, {index: 3, ranks: 3}} {
		if got := PlacementOf(hosts, rank, false); got != want {
			t.Errorf("rank %d has %+v", rank, got)
		}
	}
}
