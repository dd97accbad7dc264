package comms

import (
	"hash/fnv"
	"slices"

	"github.com/rankwire/rankwire/internal/derive"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// noColor leaves a rank out of a split.
const noColor = -1

// splitInto is collective, and publishes the caller's part.
func splitInto(result core.Ref[*core.Comm], c *core.Comm, how derive.Call, color, key int) (*core.Comm, error) {
	made, err := c.Engines().Split(core.Forever, how, color, key)
	return publish(result, made, c.Errhandler), err
}

var splitCall, createCall = making("Comm_split"), making("Comm_create")

// The standard forbids negative colors, but MPICH and Open MPI take them like any other.
//
//mpi:call MPI_Comm_split
func split(c *core.Comm, color, key int, result core.Ref[*core.Comm]) error {
	part := int(uint32(color))
	if color == abi.Undefined.Value {
		part = noColor
	}
	_, err := splitInto(result, c, splitCall, part, key)
	return err
}

// The ranks of an intracommunicator may give disjoint groups, which their first members tell apart.
//
//mpi:call MPI_Comm_create
func create(c *core.Comm, g *core.Group, result core.Ref[*core.Comm]) error {
	ranksIn(c, g)
	color := noColor
	key, member := g.RankOf(core.World.Rank)
	switch {
	case member && c.Inter():
		color = 0
	case member:
		color = g.Members[0]
	}
	child, err := splitInto(result, c, createCall, color, key)
	if child != nil && !slices.Equal(child.Members(), g.Members) {
		child.Release()
		result.SetNull()
		return abi.Errorf(abi.ErrGroup, "the members of the group did not all give that group")
	}
	return err
}

// ranksIn returns the ranks that a group's members have in the caller's group of a communicator.
func ranksIn(c *core.Comm, g *core.Group) []int {
	ranks := slices.Repeat([]int{-1}, len(g.Members))
	for rank, member := range c.Members() {
		if i, found := g.RankOf(member); found {
			ranks[i] = rank
		}
	}
	if i := slices.Index(ranks, -1); i >= 0 {
		abi.Refuse(abi.ErrGroup, "rank %d of the group is not in the communicator", i)
	}
	return ranks
}

// purpose keeps apart the handshakes of different calls on one communicator.
type purpose int

const (
	forGroup purpose = iota
	forLocalGroup
	forLeaders
	forText
	purposes
)

// tag returns the private tag for one of the program's.
func (p purpose) tag(tag abi.Tag) int {
	if tag == abi.AnyTag {
		abi.Refuse(abi.ErrTag, "the tag cannot be MPI_ANY_TAG")
	}
	return int(tag)*int(purposes) + int(p)
}

func textTag(text string) int {
	h := fnv.New32a()
	h.Write([]byte(text))
	return forText.tag(abi.Tag(h.Sum32()))
}

//mpi:call MPI_Comm_create_group
func createGroup(c *core.Comm, g *core.Group, tag abi.Tag, result core.Ref[*core.Comm]) error {
	needIntra(c)
	_, err := found(result, derive.Party{Comm: c.Engine, Ranks: ranksIn(c, g), Tag: forGroup.tag(tag)}, c.Errhandler)
	return err
}

//mpi:call MPI_Comm_create_from_group
func createFromGroup(g *core.Group, tag string, info *core.Info, errhandler core.Handle[*core.Errhandler], result core.Ref[*core.Comm]) error {
	handler := handlerOf(errhandler)
	child, err := found(result, derive.Party{Comm: core.World.Engine, Ranks: g.Members, Tag: textTag(tag)}, handler)
	if child != nil {
		setInfo(child, info)
	}
	return raiseOn(handler, err)
}

// found publishes a communicator of a party. A caller that is not in it gets none, at once.
func found(result core.Ref[*core.Comm], p derive.Party, handler *core.Errhandler) (*core.Comm, error) {
	var made derive.Comm
	var err error
	if slices.Contains(p.Ranks, p.Comm.Rank()) {
		made, err = p.Found(core.Forever, core.Endpoint.Engine, true)
	}
	return publish(result, made, handler), err
}

// handlerOf returns the handler for a communicator that has no parent to inherit one from.
func handlerOf(errhandler core.Handle[*core.Errhandler]) *core.Errhandler {
	h := errhandler.GetOrNil()
	if h == nil {
		return core.Errhandlers.Named(core.ErrorsAreFatal)
	}
	if h.For != "" && h.For != core.Comms.Kind() {
		abi.Refuse(abi.ErrArg, "the error handler is for an MPI_%s", h.For)
	}
	return h
}

// raiseOn makes an error go to the handler that a communicator was to have.
func raiseOn(handler *core.Errhandler, err error) error {
	unborn := core.Object{Handle: core.Comms.Null(), Errhandler: handler}
	return unborn.Own(err)
}
