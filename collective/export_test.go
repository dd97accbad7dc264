package collective

import (
	"context"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/schedule"
)

// EachAlgorithm runs a collective in every way that the selection table offers,
// calling reset before and check after each.
func EachAlgorithm[T any](ctx context.Context, c *Comm, kind string, dst, src []T, op Op, root int, reset func(), check func(name string) error) error {
	var call engine.Call
	switch kind {
	case "Barrier":
		barrier(&call, barrierLabel)
	case "Bcast":
		bcast(&call, bcastLabel, c, dst, root)
	case "Reduce":
		reduceTo(&call, c, dst, src, op, root)
	case "Allreduce":
		elementwise(&call, allreduceLabel, schedule.Allreduce, dst, src, op)
	case "Scan":
		elementwise(&call, scanLabel, schedule.Scan, dst, src, op)
	case "Exscan":
		elementwise(&call, exscanLabel, schedule.Exscan, dst, src, op)
	case "ReduceScatter":
		reduceScatter(&call, reduceScatterLabel, c, dst, src, op)
	case "Allgather":
		allgather(&call, allgatherLabel, c, dst, src)
	case "Alltoall":
		alltoall(&call, alltoallLabel, c, dst, src)
	case "Gather":
		gather(&call, gatherLabel, c, dst, src, root)
	case "Scatter":
		scatter(&call, scatterLabel, c, dst, src, root)
	}
	for _, call.Choice = range schedule.Choices(c.group.Topology(), &call.Problem) {
		reset()
		if err := c.group.Do(ctx, &call); err != nil {
			return err
		}
		if err := check(call.Choice.Algorithm.Name); err != nil {
			return err
		}
	}
	return nil
}
