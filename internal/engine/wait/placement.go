package wait

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"time"
)

// Placement moves a waiting rank between cores, without binding it. Ranks that wait by
// yielding all look busy to the kernel, which can then take a second to spread them.
type Placement struct {
	index, ranks int // this rank's number among its host's, and their count
	sharers      int // how many others share its core, if all have the same cores
	yields       uint
	displaced    time.Duration // when the last long yield ended
	nextMove     time.Duration
}

// PlacementOf is that of a rank, given each rank's host. Crowded says that ranks outnumber cores.
func PlacementOf(hosts []string, rank int, crowded bool) (p Placement) {
	p.index = slices.Index(hosts, hosts[rank]) // so that pretend hosts start on different cores
	for other, host := range hosts {
		if host != hosts[rank] {
			continue
		}
		p.ranks++
		if other < rank {
			p.index++
		}
	}
	if crowded {
		p.sharers = max((p.ranks-1)/runtime.NumCPU(), 1)
	}
	return p
}

// spread follows a yield among ranks that outnumber the cores, and now and then evens
// them out.
func (p *Placement) spread() {
	p.yields++
	if p.yields%128 == 32 {
		p.settle()
	}
}

// settle moves a rank to its own share of too few cores. The kernel wakes it on its waker's.
func (p *Placement) settle() {
	if p.sharers > 0 {
		moveToCore(p.index, p.ranks)
	}
}

// shouldLeave lets a thread pass that has only woken here for a moment, since this rank would
// move to a core that may be busier. If the other process only waited, it sees the same, so chance
// decides who moves. On a full machine no move helps, so moves are spaced out.
func (p *Placement) shouldLeave(now, took time.Duration) bool {
	const working = 150 * time.Microsecond
	alternates := now-p.displaced < recurrence*took
	p.displaced = now
	if now < p.nextMove || took < working && (!alternates || rand.N(3) != 0) {
		return false
	}
	p.nextMove = now + time.Millisecond
	return true
}
