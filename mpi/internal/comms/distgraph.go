package comms

import (
	"slices"

	"github.com/rankwire/rankwire/internal/derive"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	unweighted                  = abi.Named("MPI_UNWEIGHTED")
	weightsEmpty                = abi.Named("MPI_WEIGHTS_EMPTY")
	distGraphCall, adjacentCall = making("Dist_graph_create"), making("Dist_graph_create_adjacent")
)

// endsOf reads one end of each of n edges, which may be MPI_PROC_NULL.
func endsOf(c *core.Comm, ranks abi.Ints, n int) []int {
	ends := listOf("edges", ranks, n)
	for i, rank := range ends {
		if rank == abi.ProcNull.C() {
			ends[i] = engine.NoRank
		} else {
			needRank(rank, c.Size)
		}
	}
	return ends
}

// weightsOf reads the weights of n edges, which are 1 for MPI_UNWEIGHTED.
func weightsOf(weights abi.Ints, n int) []int {
	switch {
	case weights.Address.Is(unweighted):
		return slices.Repeat([]int{1}, n)
	case weights.Address.Is(weightsEmpty) && n > 0:
		abi.Refuse(abi.ErrArg, "the weights of %d edges are MPI_WEIGHTS_EMPTY", n)
	}
	list := weights.Append(nil, n)
	if n > 0 && slices.Min(list) < 0 {
		abi.Refuse(abi.ErrArg, "the weight %d is negative", slices.Min(list))
	}
	return list
}

// dupArranged is collective, and publishes a duplicate that has a topology and no attributes.
func dupArranged(result core.Ref[*core.Comm], c *core.Comm, how derive.Call, t *core.Topology, info *core.Info) error {
	made, err := c.Engines().Dup(core.Forever, how)
	if child := publish(result, made, c.Errhandler); child != nil {
		arrange(child, t)
		setInfo(child, info)
	}
	return err
}

//mpi:call MPI_Dist_graph_create_adjacent
func distGraphAdjacent(c *core.Comm, in int, sources, sourceWeights abi.Ints, out int, destinations, destinationWeights abi.Ints,
	info *core.Info, _ bool, result core.Ref[*core.Comm],
) error {
	needIntra(c)
	t := &core.Topology{Kind: distributedGraph, Sources: endsOf(c, sources, in), Destinations: endsOf(c, destinations, out)}
	t.Weighted = !sourceWeights.Address.Is(unweighted) || !destinationWeights.Address.Is(unweighted)
	t.SourceWeights, t.DestinationWeights = weightsOf(sourceWeights, in), weightsOf(destinationWeights, out)
	return dupArranged(result, c, adjacentCall, t, info)
}

// Each end of an edge is told which end it is, then the other end, and then the weight.
const (
	asSource = iota
	asDestination
	edgeWords = 3
)

// Both ends list edges in the order of the ranks that gave them, so parallel edges pair up.
//
//mpi:call MPI_Dist_graph_create
func distGraphCreate(c *core.Comm, n int, sources, degrees, destinations, weights abi.Ints, info *core.Info, _ bool, result core.Ref[*core.Comm]) error {
	needIntra(c)
	var from []int
	for i, source := range endsOf(c, sources, n) {
		needCount("edges", degrees.At(i))
		from = append(from, slices.Repeat([]int{source}, degrees.At(i))...)
	}
	to, edgeWeights := endsOf(c, destinations, len(from)), weightsOf(weights, len(from))
	lists := make([][]int, c.Size)
	for i, weight := range edgeWeights {
		if from[i] != engine.NoRank {
			lists[from[i]] = append(lists[from[i]], asSource, to[i], weight)
		}
		if to[i] != engine.NoRank {
			lists[to[i]] = append(lists[to[i]], asDestination, from[i], weight)
		}
	}
	own, err := c.Engines().Deal(core.Forever, distGraphCall.Name, lists)
	if err != nil {
		result.SetNull()
		return err
	}
	t := &core.Topology{Kind: distributedGraph, Weighted: !weights.Address.Is(unweighted)}
	for edge := range slices.Chunk(own, edgeWords) {
		if edge[0] == asSource {
			t.Destinations, t.DestinationWeights = append(t.Destinations, edge[1]), append(t.DestinationWeights, edge[2])
		} else {
			t.Sources, t.SourceWeights = append(t.Sources, edge[1]), append(t.SourceWeights, edge[2])
		}
	}
	return dupArranged(result, c, distGraphCall, t, info)
}

//mpi:call MPI_Dist_graph_neighbors_count
func distGraphNeighborsCount(c *core.Comm, in, out, weighted abi.Out) {
	t := topologyOf(c, distributedGraph)
	in.Set(len(t.Sources))
	out.Set(len(t.Destinations))
	weighted.SetFlag(t.Weighted)
}

//mpi:call MPI_Dist_graph_neighbors
func distGraphNeighbors(c *core.Comm, inRoom int, sources, sourceWeights abi.Ints, outRoom int, destinations, destinationWeights abi.Ints) {
	t := topologyOf(c, distributedGraph)
	storeEnds(sources, inRoom, t.Sources)
	storeEnds(destinations, outRoom, t.Destinations)
	if t.Weighted {
		storeWeights(sourceWeights, inRoom, t.SourceWeights)
		storeWeights(destinationWeights, outRoom, t.DestinationWeights)
	}
}

func storeEnds(array abi.Ints, room int, ends []int) {
	ranks := make([]int, len(ends))
	for i, end := range ends {
		ranks[i] = abi.Rank(end).C()
	}
	storeUpTo(array, room, ranks)
}

func storeWeights(array abi.Ints, room int, weights []int) {
	if !array.Address.Is(unweighted) && !array.Address.Is(weightsEmpty) {
		storeUpTo(array, room, weights)
	}
}
