package ring

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
)

// SetResidentBytes changes [Config.ResidentBytes], and forgets what evictions
// have taken off it. Resident blocks beyond the new budget go at once, except
// that a running one goes when its schedule moves on. A larger budget is used
// from a ring's next store after a reset.
func (p *Pool) SetResidentBytes(n int) error {
	if n < 0 {
		return fmt.Errorf("ring: %w: %d resident bytes", ErrInvalid, n)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.budget = n
	p.trim()
	return nil
}

// Evict frees about need bytes of resident blocks, lowest priority first, and
// returns the bytes that it really freed, by which it lowers the budget. The
// blocks stream again. It spares running blocks, and does nothing while a graph
// records. The arena calls it before it runs out of memory.
func (p *Pool) Evict(need int) (freed int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.resident
	for _, r := range p.rings {
		left := func() int { return need - (before - p.resident) }
		if spared := r.shed(left(), false); spared > 0 {
			r.shed(left(), false)
		}
	}
	freed = before - p.resident
	p.budget = max(p.budget-freed, 0)
	return freed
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
			if block == r.schedule.running || slices.Contains(r.schedule.storing[:], block) || pl.memory.Free() != nil {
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
	if n -= before - r.residentBytes; n > 0 && len(whole) > 0 {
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

// planResidents gives as many of the groups that qualify a place on the device
// as the budget and the arena allow, and returns the other blocks.
func (r *Ring) planResidents() (streamed []int, err error) {
	p, slots, size := r.pool, r.schedule.slots, r.layout.size()
	groups := r.qualifying()
	places, want := r.claimResidents(len(groups))
	for len(places) < want && err == nil {
		var pl *place
		if pl, err = r.newPlace(); err == nil {
			places = append(places, pl)
		}
	}
	if errors.Is(err, arena.ErrOutOfMemory) {
		err = nil // the rest stream
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	keep := min(len(places), want) / slots
	r.residents = map[int]*place{}
	for i := range spread(keep, len(groups)) {
		for j, pl := range places[:slots] {
			pl.view(&r.layout)
			pl.filled = false
			r.residents[groups[i]*slots+j] = pl
		}
		places = places[slots:]
	}
	for _, pl := range places {
		err = errors.Join(err, pl.memory.Free())
	}
	r.chargeResidents(len(r.residents)*size - r.residentBytes)
	for block := range r.schedule.blocks {
		if r.residents[block] == nil {
			streamed = append(streamed, block)
		}
	}
	return streamed, err
}

// qualifying returns the whole groups in which every block may stay on the device.
func (r *Ring) qualifying() (groups []int) {
	slots, may := r.schedule.slots, r.options.MayReside
	for group := range r.schedule.blocks / slots {
		ok := r.layout.size() > 0
		for i := 0; ok && may != nil && i < slots; i++ {
			ok = may(group*slots + i)
		}
		if ok {
			groups = append(groups, group)
		}
	}
	return groups
}

// claimResidents takes the ring's share of the budget, from rings of lower
// priority if need be. It returns the places that the ring had, which nothing
// can evict now, and how many it should have.
func (r *Ring) claimResidents(groups int) (places []*place, want int) {
	p, slots, size := r.pool, r.schedule.slots, max(r.layout.size(), 1)
	// Asking the arena for more than it has would only evict other blocks.
	room := p.arena.Available() - 2*device.Granule
	p.mu.Lock()
	defer p.mu.Unlock()
	budget := p.budget
	for _, other := range p.rings {
		if other != r && other.options.Priority >= r.options.Priority {
			budget -= other.residentBytes
		} else {
			room += other.residentBytes
		}
	}
	want = min(groups, max(min(budget, room), 0)/size/slots) * slots
	places, r.residents = slices.Collect(maps.Values(r.residents)), nil
	r.chargeResidents(want*size - r.residentBytes)
	p.trim()
	return places, want
}
