package wait

import "time"

// A rank that gives way to a process that computes loses the core for a time slice, though its peer
// may have been about to answer: a large message, or waking from a sleep, takes tens of microseconds.
// So a rank keeps the core for longer than Pace.Hold. That uses up its fair share of the core, and is
// wasted if the peer needs this very core, so such long holds get only a part of the time.

const (
	longHold = 256 * time.Microsecond
	// Long holds take one part in holdShare of the time, and may draw on the last holdMemory of it.
	holdShare  = 4
	holdMemory = 4 * time.Millisecond
	// Until firstHold, ranks that have just started may well be on one core.
	firstHold = 10 * time.Millisecond
)

// holds chooses how long each wait keeps the core.
type holds struct{ shortUntil time.Duration }

// at returns the hold of a wait that begins now, given the shortest.
func (h *holds) at(now, least time.Duration) time.Duration {
	if now < max(h.shortUntil, firstHold) || least == 0 {
		return least
	}
	return longHold
}

// charge counts the time by which a hold has outlasted the shortest.
func (h *holds) charge(now, extra time.Duration) {
	h.shortUntil = max(h.shortUntil, now-holdMemory) + holdShare*min(extra, longHold)
}
