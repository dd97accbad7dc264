package engine

import (
	"slices"

	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/reduce"
)

// watching notices a program that waits for another rank by reading the same few places of a window
// again and again. Such calls never block, so it would keep its core from the rank that it waits for.
type watching struct {
	places  [4]watched
	next    uint
	repeats uint
}

type watched struct{ rank, offset int }

const (
	// watchedBytes is the most that counts as a flag or a counter.
	watchedBytes = 64
	// watchRepeats is how many reads pass between two turns for the others.
	watchRepeats = 16
)

// notePolling looks at a transfer that is about to start.
func (w *Window) notePolling(t *Transfer) {
	switch {
	case !w.comm.engine.cfg.Crowded:
	case t.bytes() <= watchedBytes && t.Action.Answered() && (t.Op != reduce.Sum || isZero(t.Src.Memory)):
		w.noteRead(watched{t.Rank, t.Offset})
	case t.Action != window.Get:
		w.watching.repeats = 0
	}
}

func isZero(operand []byte) bool {
	return len(operand) <= watchedBytes && !slices.ContainsFunc(operand, func(b byte) bool { return b != 0 })
}

// noteRead may let other goroutines take the lock.
func (w *Window) noteRead(place watched) {
	s := &w.watching
	if !slices.Contains(s.places[:], place) {
		s.next++
		s.places[s.next%uint(len(s.places))], s.repeats = place, 0
		return
	}
	s.repeats++
	if s.repeats%watchRepeats == 0 {
		w.comm.engine.waiters.PollOnce()
	}
}

// Sync orders the program's own loads and stores against the accesses of other ranks. A program may
// call it in a loop that waits for one.
func (w *Window) Sync() {
	e := w.comm.engine
	began := e.enterLocally()
	if e.cfg.Crowded || w.served {
		w.noteRead(watched{rank: NoRank})
	}
	e.conclude("Sync", began, -1, 0)
}
