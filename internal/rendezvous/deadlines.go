package rendezvous

import (
	"fmt"
	"time"
)

// tick announces the state and checks every deadline. Deadlines count ticks and
// not time, so a coordinator that was itself paused accuses nobody.
func (c *Coordinator) tick() {
	p := c.cfg.Policy
	interval := time.Second
	for _, limit := range []time.Duration{p.JoinTimeout, p.HeartbeatTimeout, p.StallWarning, p.StallTimeout} {
		if limit > 0 {
			interval = min(interval, max(limit/8, 5*time.Millisecond))
		}
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
		}
		c.mu.Lock()
		if c.first != nil {
			announcement := c.announced
			announcement.Tick = true
			c.tell(toAll, &message{State: &announcement})
			if !c.announced.Over {
				c.checkJoin(interval)
				c.checkSilence(interval)
				c.checkStall(interval)
			}
		}
		c.mu.Unlock()
	}
}

func (c *Coordinator) checkSilence(passed time.Duration) {
	limit := c.cfg.Policy.HeartbeatTimeout
	for rank := range c.ranks {
		if r := &c.ranks[rank]; r.active() && limit > 0 {
			if r.silence += passed; r.silence > limit {
				c.fail(Failure{Rank: rank, Kind: Unresponsive, Code: 1, KnockOn: c.announced.Over, Cause: c.silent(limit)})
			}
		}
	}
}

func (c *Coordinator) silent(limit time.Duration) string {
	switch {
	case !c.post.conn.IsConnected():
		return fmt.Sprintf("unresponsive: no heartbeat for %v, and the coordinator cannot reach NATS", limit)
	case c.owner != 0: // nobody watches the processes
		return fmt.Sprintf("unresponsive: no heartbeat for %v; it is dead, frozen or cut off", limit)
	}
	return fmt.Sprintf("unresponsive: no heartbeat for %v; its process has not exited, so it is frozen or cut off", limit)
}

// stallWatch spaces out the reports on one stall.
type stallWatch struct {
	next time.Duration // the wait that earns the next report
	busy bool
}

func (c *Coordinator) checkStall(passed time.Duration) {
	p := c.cfg.Policy
	var longest time.Duration
	if c.roster == nil {
		longest = c.joining
	}
	for _, g := range c.gathers {
		g.waited += passed
	}
	for rank := range c.ranks {
		if r := &c.ranks[rank]; r.active() {
			longest = max(longest, r.waited)
			for _, g := range r.gathers {
				if c.awaits(rank, g) {
					longest = max(longest, g.waited)
				}
			}
		}
	}
	if longest < p.StallWarning || c.stall.next == 0 {
		c.stall.next = p.StallWarning
	}
	fatal := p.StallTimeout > 0 && longest >= p.StallTimeout && c.roster != nil
	warn := p.StallWarning > 0 && longest >= c.stall.next && c.cfg.OnStall != nil
	if c.stall.busy || !fatal && !warn {
		return
	}
	c.stall = stallWatch{next: 4 * longest, busy: true}
	go func() {
		report := c.Survey(c.ctx)
		switch {
		case c.ctx.Err() != nil || !report.Stalled():
		case fatal:
			c.Fail(Failure{Rank: NoRank, Kind: Stalled, Code: 1, Cause: fmt.Sprintf("stalled for %v\n%v", p.StallTimeout, report)})
		default:
			c.cfg.OnStall(report)
		}
		c.mu.Lock()
		c.stall.busy = false
		c.mu.Unlock()
	}()
}
