package ring

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
)

// planResidents gives as many of the groups that qualify a place on the device as
// the budget and the arena allow, and returns the blocks without and with one.
func (r *Ring) planResidents() (streamed, resident []int, err error) {
	p, slots, size := r.pool, r.schedule.slots, r.layout.size()
	r.groups = r.qualifying()
	room := p.room()

	// The ring's places from before a reset are taken out, where nothing evicts them.
	p.mu.Lock()
	want := r.share(room)
	places := slices.Collect(maps.Values(r.residents))
	r.residents = map[int]*place{}
	r.chargeResidents(want*size - r.residentBytes)
	p.trim()
	p.mu.Unlock()

	places, err = r.addPlaces(places, want)
	groups, _ := pick(r.groups, min(len(places), want)/slots)
	resident = r.blocksOf(groups)
	err = errors.Join(err, r.install(resident, places, want))
	for block := range r.schedule.blocks {
		if _, found := slices.BinarySearch(resident, block); !found {
			streamed = append(streamed, block)
		}
	}
	return streamed, resident, err
}

// growResidents gives more groups a place on the device, if the ring's share has
// grown. It completes broken groups first.
func (r *Ring) growResidents() error {
	p, slots := r.pool, r.schedule.slots
	if len(r.groups) == 0 {
		return nil
	}
	room := p.room()

	p.mu.Lock()
	var blocks, absent []int
	more := r.share(room) - len(r.residents)
	for i := 0; more > 0 && i < len(r.groups); i++ {
		missing := slices.DeleteFunc(r.blocksOf(r.groups[i:i+1]), func(block int) bool { return r.residents[block] != nil })
		if len(missing) == slots {
			absent = append(absent, r.groups[i])
		} else if len(missing) <= more {
			blocks = append(blocks, missing...)
			more -= len(missing)
		}
	}
	groups, _ := pick(absent, max(more, 0)/slots)
	blocks = append(blocks, r.blocksOf(groups)...)
	r.chargeResidents(len(blocks) * r.layout.size())
	p.trim()
	p.mu.Unlock()

	want := len(blocks)
	places, err := r.addPlaces(nil, want)
	short := roundUp(want-len(places), slots) // whole groups are left out
	return errors.Join(err, r.install(blocks[:max(want-short, 0)], places, want))
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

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

func (r *Ring) blocksOf(groups []int) (blocks []int) {
	for _, group := range groups {
		for i := range r.schedule.slots {
			blocks = append(blocks, group*r.schedule.slots+i)
		}
	}
	return blocks
}

// room returns how much more the arena can give, less what it may lose to rounding.
// Asking for more would only evict other blocks.
func (p *Pool) room() int { return p.arena.Available() - 2*device.Granule }

// share returns how many resident blocks the ring should have, with the pool
// locked. Rings of lower priority make way for them.
func (r *Ring) share(room int) int {
	p, slots := r.pool, r.schedule.slots
	budget := p.budget
	for _, other := range p.rings {
		if other != r && other.options.Priority >= r.options.Priority {
			budget -= other.residentBytes
		} else {
			room += other.residentBytes
		}
	}
	return min(len(r.groups), max(min(budget, room), 0)/max(r.layout.size(), 1)/slots) * slots
}

// addPlaces allocates until there are want places or the arena has no more.
func (r *Ring) addPlaces(places []*place, want int) ([]*place, error) {
	for len(places) < want {
		pl, err := r.newPlace()
		if errors.Is(err, arena.ErrOutOfMemory) || errors.Is(err, arena.ErrForbidden) {
			break // the rest stream
		} else if err != nil {
			return places, err
		}
		places = append(places, pl)
	}
	return places, nil
}

// install makes blocks resident, though not yet filled, and frees the places that
// are left over. The budget has been charged for claimed blocks.
func (r *Ring) install(blocks []int, places []*place, claimed int) (err error) {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	for i, block := range blocks {
		places[i].view(&r.layout)
		places[i].filled = false
		r.residents[block] = places[i]
	}
	for _, pl := range places[len(blocks):] {
		err = errors.Join(err, pl.free())
	}
	r.chargeResidents((len(blocks) - claimed) * r.layout.size())
	return err
}

// recovery decides when the budget that evictions took comes back. A workload that
// needs the memory once in every pass would have blocks come and go each time, so
// an eviction soon after a recovery doubles the wait for the next.
type recovery struct {
	changes int // calls of SetResidentBytes
	wait    int // passes to leave out after an eviction
	left    int // of those
	age     int // 1 + the passes since the budget last came back, or 0 after an eviction
}

const maxRecoveryWait = 64

func (c *recovery) noteEviction() {
	if c.age > c.wait+2 {
		c.wait = 0
	} else if c.age > 0 {
		c.wait = min(2*c.wait+1, maxRecoveryWait)
	}
	c.left, c.age = c.wait, 0
}

// endPass gives back as much of the budget as the arena has room for.
func (p *Pool) endPass() {
	room := p.room()
	p.mu.Lock()
	defer p.mu.Unlock()
	c := &p.recovery
	budget := min(p.cfg.ResidentBytes, p.resident+room)
	switch {
	case c.left > 0:
		c.left--
	case budget > p.budget:
		p.budget, c.age = budget, 1
	case c.age > 0:
		c.age++
	}
}

// regrow is called whenever the schedule moves to another block. Once in a pass,
// and after the budget was set, it lets the rings have more resident blocks.
func (s *Schedule) regrow() error {
	p := s.pool
	p.mu.Lock()
	changes, unused := p.recovery.changes, p.cfg.ResidentBytes == 0
	p.mu.Unlock()
	s.steps++
	if unused || s.steps < s.order.len() && changes == s.budgetSeen {
		return nil
	}
	s.steps, s.budgetSeen = 0, changes
	p.endPass()
	byPriority := func(a, b *Ring) int { return cmp.Compare(b.options.Priority, a.options.Priority) }
	for _, r := range slices.SortedStableFunc(slices.Values(s.rings), byPriority) {
		if err := r.growResidents(); err != nil {
			return err
		}
	}
	return nil
}
