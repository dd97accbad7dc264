package comms

import (
	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/derive"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// Every topology keeps the ranks of its parent, whether or not it may reorder them.

var (
	cartesian        = abi.Named("MPI_CART")
	graph            = abi.Named("MPI_GRAPH")
	distributedGraph = abi.Named("MPI_DIST_GRAPH")
)

// arrange gives a communicator a topology. Either may be nil.
func arrange(c *core.Comm, t *core.Topology) {
	if c == nil || t == nil {
		return
	}
	c.Topology = t
	if t.Kind == cartesian {
		c.Neighbors = new(call.GridNeighbors(t.Sources))
	} else {
		c.Neighbors = new(call.GraphNeighbors(t.Sources, t.Destinations))
	}
}

// topologyOf refuses a communicator that has none of a kind.
func topologyOf(c *core.Comm, kind *abi.Constant) *core.Topology {
	if c.Topology == nil || c.Topology.Kind != kind {
		abi.Refuse(abi.ErrTopology, "the communicator has no topology of the kind %s", kind.Name)
	}
	return c.Topology
}

//mpi:call MPI_Topo_test
func topoTest(c *core.Comm, kind abi.Out) {
	if c.Topology == nil {
		kind.Set(abi.Undefined.Value)
	} else {
		kind.Set(c.Topology.Kind.Value)
	}
}

// takeFirst is collective, and publishes a communicator of the first n ranks, which compare a shape.
func takeFirst(result core.Ref[*core.Comm], c *core.Comm, how derive.Call, n int, shape []int) (*core.Comm, error) {
	how.Agreed = shape
	color := 0
	if c.Rank >= n {
		color = noColor
	}
	return splitInto(result, c, how, color, 0)
}

// mapped is the caller's rank after takeFirst.
func mapped(c *core.Comm, n int) int {
	if c.Rank >= n {
		return abi.Undefined.Value
	}
	return c.Rank
}

// storeUpTo fills an array of the program with as much of a list as it has room for.
func storeUpTo(array abi.Ints, room int, list []int) {
	needCount("elements of an array", room)
	array.Store(list[:min(room, len(list))])
}
