package rendezvous

import (
	"fmt"
	"runtime"
	"time"
)

// tick announces the state and checks every deadline. Deadlines count ticks and not
// time, so the time for which the coordinator was stopped counts against nobody.
func (c *Coordinator) tick() {
	interval := c.cfg.Policy.tickInterval()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
		}
		// A timer jumps the scheduler's queue. In a busy rank 0, the goroutines that
		// read heartbeats must get their turn too.
		runtime.Gosched()
		c.mu.Lock()
		if c.first != nil {
			announcement := c.announced
			announcement.Tick, announcement.Busy = true, c.busyFor > 0
			c.busyFor -= interval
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
		r := &c.ranks[rank]
		if !r.active() {
			continue
		}
		r.silence += passed
		missedABeat := r.busy || r.silence > passed
		if missedABeat && c.asker.Busy(LocalAddress(c.channel.conn), r.Responder) {
			r.silence, r.busy, c.busyFor = 0, true, busyMemory
		}
		r.busy = r.busy && r.silence <= 2*passed
		if limit > 0 && r.silence > limit {
			c.fail(Failure{Rank: rank, Kind: Unresponsive, Code: 1, KnockOn: c.announced.Over, Cause: c.silent(limit)})
		}
	}
}

// busyMemory is how long the job counts as busy after a rank last was.
const busyMemory = time.Minute

func (c *Coordinator) silent(limit time.Duration) string {
	if !c.channel.conn.IsConnected() {
		return fmt.Sprintf("unresponsive: no heartbeat for %v, and the coordinator cannot reach NATS", limit)
	}
	return fmt.Sprintf("unresponsive: no heartbeat for %v; %s", limit, c.host.silence())
}
