package ring

import (
	"fmt"
	"maps"
	"slices"
)

// SetResidentBytes changes [Config.ResidentBytes], and forgets what evictions
// have taken off it. Resident blocks beyond the new budget go at once, except
// that a running one goes when its schedule moves on. A larger budget is used
// from then on too: each new resident block is filled when it is next fetched.
func (p *Pool) SetResidentBytes(n int) error {
	if n < 0 {
		return fmt.Errorf("ring: %w: %d resident bytes", ErrInvalid, n)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cfg.ResidentBytes, p.budget = n, n
	p.recovery = recovery{changes: p.recovery.changes + 1}
	p.trim()
	return nil
}

// Evict frees about need bytes of resident blocks, lowest priority first, and
// returns the bytes that it really freed, by which it lowers the budget. The
// blocks stream again, until a pass ends with room for them in the arena.
// It spares running blocks, and does nothing while a graph
// records. The arena calls it before it runs out of memory.
func (p *Pool) Evict(need int) (freed int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.resident
	for _, r := range p.rings {
		left := func() int { return need - (before - p.resident) }
		spared := r.shed(left(), false)
		if spared > 0 { // others have to go in their stead
			r.shed(left(), false)
		}
	}
	freed = before - p.resident
	p.budget = max(p.budget-freed, 0)
	if freed > 0 {
		p.recovery.noteEviction()
	}
	return freed
}

// evictable returns the most that Evict could free now.
func (p *Pool) evictable() (bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recording > 0 {
		return 0
	}
	for _, r := range p.rings {
		for block, pl := range r.residents {
			if !r.schedule.needs(block) {
				bytes += pl.buffer.Len
			}
		}
	}
	return bytes
}

// needs reports whether a call may be using a block, with the pool locked.
func (s *Schedule) needs(block int) bool {
	return block == s.running || slices.Contains(s.storing[:], block)
}

// countRecording notes that a graph starts to record, or with -1 that it ends.
func (p *Pool) countRecording(delta int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recording += delta
	p.trim()
}

// trim evicts what is beyond the budget, with the pool locked. A running block
// that should go is left for the next call, and no other goes in its stead.
func (p *Pool) trim() {
	spared := 0
	for _, r := range p.rings {
		spared += r.shed(p.resident-spared-p.budget, true)
	}
}

// shed evicts n bytes or more if it can, with the pool locked: first what is
// left of broken groups, then whole groups, evenly spaced. It returns the bytes
// of the blocks that it chose and had to spare; if patient, those in
// broken groups count towards n.
func (r *Ring) shed(n int, patient bool) (spared int) {
	if n <= 0 || len(r.residents) == 0 || r.pool.recording > 0 {
		return 0
	}
	slots, before := r.schedule.slots, r.residentBytes
	members := map[int]int{}
	for block := range r.residents {
		members[block/slots]++
	}
	evict := func(group int) {
		for block := group * slots; block < (group+1)*slots; block++ {
			pl := r.residents[block]
			if pl == nil {
				continue
			}
			if r.schedule.needs(block) {
				spared += pl.buffer.Len
				continue
			}
			if err := pl.free(); err != nil {
				spared += pl.buffer.Len
				continue
			}
			delete(r.residents, block)
			r.chargeResidents(-pl.buffer.Len)
			r.counters.evictions.Add(1)
		}
	}
	var whole []int
	for _, group := range slices.Sorted(maps.Keys(members)) {
		if members[group] < slots {
			evict(group)
		} else {
			whole = append(whole, group)
		}
	}
	if patient {
		n -= spared
	}
	n -= before - r.residentBytes
	if n > 0 && len(whole) > 0 {
		groupBytes := slots * r.residents[whole[0]*slots].buffer.Len
		for i := range spread(min((n-1)/groupBytes+1, len(whole)), len(whole)) {
			evict(whole[i])
		}
	}
	return spared
}

func (r *Ring) chargeResidents(bytes int) {
	r.residentBytes += bytes
	r.pool.resident += bytes
}

func (r *Ring) isResident(block int) bool {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	pl := r.residents[block]
	return pl != nil && pl.filled
}
