package wait

import "time"

// A hold is the time for which a rank polls in vain before it gives up its core. It is Pace.Hold, but
// for two cases in which the peer is probably about to answer and a yield would cost far more.
//
// A rank that gives way to a process that computes loses the core for a time slice, though a large
// message, or waking from a sleep, takes only tens of microseconds. So a wait has one long hold. That
// uses up the rank's fair share of the core, and is wasted if the peer needs this very core.
//
// Ranks that outnumber the cores yield at once. But the two ends of a large message copy it in turns, and
// if either yields between two pieces, the other soon must too. So while the others on its core are idle, such a wait
// holds for as long as a piece or a round of their yields takes, until that fails.
//
// Either kind gets only a part of the time.
const (
	longHold, pieceHold = 256 * time.Microsecond, 8 * time.Microsecond
	// Long holds take one part in longShare of the time, and piece holds that fail one in pieceShare.
	longShare, pieceShare = 4, 32
	// Holds may draw on this much of the time that has passed.
	holdMemory = 4 * time.Millisecond
	// Until firstHold, ranks that have just started may well be on one core.
	firstHold = 10 * time.Millisecond
)

// holds is a rank's budget for holds beyond the least.
type holds struct{ leastUntil time.Duration }

type holdKind uint8

const (
	leastKind holdKind = iota
	longKind
	pieceKind
)

// hold is that of one wait.
type hold struct {
	kind          holdKind
	length, least time.Duration
	extra         time.Duration // by which the present hold has outlasted the least
	budget        *holds
}

// begin returns the hold of a wait that begins now, which may be for a large message on an idle core.
func (b *holds) begin(now time.Duration, pace *Pace, large bool) hold {
	h := hold{length: pace.Hold, least: pace.Hold, budget: b}
	switch {
	case now < max(b.leastUntil, firstHold):
	case pace.Hold > 0 && pace.Spin >= 2*longHold: // or no time would be left for yields
		h.kind, h.length = longKind, longHold
	case large && pace.PeekYields > 0:
		h.kind, h.length = pieceKind, pieceHold
	}
	return h
}

func (b *holds) charge(now, cost time.Duration) {
	b.leastUntil = max(b.leastUntil, now-holdMemory) + cost
}

// polled follows a poll that ended now, after the wait had polled in vain for some time.
func (h *hold) polled(now, idle time.Duration, busy bool) {
	h.extra = min(max(idle-h.least, 0), h.length)
	if h.kind == longKind && busy && h.extra > 0 || !busy && idle >= h.length {
		h.end(now)
	}
}

// end charges for the present hold, after which the wait has only the least.
func (h *hold) end(now time.Duration) {
	switch {
	case h.kind == longKind:
		h.budget.charge(now, longShare*h.extra)
	case h.kind == pieceKind && h.extra == pieceHold:
		h.budget.charge(now, pieceShare*h.extra)
	}
	h.kind, h.length = leastKind, h.least
}
