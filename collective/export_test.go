package collective

import (
	"context"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

// EachAlgorithm runs a collective in every way that the selection table offers,
// calling reset before and check after each.
func EachAlgorithm[T any](ctx context.Context, c *Comm, kind string, dst, src []T, op Op, root int, reset func(), check func(name string) error) error {
	var k engine.Collective
	t, to, from := typeOf[T](), bufferOf(dst), bufferOf(src)
	switch kind {
	case "Barrier":
		call.Barrier(&k)
	case "Bcast":
		call.Bcast(&k, c.at, t, to, root)
	case "Reduce":
		call.Reduce(&k, c.at, t, to, from, op.op, root)
	case "Allreduce":
		call.Elementwise(&k, schedule.Allreduce, t, to, from, op.op)
	case "Scan":
		call.Elementwise(&k, schedule.Scan, t, to, from, op.op)
	case "Exscan":
		call.Elementwise(&k, schedule.Exscan, t, to, from, op.op)
	case "ReduceScatter":
		call.ReduceScatter(&k, c.at, t, to, from, op.op)
	case "Allgather":
		call.Allgather(&k, c.at, t, to, from)
	case "Alltoall":
		call.Alltoall(&k, c.at, t, to, from)
	case "Gather":
		call.Gather(&k, c.at, t, to, from, root)
	case "Scatter":
		call.Scatter(&k, c.at, t, to, from, root)
	}
	return eachChoice(ctx, c, &k, reset, check)
}

// EachViewReduction is EachAlgorithm for a ReduceView, or without a root an AllreduceView.
func EachViewReduction[T any](ctx context.Context, c *Comm, dst, src View[T], op Op, root int, reset func(), check func(name string) error) error {
	var k engine.Collective
	if root == NoRank {
		allreduceView(&k, c, dst, src, op)
	} else {
		reduceView(&k, c, dst, src, op, root)
	}
	return eachChoice(ctx, c, &k, reset, check)
}

func eachChoice(ctx context.Context, c *Comm, k *engine.Collective, reset func(), check func(name string) error) error {
	for _, k.Choice = range schedule.Choices(c.core.Topology(), &k.Problem) {
		reset()
		if err := c.core.Do(ctx, k); err != nil {
			return err
		}
		if err := check(k.Choice.Algorithm.Name); err != nil {
			return err
		}
	}
	return nil
}
