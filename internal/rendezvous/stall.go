package rendezvous

import (
	"fmt"
	"time"
)

// waitClock follows how long a rank's oldest blocked call has waited. It grows by
// ticks, because the rank's own figure may include time for which the job was stopped.
type waitClock struct{ waited time.Duration }

func (w *waitClock) advance(reported, tick time.Duration) { w.waited = min(reported, w.waited+tick) }

// stallWatch spaces out the reports on one stall.
type stallWatch struct {
	next time.Duration // the wait that earns the next report
}

// check says whether the longest wait has earned a report, or ends the job.
func (s *stallWatch) check(p Policy, longest time.Duration) (warn, fatal bool) {
	if longest < p.StallWarning || s.next == 0 {
		s.next = p.StallWarning
	}
	warn = p.StallWarning > 0 && longest >= s.next
	if warn {
		s.next = 4 * longest
	}
	return warn, p.StallTimeout > 0 && longest >= p.StallTimeout
}

func stallFailure(p Policy, report *Report) Failure {
	return Failure{Rank: NoRank, Kind: Stalled, Code: 1, Cause: fmt.Sprintf("stalled for %v\n%v", p.StallTimeout, report)}
}

// longestWait adds a tick to every wait in the job, and returns the longest.
func (c *Coordinator) longestWait(passed time.Duration) (longest time.Duration) {
	if c.roster == nil {
		longest = c.joining
	}
	for _, g := range c.gathers {
		g.waited += passed
	}
	for rank := range c.ranks {
		r := &c.ranks[rank]
		if !r.active() {
			continue
		}
		if r.beat != nil {
			r.wait.advance(r.beat.Waited, passed)
			r.beat = nil
		}
		longest = max(longest, r.wait.waited)
		for _, g := range r.gathers {
			if c.awaits(rank, g) {
				longest = max(longest, g.waited)
			}
		}
	}
	return longest
}

func (c *Coordinator) checkStall(passed time.Duration) {
	longest := c.longestWait(passed)
	if c.reporting {
		return
	}
	warn, fatal := c.stall.check(c.cfg.Policy, longest)
	fatal = fatal && c.roster != nil // joining has a limit of its own
	if fatal || warn && c.cfg.OnStall != nil {
		c.reporting = true
		go c.reportStall(fatal)
	}
}

func (c *Coordinator) reportStall(fatal bool) {
	report := c.Survey(c.ctx)
	switch {
	case c.ctx.Err() != nil || !report.Stalled():
	case fatal:
		c.Fail(stallFailure(c.cfg.Policy, report))
	case c.cfg.OnStall != nil:
		c.cfg.OnStall(report)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reporting = false
}
