package procs

import (
	"syscall"
	"time"

	"github.com/rankwire/rankwire/internal/runclock"
)

// lastWords is how long the leftovers of a failed rank, such as the tee of a
// wrapper script, may go on writing.
const lastWords = 200 * time.Millisecond

// awaitLeftovers waits for what a rank left running in its process group, such as
// the gzip of `prog > >(gzip > out)`. It returns the names of the processes that
// are still there after limit, or when the rank is to be killed.
func (g *Group) awaitLeftovers(p *process, limit time.Duration) []string {
	clock := runclock.Start()
	defer clock.Stop()
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		names := leftovers(p.pid)
		if len(names) == 0 || limit <= 0 {
			return names
		}
		before := clock.Now()
		select {
		case <-p.kill:
			return names
		case <-time.After(pause):
		}
		if !g.suspended.Load() { // an agent runs on while Ctrl-Z has stopped its ranks
			limit -= clock.Now() - before
		}
	}
}

func leftovers(group int) []string {
	if syscall.Kill(-group, 0) != nil { // the usual case, which needs no search
		return nil
	}
	return groupMembers(group)
}
