package engine

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
)

// The calls here make, inspect and free communicators.

// Rank is this rank's number in the communicator.
func (c *Comm) Rank() int { return c.rank }

// Members returns the world ranks, which the caller must not change.
func (c *Comm) Members() []int { return c.members }

// ID is the same on all members, and differs between communicators.
func (c *Comm) ID() uint64 { return c.id }

// Reserve prepares for a communicator that the next collective on c makes. Its members
// give the same color. The caller then calls Define on the result, or Free.
func (c *Comm) Reserve(color int) *Comm {
	c.engine.lock.Lock()
	defer c.engine.lock.Unlock()
	return c.reserveChild(c.started+1, uint64(color))
}

// ReserveSurvivors is Reserve for a communicator that a meeting makes. Its members may
// differ in how many collectives they have started.
func (c *Comm) ReserveSurvivors(meeting uint64) *Comm {
	c.engine.lock.Lock()
	defer c.engine.lock.Unlock()
	return c.reserveChild(meeting)
}

// ReserveGroup is Reserve for the index-th group of an intercommunicator c, which is reserved itself.
// The group fails whenever c does, so that a call that uses both leaves no member waiting.
func (c *Comm) ReserveGroup(index int) *Comm {
	c.engine.lock.Lock()
	defer c.engine.lock.Unlock()
	c.group = c.reserveChild(0, uint64(index)) // collectives count from 1
	return c.group
}

// ReserveNamed is Reserve for a communicator with no parent. The world rank that has founded it
// gives no other the same serial number.
func (e *Engine) ReserveNamed(founder int, serial uint64) *Comm {
	e.lock.Lock()
	defer e.lock.Unlock()
	return e.comms.world.reserveChild(0, uint64(founder), serial)
}

func (c *Comm) reserveChild(origin ...uint64) *Comm {
	h := fnv.New64a()
	_ = binary.Write(h, binary.LittleEndian, append(origin, c.id)) // a hash takes everything
	return c.engine.comms.reserve(h.Sum64())
}

// Define gives a reserved communicator its members, as ranks of its parent.
func (c *Comm) Define(parent *Comm, ranks []int, tolerant bool) {
	e := c.engine
	e.lock.Lock()
	defer e.leave()
	c.members, c.rank, c.tolerant = parent.members, slices.Index(ranks, parent.rank), tolerant
	if len(ranks) < len(parent.members) || !slices.IsSorted(ranks) {
		c.members = make([]int, len(ranks))
		for i, rank := range ranks {
			c.members[i] = parent.members[rank]
		}
	}
	if e.comms.ended != nil {
		e.failures.fail(c, e.comms.ended)
	}
	for i, rank := range c.members {
		if e.peers.dead(rank) != nil {
			e.failures.loseMember(c, i)
		}
	}
}

// Tolerant reports whether sends and receives outlive the death of other members.
func (c *Comm) Tolerant() bool { return c.tolerant }

// Err says why calls on the communicator fail, or is nil.
func (c *Comm) Err() error {
	c.engine.lock.Lock()
	defer c.engine.lock.Unlock()
	c.reported = c.err != nil
	return c.err
}

// Done returns a channel that is closed when the communicator fails or is freed.
func (c *Comm) Done() <-chan struct{} {
	c.engine.lock.Lock()
	defer c.engine.lock.Unlock()
	if c.done == nil {
		c.done = make(chan struct{})
		if c.err != nil {
			close(c.done)
		}
	}
	return c.done
}

// Failed lists the members known to be dead.
func (c *Comm) Failed() []int {
	c.engine.lock.Lock()
	defer c.engine.lock.Unlock()
	return c.deadMembers()
}

func (c *Comm) deadMembers() (ranks []int) {
	for i, rank := range c.members {
		if c.engine.peers.dead(rank) != nil {
			ranks = append(ranks, i)
		}
	}
	return ranks
}

// Revoke fails the communicator on all its ranks, unless it has failed or was freed.
func (c *Comm) Revoke(cause error) {
	e := c.engine
	e.enter()
	if c.err == nil {
		e.failures.revoke(c, cause)
	}
	e.conclude("Revoke", 0, -1, 0)
}

// Free ends this rank's use of the communicator. It withdraws the receives that have
// matched nothing and drops the messages that none has taken. If any other call is
// unfinished, it revokes the communicator.
func (c *Comm) Free() {
	e := c.engine
	e.lock.Lock()
	defer e.leave()
	e.failures.free(c, e.clock.Now())
}

// RankFailed takes the control plane's word that a rank is dead.
func (e *Engine) RankFailed(rank int, cause error) {
	e.lock.Lock()
	defer e.leave()
	if rank != e.cfg.Rank && e.comms.ended == nil {
		e.failures.lose(e.peers.get(rank), cause, false)
		e.waiters.WakePoller()
	}
}

// Abort fails every call, now and later.
func (e *Engine) Abort(cause error) {
	e.lock.Lock()
	defer e.lock.Unlock()
	e.failures.end(cause)
	e.waiters.Recheck()
}

// Position counts the collectives started on the communicator with an id.
func (e *Engine) Position(id uint64) uint64 {
	e.lock.Lock()
	defer e.lock.Unlock()
	if c := e.comms.byID[id]; c != nil {
		return c.started
	}
	return 0
}

// Ended says why every call fails, or is nil.
func (e *Engine) Ended() error {
	e.lock.Lock()
	defer e.lock.Unlock()
	return e.comms.ended
}
