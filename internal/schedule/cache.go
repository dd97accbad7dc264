package schedule

import (
	"slices"

	"github.com/rankwire/rankwire/internal/slots"
)

// Cache keeps the schedules of one communicator for later calls with the same problem.
type Cache struct {
	topology *Topology
	plans    slots.Table[Plan]
}

// Plan is a schedule that is in use or cached.
type Plan struct {
	Schedule
	problem Problem
	users   int
	version int
}

// NewCache returns an empty cache.
func NewCache(t *Topology) *Cache { return &Cache{topology: t} }

// Topology returns the one that the schedules are for.
func (c *Cache) Topology() *Topology { return c.topology }

// Get returns the cheapest schedule for p, which stays as it is until Release.
func (c *Cache) Get(p *Problem) *Plan {
	key := uint64(p.Count<<7|int(p.Kind)<<2|int(p.Alias)) + uint64(p.Root)<<40
	for _, plan := range c.plans.Of(key) {
		if plan != nil && plan.solves(p) {
			plan.users++
			return plan
		}
	}
	slot := c.plans.Victim(key)
	c.rebuild(slot, p)
	(*slot).users++
	return *slot
}

// Forced is Get for a given algorithm, and is not cached.
func (c *Cache) Forced(p *Problem, choice Choice) *Plan {
	plan := &Plan{users: 1}
	plan.BuildWith(c.topology, p, choice)
	return plan
}

// Version changes when the plan's memory is reused for another problem.
func (p *Plan) Version() int { return p.version }

// Reuse is Get for a plan that it has returned before. It reports false if the version has changed.
func (p *Plan) Reuse(version int) bool {
	if p.version != version {
		return false
	}
	p.users++
	return true
}

// HasCounts reports whether the plan's problem cuts its buffers so.
func (p *Plan) HasCounts(dst, src []int) bool {
	return slices.Equal(p.problem.DstCounts, dst) && slices.Equal(p.problem.SrcCounts, src)
}

// Release ends one use of the plan.
func (p *Plan) Release() { p.users-- }

// rebuild reuses the memory of the plan in a slot, unless a collective still runs it.
func (c *Cache) rebuild(slot **Plan, p *Problem) {
	if *slot == nil || (*slot).users > 0 {
		*slot = new(Plan)
	}
	(*slot).version++
	kept := &(*slot).problem
	kept.Shape, kept.Bridge = p.Shape, p.Bridge
	kept.DstCounts, kept.SrcCounts = append(kept.DstCounts[:0], p.DstCounts...), append(kept.SrcCounts[:0], p.SrcCounts...)
	kept.In, kept.Out = append(kept.In[:0], p.In...), append(kept.Out[:0], p.Out...)
	(*slot).Build(c.topology, p)
}

func (p *Plan) solves(q *Problem) bool {
	k := &p.problem
	// Field by field: a wide load of narrow stores just made would stall.
	if k.Count != q.Count || k.Kind != q.Kind || k.Root != q.Root || k.Alias != q.Alias || k.ElemSize != q.ElemSize || k.Ordered != q.Ordered || k.Strided != q.Strided {
		return false
	}
	return !q.Kind.Varies() || p.HasCounts(q.DstCounts, q.SrcCounts) && slices.Equal(k.In, q.In) && slices.Equal(k.Out, q.Out) && k.Bridge == q.Bridge
}
