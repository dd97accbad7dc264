package rendezvous

import (
	"context"

	"github.com/rankwire/rankwire/internal/runclock"
)

// WatchSolo applies a policy's stall limits to a world of one, which has no
// coordinator. It returns a [Failure] at the stall timeout, and nil when ctx ends.
func WatchSolo(ctx context.Context, id Identity, p Policy, o Observer, onStall func(*Report)) error {
	p = p.WithDefaults()
	var (
		wait  waitClock
		stall stallWatch
	)
	for interval := p.tickInterval(); runclock.Sleep(ctx, interval); {
		wait.advance(o.LongestWait(), interval)
		warn, fatal := stall.check(p, wait.waited)
		if !warn && !fatal {
			continue
		}
		switch report := soloReport(id, o); {
		case !report.Stalled():
		case fatal:
			return stallFailure(p, report)
		default:
			onStall(report)
		}
	}
	return nil
}

func soloReport(id Identity, o Observer) *Report {
	s := takeSnapshot(o, &probe{}, false)
	report := &Report{Ranks: []RankStatus{{Host: id.Host, PID: id.PID}}}
	report.Ranks[0].State, report.Ranks[0].Detail = s.state()
	report.explain(map[int]*Snapshot{0: s}, func(int, uint64) (uint64, bool) { return 0, false })
	return report
}
