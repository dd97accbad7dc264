package ring

// prefetch starts the copies of the running block and the window after it, for
// every ring, in the order in which they will be needed. It looks past resident
// blocks, so that the transfer stream has work while those run.
func (s *Schedule) prefetch() {
	s.round++
	for _, r := range s.rings {
		r.ahead = 0
		if r.count > 0 {
			r.prefetch(s.running)
		}
	}
	for step, active := 1, true; active && step < min(s.order.len()+1, s.window+2*s.slots); step++ {
		block := s.order.after(s.running, step)
		active = false
		for _, r := range s.rings {
			if r.count == 0 || r.ahead == s.window {
				continue
			}
			active = true
			if block != s.running && r.prefetch(block) {
				r.ahead++
			}
		}
	}
}

// prefetch claims a slot for a block, unless it needs none, and starts the copy
// if it can. If an earlier block has claimed the block's own slot, it becomes a
// guest in another, and moves later with a copy on the device, which is quick.
func (r *Ring) prefetch(block int) (needsSlot bool) {
	round, sl := r.schedule.round, r.slotOf(block)
	resident := r.isResident(block)
	if resident && !r.captured && !sl.inUse() { // a graph needs even a resident block in its slot
		return false
	}
	if sl.claimed == round {
		if resident || sl.block == block || !r.stored[block] {
			return !resident || r.captured
		}
		sl = r.guestSlot(block)
	}
	if sl == nil {
		return true
	}
	sl.claimed = round
	ready := r.stored[block] && !r.synchronous(block) && !r.writer.unfinished(block)
	if !resident && ready && sl.block != block && !sl.inUse() && sl.job.finished() {
		r.load(sl, block, nil)
	}
	return true
}

// guestSlot returns the slot in which a block is a guest, or else one that no
// earlier block needs, or nil.
func (r *Ring) guestSlot(block int) (best *slot) {
	if sl := r.guests[block]; sl != nil {
		return sl
	}
	for _, sl := range r.slots {
		if sl.claimed != r.schedule.round && (best == nil || sl.block == none) {
			best = sl
		}
	}
	return best
}
