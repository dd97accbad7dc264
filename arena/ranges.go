package arena

import "github.com/rankwire/rankwire/device"

// A remedy moves blocks so that a request needs about want fewer bytes from the
// driver: by leaving chunks idle, or a gap that the request fits.
type remedy func(h *heap, q *request, want int) error

// remedies come in the order of their cost.
var remedies = [...]remedy{(*heap).slideSegments, (*heap).gatherRuns, (*heap).vacateChunks}

// fromRanges serves a request from its pool's address ranges. In order, it uses a
// gap, new memory within the allowance, idle chunks, compaction, and new memory
// up to the limit.
func (h *heap) fromRanges(q *request) (*span, error) {
	if h.padded+q.size > max(q.limit, h.total.Reserved) {
		return nil, ErrOutOfMemory
	}
	for tried := 0; ; tried++ {
		if s, err := h.fromRoom(q.pool, q.line, q.size); s != nil || err != nil {
			return s, err
		}
		w, err := h.bestWindow(q)
		if err != nil {
			return nil, err
		}
		if tried == 0 && h.worthWidening(q, w) {
			if s, err := h.widenGap(q); s != nil || err != nil {
				return s, err
			}
			w, err = h.bestWindow(q) // a plan that failed has changed the spans
			if err != nil {
				return nil, err
			}
		}
		again, err := h.makeRoom(q, w, tried)
		if err != nil {
			return nil, err
		}
		if !again {
			return h.takeWindow(q, w)
		}
	}
}

// bestWindow returns the window that is cheapest in driver calls, unless that would
// exceed the allowance, and then the one that is cheapest in memory.
func (h *heap) bestWindow(q *request) (window, error) {
	w, err := h.cheapestWindow(q, false)
	if err != nil || h.excess(q, w) <= 0 {
		return w, err
	}
	return h.cheapestWindow(q, true)
}

// cheapCopy is about as many bytes as a GPU copies in the time of one remapping.
const cheapCopy = 8 * mib

// worthWidening reports whether to move a few blocks rather than back a window.
func (h *heap) worthWidening(q *request, w window) bool {
	if h.total.Reserved+w.need <= h.allowance(q) || h.updates() != Allow {
		return false
	}
	return q.size <= cheapCopy || h.excess(q, w) > 0
}

// fromOwnPage serves a request with an allocation of its own, beside pools of
// address ranges, whose idle chunks make way for it.
func (h *heap) fromOwnPage(q *request) (*span, error) {
	if h.padded+q.size > q.limit {
		return nil, ErrOutOfMemory
	}
	for tried, again := 0, true; again; tried++ {
		var err error
		again, err = h.makeRoom(q, window{need: q.size}, tried)
		if err != nil {
			return nil, err
		}
	}
	if h.updates() == Allow {
		if err := h.unback(h.idleChunks(h.total.Reserved+q.size-h.allowance(q), nil)); err != nil {
			return nil, err
		}
	}
	return h.fromNewPage(q.pool, q.line, q.size, q.size)
}

// excess returns by how much backing a window would exceed the allowance, after
// all idle chunks have gone into it.
func (h *heap) excess(q *request, w window) int {
	excess := h.total.Reserved + w.need - h.allowance(q)
	if excess > 0 && h.updates() == Allow {
		excess -= h.idleBeside(w, excess)
	}
	return excess
}

// makeRoom tries the next remedy if backing a window would exceed the allowance,
// and reports whether it did, in which case the window is void. Otherwise it
// fails unless the window can be backed within the limit.
func (h *heap) makeRoom(q *request, w window, tried int) (again bool, err error) {
	excess := h.excess(q, w)
	if excess <= 0 {
		return false, nil
	}
	// Compaction looks at every block, so it has to gain enough to last, and one
	// that fails puts off the next.
	reserved, margin := h.allowance(q)+excess, h.slack(q.size)/4
	promising := reserved > h.compactAbove && h.total.Reserved-h.padded > margin
	if h.updates() == Allow && h.held < h.total.Live && (promising || q.thorough) {
		// The remedies go round twice, and spare no copies the second time.
		q.thorough = q.thorough || tried >= len(remedies)
		if tried < 2*len(remedies) {
			h.work.Plans++
			return true, h.apply(remedies[tried%len(remedies)], q, excess+max(margin, device.Granule))
		}
		if reserved <= q.limit {
			h.compactAbove = reserved + margin
		}
	}
	if reserved > q.limit {
		return false, ErrOutOfMemory
	}
	return false, nil
}

// apply runs a remedy. Free spans of several timelines are joined before and
// after it, since a chunk is idle only within one span.
func (h *heap) apply(r remedy, q *request, want int) error {
	if err := h.joinAllSeams(q.line); err != nil {
		return err
	}
	if err := r(h, q, want); err != nil {
		return err
	}
	return h.joinAllSeams(q.line)
}
