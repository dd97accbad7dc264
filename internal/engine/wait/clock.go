package wait

import "time"

// Clock tells the time since a rank started, with and without the time for which its
// process was stopped.
type Clock struct {
	epoch   time.Time
	last    time.Duration // the latest argument of Running
	stopped time.Duration
}

// longestGap is more than passes between two readings of a clock that matters: the
// background goroutine reads it after every watchNap while anything is being timed.
const longestGap = 2 * watchNap

// NewClock returns a clock that starts now.
func NewClock() Clock { return Clock{epoch: time.Now()} }

// Elapsed is the time since the start. It is never zero, and needs no lock.
func (c *Clock) Elapsed() time.Duration { return time.Since(c.epoch) + 1 }

// UnixNano converts a result of Elapsed.
func (c *Clock) UnixNano(elapsed time.Duration) int64 { return c.epoch.UnixNano() + int64(elapsed) }

// Running takes the stops out of a fresh result of Elapsed.
func (c *Clock) Running(elapsed time.Duration) time.Duration {
	c.stopped += max(elapsed-c.last-longestGap, 0)
	c.last = elapsed
	return elapsed - c.stopped
}

// Now is the time for which the process has run. All timeouts use it.
func (c *Clock) Now() time.Duration { return c.Running(c.Elapsed()) }
