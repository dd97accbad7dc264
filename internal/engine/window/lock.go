package window

import "slices"

// A part has one lock, which one rank holds exclusively or several share. Ranks get it in
// the order in which they asked, so none starves, unless one asks to go ahead.

type lockState struct {
	holders   int32
	waiting   int32
	exclusive bool
	_         [7]byte // aligns the claims
}

// claim is a rank's hold on the lock, or its place in the queue.
type claim struct {
	token     uint64
	exclusive bool
	waits     bool
	holds     bool
}

// Grant says that a rank now holds the lock for which it asked with a token.
type Grant struct {
	Rank  int
	Token uint64
}

// Lock queues a rank that neither holds the lock nor waits for it. It appends to grants if
// the rank gets it at once.
func (p *Part) Lock(rank int, exclusive bool, token uint64, grants []Grant) (_ []Grant, ok bool) {
	return p.enqueue(rank, claim{token: token, exclusive: exclusive, waits: true}, false, grants)
}

// LockAhead is Lock for a shared hold, at the head of the queue.
func (p *Part) LockAhead(rank int, token uint64, grants []Grant) (_ []Grant, ok bool) {
	return p.enqueue(rank, claim{token: token, waits: true}, true, grants)
}

func (p *Part) enqueue(rank int, wanted claim, ahead bool, grants []Grant) (_ []Grant, ok bool) {
	c := p.control
	if !c.lock.take() {
		return grants, false
	}
	defer c.lock.release()
	place := c.waiting
	if ahead {
		place = 0
	}
	copy(p.queue[place+1:], p.queue[place:c.waiting])
	p.claims[rank], p.queue[place] = wanted, int32(rank)
	c.waiting++
	return p.admit(grants), true
}

// Unlock ends a rank's hold, or takes it out of the queue. It appends the ranks that get
// the lock to grants.
func (p *Part) Unlock(rank int, grants []Grant) (_ []Grant, ok bool) {
	c := p.control
	if !c.lock.take() {
		return grants, false
	}
	defer c.lock.release()
	switch mine := p.claims[rank]; {
	case mine.holds:
		c.holders--
	case mine.waits:
		i := slices.Index(p.queue[:c.waiting], int32(rank))
		p.dequeue(i, i+1)
	}
	p.claims[rank] = claim{}
	return p.admit(grants), true
}

// admit gives the lock to the ranks at the head of the queue that can hold it now.
func (p *Part) admit(grants []Grant) []Grant {
	c, admitted := p.control, 0
	for _, rank := range p.queue[:c.waiting] {
		next := &p.claims[rank]
		if c.holders > 0 && (c.exclusive || next.exclusive) {
			break
		}
		next.waits, next.holds = false, true
		c.exclusive = next.exclusive
		c.holders++
		admitted++
		grants = append(grants, Grant{int(rank), next.token})
	}
	p.dequeue(0, admitted)
	return grants
}

func (p *Part) dequeue(from, to int) {
	copy(p.queue[from:], p.queue[to:p.control.waiting])
	p.control.waiting -= int32(to - from)
}

// Holders lists the ranks that hold the lock, or none if that cannot be told now.
func (p *Part) Holders() (ranks []int) {
	if !p.control.lock.take() {
		return nil
	}
	defer p.control.lock.release()
	for rank, c := range p.claims {
		if c.holds {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}
