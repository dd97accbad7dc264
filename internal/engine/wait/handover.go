package wait

import "time"

// A call that leaves work open can hand the links to the background goroutine as it returns,
// so that peers are served at once if the program then computes. That takes microseconds,
// which are wasted if the next call follows at once. So handovers are paid from a budget that
// the time between calls earns. Without budget the goroutine takes over after a quiet nap.

const (
	handoverCost = 5 * time.Microsecond
	fullBudget   = 32 * handoverCost
	// earningShare is how many times its cost a pause between calls must last to pay for
	// a handover.
	earningShare = 8
)

// handovers is the budget.
type handovers struct {
	budget time.Duration
	at     time.Duration // of the one in effect, or zero
}

// spend pays for one.
func (h *handovers) spend(now time.Duration) {
	h.budget, h.at = h.budget-handoverCost, now
}

// end credits the pause that a call has ended.
func (h *handovers) end(now time.Duration) {
	h.budget, h.at = min(h.budget+(now-h.at)/earningShare, fullBudget), 0
}

// observe restores the budget if the pauses between some calls would have paid for them.
func (h *handovers) observe(calls uint64, during time.Duration) {
	if time.Duration(calls)*handoverCost*earningShare < during {
		h.budget = fullBudget
	}
}

// Expect says that peers will need this rank, perhaps while it computes. It holds until
// Work.Open is false.
func (b *Background) Expect() { b.expecting = true }

// Expecting reports whether a call must end with HandOver.
func (b *Background) Expecting() bool { return b.expecting && b.handovers.budget > 0 }

// HandOver ends a call after which there may be work to do. Due says that there is some
// already, for which no link will ring.
func (b *Background) HandOver(due bool) {
	ws := b.waiters
	b.expecting = b.expecting && ws.Work.Open()
	switch {
	case !due && (!b.expecting || b.polling || len(ws.all) > 0):
	case b.polling || len(ws.all) > 0 || b.handovers.budget <= 0 || b.stopping:
		b.Delegate()
	default:
		now := ws.Clock.Elapsed()
		b.handovers.spend(now)
		ws.Threads.need(now)
		b.polling = true
		ws.Work.Arm(b.bell)
		if ws.Work.Due() {
			ring(b.bell)
		}
	}
}
