package engine

import (
	"math/rand/v2"
	"slices"
	"time"
)

// Ranks that wait by yielding all look busy to the kernel, which can then take a
// second to spread them over the cores. So they move themselves, without binding.
type seating struct {
	seat, neighbours int // this rank's number among its host's, and their count
	yields           uint
	nextMove         time.Duration
}

func seatOf(hosts []string, rank int) (s seating) {
	s.seat = slices.Index(hosts, hosts[rank]) // so that pretend hosts start on different cores
	for other, host := range hosts {
		if host == hosts[rank] {
			if s.neighbours++; other < rank {
				s.seat++
			}
		}
	}
	return s
}

// spreadOut follows a yield. Now and then it evens out ranks that outnumber the cores.
func (e *Engine) spreadOut() {
	if e.yields++; e.yields%128 == 32 && e.pace.snatchYields > 0 {
		takeSeat(e.seat, e.neighbours)
	}
}

// avoidCompany moves off a core that another process has just had for long, when
// there are cores enough.
func (e *Engine) avoidCompany(yielded time.Duration) {
	// The other sees the same, so a coin decides. On a full machine no move helps.
	if t := now(); t-yielded >= e.pace.greedy && t >= e.nextMove && rand.N(3) == 0 {
		e.nextMove = t + time.Millisecond
		leaveCore()
	}
}
