package wait

import "time"

// A call that leaves work open can hand the links to the background goroutine as it returns,
// so that peers are served at once if the program then computes. That takes microseconds,
// which are wasted if the next call follows at once. So handovers are paid for by the pauses
// that have followed the same point in the program: the same number of calls after the same
// line opened the work, or after the last long pause. Without one the goroutine takes over after a quiet nap.

const (
	handoverCost = 5 * time.Microsecond
	// A point may owe mostDebt, which lets a new one be tried, and save up mostSavings.
	mostDebt, mostSavings = 2 * handoverCost, 16 * handoverCost
	// earningShare is how many times its cost a pause between calls must last to pay for
	// a handover.
	earningShare = 8
	// countedCalls is how many calls in a row are points of their own.
	countedCalls = 128
	// Timing a pause costs a fifth of a small call. So after briefRun that earned nothing, a point times
	// only one in timedShare: a prime, so that it does not keep in step with the program's loops.
	briefRun, timedShare = 32, 7
)

// point is what is known of the pauses at one point.
type point struct {
	budget time.Duration
	brief  uint // how many in a row were too short to earn, or were not timed
}

// handovers has the points. Those that collide share one.
type handovers struct {
	points  [1024]point
	line    uint64 // that opened the work
	resumed uint64 // countedCalls if there has been a long pause since, and else zero
	calls   uint64 // that have ended since either

	pausing *point        // of the present pause, or nil
	since   time.Duration // or zero if that is not timed
}

func (h *handovers) open(line uint64) { h.line, h.resumed, h.calls = line, 0, 0 }

// begin starts the pause after a call, and pays for a handover if its point can.
func (h *handovers) begin(now func() time.Duration) (paid bool) {
	h.calls = min(h.calls+1, countedCalls)
	p := &h.points[(h.line+h.resumed+h.calls)%uint64(len(h.points))]
	h.pausing, h.since = p, 0
	paid = p.budget-handoverCost >= -mostDebt
	if paid {
		p.budget -= handoverCost
	}
	if p.brief++; paid || p.brief <= briefRun || p.brief%timedShare == 0 {
		h.since = now()
	}
	return paid
}

// end credits the pause that a call has ended. One too short to be worth a handover earns nothing.
func (h *handovers) end(now func() time.Duration) {
	p := h.pausing
	h.pausing = nil
	if h.since == 0 {
		return
	}
	pause := now() - h.since
	if pause > handoverCost {
		p.budget, p.brief = min(p.budget+pause/earningShare, mostSavings), 0
	}
	if pause >= earningShare*handoverCost {
		h.resumed, h.calls = countedCalls, 0
	}
}

// Expect says that peers will need this rank, perhaps while it computes, for work that was opened
// at a line with some hash. It holds until Work.Open is false.
func (b *Background) Expect(line uint64) {
	if !b.expecting {
		b.expecting = true
		b.handovers.open(line)
	}
}

// Expecting reports whether a call must end with HandOver.
func (b *Background) Expecting() bool { return b.expecting }

// HandOver ends a call after which there may be work to do. Due says that there is some
// already, for which no link will ring.
func (b *Background) HandOver(due bool) {
	ws := b.waiters
	b.expecting = b.expecting && ws.Work.Open()
	switch {
	case !due && !b.expecting:
		b.handovers.open(0)
	case b.polling || len(ws.all) > 0 || b.stopping || b.handovers.pausing != nil:
		if due {
			b.Delegate()
		}
	case !b.handovers.begin(ws.Clock.Elapsed):
		b.Delegate()
	default:
		ws.Threads.need(b.handovers.since)
		b.polling = true
		ws.Work.Arm(b.bell)
		if ws.Work.Due() {
			ring(b.bell)
		}
	}
}
