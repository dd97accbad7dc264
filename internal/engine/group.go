package engine

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/schedule"
)

const worldID = 1

// Group is the state of one communicator. A peer's frame can create it before
// this rank has, and it then has no members.
type Group struct {
	e       *Engine
	id      uint64
	members []int // world ranks
	me      int
	stamp   uint32 // me, as frames carry it

	err      error
	reported bool // a call has returned err
	failed   chan struct{}
	tolerant bool  // sends and receives outlive other members
	lost     error // the first of those to die
	dispute  *dispute
	freed    time.Duration // when this rank did that

	seq      uint64 // collectives started
	meetings uint64
	inCall   bool // a blocking collective
	topology *schedule.Topology
	plans    *[planSlots]*plan

	ops     int  // unfinished
	mail    int  // unexpected messages
	indexes uint // the wildcard indexes kept for them
}

// Rank is this rank's number in the group.
func (g *Group) Rank() int { return g.me }

// Members returns the world ranks, which the caller must not change.
func (g *Group) Members() []int { return g.members }

// ID is the same on all members, and differs between groups.
func (g *Group) ID() uint64 { return g.id }

// seqOf recovers the number of a collective near the latest from its tag.
func (g *Group) seqOf(tag int) uint64 { return g.seq + uint64(int32(uint32(tag)-uint32(g.seq))) }

// find returns the group of a frame.
func (e *Engine) find(id uint64) *Group {
	if e.recent.id == id {
		return e.recent
	}
	g := e.groups[id]
	if g == nil {
		g = &Group{e: e, id: id, indexes: 1<<exactly | 1<<anything}
		e.groups[id] = g
	}
	e.recent = g
	return g
}

func (e *Engine) define(id uint64, members []int, me int, tolerant bool) *Group {
	g := e.find(id)
	g.members, g.me, g.stamp, g.tolerant = members, me, uint32(me)<<sourceShift, tolerant
	if g.err == nil {
		g.err = e.ended
	}
	for i, rank := range members {
		if p := e.peers[rank]; p != nil && p.err != nil {
			e.loseMember(g, i)
		}
	}
	return g
}

// Derive makes a group of some members of g, given by their ranks in g. They all
// call it between the same collectives and meetings of g, with the same label.
func (g *Group) Derive(label int, ranks []int, tolerant bool) *Group {
	g.e.lock()
	defer g.e.mu.Unlock()
	return g.derive(ranks, tolerant, g.seq, uint64(label))
}

// Survive is Derive after a meeting, when the members may differ in how many
// collectives they started.
func (g *Group) Survive(meeting uint64, ranks []int) *Group {
	g.e.lock()
	defer g.e.mu.Unlock()
	return g.derive(ranks, g.tolerant, meeting)
}

func (g *Group) derive(ranks []int, tolerant bool, origin ...uint64) *Group {
	members := g.members
	if len(ranks) < len(members) || !slices.IsSorted(ranks) {
		members = make([]int, len(ranks))
		for i, rank := range ranks {
			members[i] = g.members[rank]
		}
	}
	h := fnv.New64a()
	_ = binary.Write(h, binary.LittleEndian, append(origin, g.id)) // a hash takes everything
	return g.e.define(h.Sum64(), members, slices.Index(ranks, g.me), tolerant)
}

// NextMeeting numbers the group's meetings on the control plane.
func (g *Group) NextMeeting() (uint64, error) {
	g.e.lock()
	defer g.e.mu.Unlock()
	g.meetings++
	return g.meetings, g.e.ended
}

// Err says why the group failed, or is nil.
func (g *Group) Err() error {
	g.e.lock()
	defer g.e.mu.Unlock()
	g.reported = g.err != nil
	return g.err
}

// Done returns a channel that is closed when the group fails.
func (g *Group) Done() <-chan struct{} {
	g.e.lock()
	defer g.e.mu.Unlock()
	if g.failed == nil {
		if g.failed = make(chan struct{}); g.err != nil {
			close(g.failed)
		}
	}
	return g.failed
}

// Failed lists the members known to be dead.
func (g *Group) Failed() (ranks []int) {
	g.e.lock()
	defer g.e.mu.Unlock()
	for i, rank := range g.members {
		if p := g.e.peers[rank]; p != nil && p.err != nil {
			ranks = append(ranks, i)
		}
	}
	return ranks
}

// Position counts the collectives started on the group with an id.
func (e *Engine) Position(id uint64) uint64 {
	e.lock()
	defer e.mu.Unlock()
	if g := e.groups[id]; g != nil {
		return g.seq
	}
	return 0
}
