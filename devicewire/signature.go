package devicewire

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/internal/digest"
	"github.com/rankwire/rankwire/internal/reduce"
)

// A signature is what all ranks of a collective must agree on.
type signature struct {
	kind    Kind
	element element
	op      reduce.Op
	root    int
	count   int

	sendCounts, recvCounts []int // of Alltoallv
}

func (s signature) String() string {
	text := s.kind.String()
	if s.element.Size > 0 {
		text += fmt.Sprintf(" of %v", s.element)
	}
	if s.kind < kindAlltoallv {
		text += fmt.Sprintf(", count %d", s.count)
	}
	if s.op != 0 {
		text += fmt.Sprintf(", %v", s.op)
	}
	if s.kind == KindBcast || s.kind == KindReduce {
		text += fmt.Sprintf(", root %d", s.root)
	}
	return text
}

// compare returns nil on all ranks, or an error on all. Nothing has been queued
// yet, so a problem or a disagreement leaves the group usable.
func (g *Group) compare(ctx context.Context, s signature, problem error) error {
	own := digest.Mix(0, uint64(s.kind), s.element.Type, s.element.Size, uint64(s.op), uint64(s.root), uint64(s.count))
	g.digest = [3]uint64{own, 0, 0}
	if problem != nil {
		g.digest[1] = 1
	} else {
		// Each count is added at its sender and subtracted at its receiver.
		for peer := range s.sendCounts {
			g.digest[2] += digest.Mix(0, uint64(g.Rank()), uint64(peer), uint64(s.sendCounts[peer]))
			g.digest[2] -= digest.Mix(0, uint64(peer), uint64(g.Rank()), uint64(s.recvCounts[peer]))
		}
	}
	if err := collective.Allreduce(ctx, g.site.Link, g.digest[:], g.digest[:], collective.Sum); err != nil {
		return g.fail(err)
	}
	if g.digest == [3]uint64{own * uint64(g.Size()), 0, 0} {
		return nil
	}
	return g.explain(ctx, s, problem)
}

// A testimony is one rank's side of a disagreement.
type testimony struct {
	Call    string `msgpack:"call"`
	Problem string `msgpack:"problem"`
	Sends   []int  `msgpack:"sends"`
	Recvs   []int  `msgpack:"recvs"`
}

func (g *Group) explain(ctx context.Context, s signature, problem error) error {
	all, err := collective.AllgatherValue(ctx, g.site.Link, testimony{s.String(), reasonOf(problem), slices.Clone(s.sendCounts), slices.Clone(s.recvCounts)})
	if err != nil {
		return g.fail(err)
	}
	host := g.comm.Host
	if problem != nil {
		return fmt.Errorf("devicewire: %v: rank %d on %s: %w", s.kind, g.Rank(), host(g.Rank()), problem)
	}
	for rank, t := range all {
		if t.Problem != "" {
			return fmt.Errorf("devicewire: %v: %w: rank %d on %s: %s", s.kind, ErrRefused, rank, host(rank), t.Problem)
		}
	}
	for rank, t := range all {
		if t.Call != all[0].Call {
			return fmt.Errorf("devicewire: %w: rank 0 on %s calls %s, but rank %d on %s calls %s",
				collective.ErrMismatch, host(0), all[0].Call, rank, host(rank), t.Call)
		}
	}
	for from, t := range all {
		for to, count := range t.Sends {
			if expected := all[to].Recvs[from]; count != expected {
				return fmt.Errorf("devicewire: %w: in %v rank %d on %s sends %d elements, but rank %d on %s expects %d",
					collective.ErrMismatch, s.kind, from, host(from), count, to, host(to), expected)
			}
		}
	}
	return fmt.Errorf("devicewire: %w: in %v", collective.ErrMismatch, s)
}
