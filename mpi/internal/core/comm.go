package core

import (
	"slices"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/derive"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/grid"
	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Comm is an MPI_Comm.
type Comm struct {
	Object
	// Engine has every member. For an intercommunicator that is both groups, one after the other.
	Engine *engine.Comm
	// Place is the caller's in its own group.
	call.Place
	// FirstPeer is the rank in Engine of the rank 0 that sends and receives name, and Peers is how many they can name.
	FirstPeer, Peers int
	// Local has the caller's own group of an intercommunicator, and is nil for any other.
	Local *engine.Comm
	// Neighbors is nil without a topology.
	Neighbors *call.Neighbors
	// Topology is nil without one, too.
	Topology *Topology
	Hints    Hints
	Recovery Recovery
}

// Comms is their table.
var Comms = NewTable("Comm", abi.ErrComm, func(name string) *Comm {
	if name == "MPI_COMM_WORLD" {
		return World
	}
	return Self
})

// World and Self are MPI_COMM_WORLD and MPI_COMM_SELF.
var World, Self = new(Comm), new(Comm)

func startComms() {
	world := Endpoint.World()
	self := world.ReserveSurvivors(0) // meetings count from 1
	self.Define(world, []int{world.Rank()}, true)
	World.use(world)
	Self.use(self)
	World.SetErrhandler(Errhandlers.Named(ErrorsAreFatal))
	Self.SetErrhandler(World.Errhandler)
}

func (c *Comm) use(e *engine.Comm) {
	c.Engine, c.Place = e, call.Place{Rank: e.Rank(), Size: len(e.Members())}
	c.Peers = c.Size
}

// NewComm returns an intracommunicator that is not in the table yet, and has no error handler. It frees
// its engines when the program and every request have released it.
func NewComm(e *engine.Comm) *Comm {
	c := new(Comm)
	c.use(e)
	c.OnRelease = c.freeEngines
	return c
}

// NewIntercomm is NewComm for an intercommunicator. The members of local are the first or the last of both's.
func NewIntercomm(both, local *engine.Comm) *Comm {
	c := NewComm(local)
	c.Engine, c.Local, c.Peers = both, local, len(both.Members())-c.Size
	if both.Rank() == local.Rank() {
		c.FirstPeer = c.Size
	}
	return c
}

// Engines returns the communicator as package derive takes it.
func (c *Comm) Engines() derive.Comm { return derive.Comm{Engine: c.Engine, Local: c.Local} }

func (c *Comm) freeEngines() { c.Engines().Free() }

// Inter reports whether it is an intercommunicator.
func (c *Comm) Inter() bool { return c.Local != nil }

// Members returns the world ranks of the caller's own group, which the caller must not change.
func (c *Comm) Members() []int {
	if c.Inter() {
		return c.Local.Members()
	}
	return c.Engine.Members()
}

// PeerMembers is Members for the group that sends and receives name.
func (c *Comm) PeerMembers() []int {
	return slices.Clip(c.Engine.Members()[c.FirstPeer : c.FirstPeer+c.Peers])
}

// Peer returns the rank in Engine of a destination, or engine.NoRank for MPI_PROC_NULL. It refuses any other.
func (c *Comm) Peer(rank abi.Rank) int {
	if uint(rank) < uint(c.Peers) {
		return c.FirstPeer + int(rank)
	}
	return c.noPeer(rank)
}

func (c *Comm) noPeer(rank abi.Rank) int {
	if rank != abi.ProcNull {
		abi.Refuse(abi.ErrRank, "rank %d is not among the communicator's %d", rank.C(), c.Peers)
	}
	return engine.NoRank
}

// Source is Peer for a source, which may be MPI_ANY_SOURCE.
func (c *Comm) Source(rank abi.Rank) int {
	if rank == abi.AnySource {
		return engine.AnySource
	}
	return c.Peer(rank)
}

// Duplicate is collective, and returns a new engine communicator of the members of another. Unlike
// the program's own communicators, it fails as a whole when a member dies.
func Duplicate(parent *engine.Comm, name *mismatch.Label) (*engine.Comm, error) {
	child, err := derive.Comm{Engine: parent}.Dup(Forever, derive.Call{Name: name})
	return child.Engine, err
}

// Topology is how a communicator's ranks are arranged. It never changes, so duplicates share it.
type Topology struct {
	Kind *abi.Constant // MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH
	// Grid is that of MPI_CART.
	Grid grid.Shape
	// Index and Edges are those of MPI_GRAPH.
	Index, Edges []int
	// Sources and Destinations are the caller's neighbours, in any kind.
	Sources, Destinations []int
	// Weighted says that an MPI_DIST_GRAPH has a weight for each of those.
	Weighted                          bool
	SourceWeights, DestinationWeights []int
}

// Recovery is what the calls for fault tolerance remember about a communicator.
type Recovery struct {
	Mutex
	Meetings derive.Meetings
	// Failed has world ranks in the order in which the program has heard of their deaths. It has
	// acknowledged the first Acknowledged.
	Failed       []int
	Acknowledged int
}
