package pack

import "time"

const (
	trialBytes = 64 << 10 // the smallest copy that is worth timing

	// Of each cycle of copies, the first phase uses the usual kind of store and
	// the second tries the other. A phase outlasts a ring of slots, so that its
	// end no longer finds the caches as the other kind left them.
	phaseCopies = 8
	cycleCopies = 256
)

// A storeTrial chooses how to fill memory that another core reads. Ordinary stores
// are the faster between cores that share a cache, but must otherwise take each
// line back from afar, which streaming stores never do. Ranks move between cores,
// so the choice is measured again and again.
type storeTrial struct {
	streaming bool
	copies    int
	best      [2]float64 // ordinary and streaming: the highest rate late in its phase
}

// record counts a copy of n bytes.
func (s *storeTrial) record(took time.Duration, n int) {
	if s.copies < 2*phaseCopies && s.copies%phaseCopies >= phaseCopies/2 {
		best := &s.best[0]
		if s.streaming {
			best = &s.best[1]
		}
		*best = max(*best, float64(n)/float64(took+1))
	}
	s.copies++
	switch s.copies {
	case phaseCopies:
		s.streaming = !s.streaming
	case 2 * phaseCopies:
		// Streaming must win clearly, since it leaves the reader more to do.
		s.streaming = s.best[1] > 1.2*s.best[0]
	case cycleCopies:
		*s = storeTrial{streaming: s.streaming}
	}
}
