package comms

import (
	"slices"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var graphCall = making("Graph_create")

// graphFor checks that a graph fits in a communicator.
func graphFor(c *core.Comm, nodes int, index, edges abi.Ints) *core.Topology {
	needIntra(c)
	if nodes > c.Size {
		abi.Refuse(abi.ErrArg, "a graph of %d nodes needs more than the communicator's %d ranks", nodes, c.Size)
	}
	t := &core.Topology{Kind: graph, Index: listOf("nodes", index, nodes)}
	total := 0
	for node, end := range t.Index {
		if end < total {
			abi.Refuse(abi.ErrArg, "the index gives node %d a negative number of edges", node)
		}
		total = end
	}
	t.Edges = edges.Append(nil, total)
	for _, node := range t.Edges {
		if node < 0 || node >= nodes {
			abi.Refuse(abi.ErrArg, "an edge leads to node %d, which is not among the graph's %d", node, nodes)
		}
	}
	return t
}

func neighborsOf(t *core.Topology, node int) []int {
	needRank(node, len(t.Index))
	if node == 0 {
		return t.Edges[:t.Index[0]]
	}
	return t.Edges[t.Index[node-1]:t.Index[node]]
}

//mpi:call MPI_Graph_create
func graphCreate(c *core.Comm, nodes int, index, edges abi.Ints, _ bool, result core.Ref[*core.Comm]) error {
	t := graphFor(c, nodes, index, edges)
	child, err := takeFirst(result, c, graphCall, nodes, slices.Concat([]int{nodes}, t.Index))
	if child != nil {
		t.Sources = neighborsOf(t, child.Rank)
		t.Destinations = t.Sources
		arrange(child, t)
	}
	return err
}

//mpi:call MPI_Graph_map
func graphMap(c *core.Comm, nodes int, index, edges abi.Ints, rank abi.Out) {
	graphFor(c, nodes, index, edges)
	rank.Set(mapped(c, nodes))
}

//mpi:call MPI_Graphdims_get
func graphdimsGet(c *core.Comm, nodes, edges abi.Out) {
	t := topologyOf(c, graph)
	nodes.Set(len(t.Index))
	edges.Set(len(t.Edges))
}

//mpi:call MPI_Graph_get
func graphGet(c *core.Comm, indexRoom, edgesRoom int, index, edges abi.Ints) {
	t := topologyOf(c, graph)
	storeUpTo(index, indexRoom, t.Index)
	storeUpTo(edges, edgesRoom, t.Edges)
}

//mpi:call MPI_Graph_neighbors_count
func graphNeighborsCount(c *core.Comm, rank int, count abi.Out) {
	count.Set(len(neighborsOf(topologyOf(c, graph), rank)))
}

//mpi:call MPI_Graph_neighbors
func graphNeighbors(c *core.Comm, rank, room int, neighbors abi.Ints) {
	storeUpTo(neighbors, room, neighborsOf(topologyOf(c, graph), rank))
}
