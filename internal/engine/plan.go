package engine

import (
	"slices"

	"github.com/rankwire/rankwire/internal/schedule"
)

// plan is a schedule that is kept for the next call with the same problem.
type plan struct {
	schedule.Schedule
	problem schedule.Problem
	users   int
}

const planSlots = 16

// Topology describes the group to package schedule.
func (g *Group) Topology() *schedule.Topology {
	if g.topology == nil {
		g.topology = g.e.topology(g)
	}
	return g.topology
}

func (g *Group) planFor(c *Call) *plan {
	if g.plans == nil {
		g.plans = new([planSlots]*plan)
	}
	slot := &g.plans[(uint64(c.Count<<7|int(c.Kind)<<2|int(c.Alias))*0x9e3779b97f4a7c15>>60+uint64(c.Root))%planSlots]
	p := *slot
	switch {
	case c.Choice.Algorithm != nil:
		p = new(plan)
		p.BuildWith(g.Topology(), &c.Problem, c.Choice)
		return p
	case p != nil && p.solves(&c.Problem):
		return p
	case p == nil || p.users > 0:
		p = new(plan)
		*slot = p
	}
	kept := &p.problem
	kept.Shape = c.Shape
	kept.DstCounts, kept.SrcCounts = append(kept.DstCounts[:0], c.DstCounts...), append(kept.SrcCounts[:0], c.SrcCounts...)
	kept.In, kept.Out = append(kept.In[:0], c.In...), append(kept.Out[:0], c.Out...)
	p.Build(g.Topology(), &c.Problem)
	return p
}

func (p *plan) solves(q *schedule.Problem) bool {
	k := &p.problem
	// Field by field: a wide load of narrow stores just made would stall.
	if k.Count != q.Count || k.Kind != q.Kind || k.Root != q.Root || k.Alias != q.Alias || k.ElemSize != q.ElemSize || k.Ordered != q.Ordered {
		return false
	}
	return !q.Kind.Varies() || slices.Equal(k.DstCounts, q.DstCounts) && slices.Equal(k.SrcCounts, q.SrcCounts) &&
		slices.Equal(k.In, q.In) && slices.Equal(k.Out, q.Out)
}
