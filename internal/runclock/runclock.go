// Package runclock measures only the time during which this process was running.
//
// The monotonic clock goes on while a process is stopped by SIGSTOP, Ctrl-Z, a
// debugger or a scheduler's suspend, so every ordinary timeout expires at the
// moment the process resumes. The clocks here look at the time in short steps, and
// count a step that took far too long as a short one. A stop therefore costs a
// timeout at most a quarter of its length, and never more than 200 ms. A process
// that is starved of CPU looks stopped, which only makes its timeouts longer.
package runclock

import (
	"context"
	"runtime"
	"sync"
	"time"
)

const (
	maxStep = 100 * time.Millisecond
	minStep = time.Millisecond
)

// counted returns how much of the gap between two looks was running time, if the
// second look was due after step.
func counted(gap, step time.Duration) time.Duration { return min(gap, 2*step) }

// Clock is a stopwatch for running time. It is safe for concurrent use.
type Clock struct {
	mu      sync.Mutex
	last    time.Time
	elapsed time.Duration
	sampler *time.Timer // nil after Stop
}

// Start returns a clock that reads zero. Call Stop to release it.
func Start() *Clock {
	c := &Clock{last: time.Now()}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sampler = time.AfterFunc(maxStep, c.sample)
	return c
}

// Now returns how long the process has run since Start.
func (c *Clock) Now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sampler != nil {
		now := time.Now()
		c.elapsed += counted(now.Sub(c.last), maxStep)
		c.last = now
	}
	return c.elapsed
}

func (c *Clock) sample() {
	c.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sampler != nil {
		c.sampler.Reset(maxStep)
	}
}

// Stop freezes the clock.
func (c *Clock) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sampler != nil {
		c.sampler.Stop()
		c.sampler = nil
	}
}

// Timer is like [time.Timer], and counts running time. One that is no longer
// needed keeps waking until it expires, so stop it.
type Timer struct {
	// C is closed when a timer made by NewTimer expires.
	C <-chan struct{}

	expired func()
	step    time.Duration

	mu   sync.Mutex
	left time.Duration
	last time.Time
	next *time.Timer // nil once expired or stopped
}

// AfterFunc calls f on a goroutine of its own once the process has run for d.
func AfterFunc(d time.Duration, f func()) *Timer {
	t := &Timer{expired: f, step: min(max(d/8, minStep), maxStep), left: d, last: time.Now()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.next = time.AfterFunc(min(d, t.step), t.advance)
	return t
}

// NewTimer returns a timer whose C is closed once the process has run for d.
func NewTimer(d time.Duration) *Timer {
	done := make(chan struct{})
	t := AfterFunc(d, func() { close(done) })
	t.C = done
	return t
}

func (t *Timer) advance() {
	// Timers jump the scheduler's queue. Going to its back lets the goroutines that
	// could make the timeout needless run first, however many others are computing.
	runtime.Gosched()
	if t.countStep() {
		t.expired()
	}
}

// countStep reports whether the timer has just expired.
func (t *Timer) countStep() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next == nil {
		return false
	}
	now := time.Now()
	t.left -= counted(now.Sub(t.last), t.step)
	t.last = now
	if t.left <= 0 {
		t.next = nil
		return true
	}
	t.next.Reset(min(t.left, t.step))
	return false
}

// Stop cancels the timer, and reports whether it had yet to expire. A nil timer
// counts as stopped.
func (t *Timer) Stop() bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next == nil {
		return false
	}
	t.next.Stop()
	t.next = nil
	return true
}

// Sleep waits until the process has run for d, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// WithTimeout returns a context that ends once the process has run for d. Its
// [context.Cause] is then [context.DeadlineExceeded], though its Err is
// [context.Canceled]. It has no Deadline, since none is known in advance.
func WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	timer := AfterFunc(d, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}
