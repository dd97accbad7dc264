package runclock

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestTimersKeepTimeWhileRunning(t *testing.T) {
	for _, d := range []time.Duration{0, time.Microsecond, 30 * time.Millisecond, 1234 * time.Millisecond, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			start, clock := time.Now(), Start()
			<-NewTimer(d).C
			if got := time.Since(start); got != d || clock.Now() != d {
				t.Errorf("a timer of %v took %v, and the clock reads %v", d, got, clock.Now())
			}
			clock.Stop()
			time.Sleep(time.Second)
			if clock.Now() != d {
				t.Errorf("a stopped clock went from %v to %v", d, clock.Now())
			}
		})
	}
}

// A stop shows only as a long gap since the last look.
func TestAStopCountsForLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, clock, timer := time.Now(), Start(), NewTimer(10*time.Second)
		defer clock.Stop()
		clock.mu.Lock()
		clock.last = start.Add(-time.Hour)
		clock.mu.Unlock()
		timer.mu.Lock()
		timer.last = start.Add(-time.Hour)
		timer.mu.Unlock()
		<-timer.C
		if got := time.Since(start); got < 10*time.Second-2*maxStep {
			t.Errorf("the timer expired after %v of running", got)
		}
		if got := clock.Now(); got > 10*time.Second+2*maxStep {
			t.Errorf("the clock reads %v", got)
		}
	})
}

func TestStopAndWithTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timer := AfterFunc(time.Second, func() { t.Error("a stopped timer expired") })
		if first, second := timer.Stop(), timer.Stop(); !first || second {
			t.Errorf("Stop returned %t, then %t", first, second)
		}
		ctx, cancel := WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		<-ctx.Done()
		if err := context.Cause(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the cause is %v", err)
		}
	})
}
