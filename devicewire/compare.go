package devicewire

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/internal/digest"
)

// compare returns nil on all ranks if none has a problem and all make the same
// calls, and otherwise an error on all. Nothing has been queued yet, so that
// error leaves the group usable.
func (g *Group) compare(ctx context.Context, problem error, calls ...call) error {
	var own, problems, balance uint64
	if problem != nil {
		problems, calls = 1, calls[:1]
	}
	for i := range calls {
		c := &calls[i]
		op := uint64(c.Op)
		if c.Average {
			op = ^op
		}
		own = digest.Mix(own, uint64(c.Kind), c.element.Type, c.element.Size, op, uint64(c.Root), uint64(c.count()))
		switch {
		case problem != nil: // the counts may not be valid
		case c.Kind == kindAllgatherv:
			for _, count := range c.dstCounts {
				own = digest.Mix(own, uint64(count))
			}
		case c.Kind == kindAlltoallv:
			// Each count is added at its sender and subtracted at its receiver.
			for peer := range g.Size() {
				balance += digest.Mix(own, uint64(g.Rank()), uint64(peer), uint64(c.srcCounts[peer]))
				balance -= digest.Mix(own, uint64(peer), uint64(g.Rank()), uint64(c.dstCounts[peer]))
			}
		}
	}
	g.digest = [3]uint64{own, problems, balance}
	if err := collective.Allreduce(ctx, g.site.Link, g.digest[:], g.digest[:], collective.Sum); err != nil {
		if failed, ok := errors.AsType[*collective.OpError](err); ok {
			err = failed.Err // the program made no such Allreduce
		}
		return g.fail(err)
	}
	switch {
	case g.digest[1] != 0:
		return g.explainProblem(ctx, calls[0].Kind, problem)
	case g.digest != [3]uint64{own * uint64(g.Size()), 0, 0}:
		return g.explainMismatch(ctx, calls)
	}
	return nil
}

func (g *Group) explainProblem(ctx context.Context, kind Kind, problem error) error {
	err := collective.ShareError(ctx, g.site.Link, problem)
	if _, shared := err.(*collective.SharedError); !shared { //nolint:errorlint // one that is wrapped is problem, joined to a failure of Link
		return g.fail(err)
	}
	if problem != nil {
		return fmt.Errorf("devicewire: %v: %w", kind, err)
	}
	return fmt.Errorf("devicewire: %v: %w: %w", kind, ErrRefused, err)
}

// A callReport is one rank's call, as it travels to explain a mismatch.
type callReport struct {
	Text      string `msgpack:"text"`
	SrcCounts []int  `msgpack:"src_counts"`
	DstCounts []int  `msgpack:"dst_counts"`
}

func (g *Group) explainMismatch(ctx context.Context, calls []call) error {
	// A last entry tells a rank that prepares fewer calls from one that goes on.
	own := make([]callReport, len(calls)+1)
	own[len(calls)].Text = "nothing more"
	for i, c := range calls {
		own[i] = callReport{c.String(), append([]int(nil), c.srcCounts...), append([]int(nil), c.dstCounts...)}
	}
	all, err := collective.AllgatherValue(ctx, g.site.Link, own)
	if err != nil {
		return g.fail(err)
	}
	host := g.comm.Host
	for i, first := range all[0] {
		for rank := range all {
			if text := all[rank][i].Text; text != first.Text {
				return fmt.Errorf("devicewire: %w: rank 0 on %s calls %s, but rank %d on %s calls %s",
					collective.ErrMismatch, host(0), first.Text, rank, host(rank), text)
			}
		}
		for from := range all {
			for to, count := range all[from][i].SrcCounts {
				if expected := all[to][i].DstCounts[from]; count != expected {
					return fmt.Errorf("devicewire: %w: in %s rank %d on %s sends %d elements, but rank %d on %s expects %d",
						collective.ErrMismatch, first.Text, from, host(from), count, to, host(to), expected)
				}
			}
		}
	}
	return fmt.Errorf("devicewire: %w: in %s", collective.ErrMismatch, own[0].Text)
}
