// Package derive makes communicators, for every front end: from a parent by a collective on it,
// among some of its members by a handshake, and from its survivors by a meeting.
//
// All keep the engine's rule that a rank reserves a communicator before any peer can use it. So
// each has a step that no rank can finish before all have started it.
package derive

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/reduce"
)

// Comm is a communicator of one group or of two. The zero value is none.
type Comm struct {
	// Engine has every member: of two groups, one after the other.
	Engine *engine.Comm
	// Local has the caller's own group of two, and is otherwise nil.
	Local *engine.Comm
}

// Call is what the ranks must agree on as they make a communicator.
type Call struct {
	Name     *mismatch.Label
	Agreed   []int // numbers to compare, or nil
	Tolerant bool  // see [engine.Comm.Tolerant]
}

// Free ends this rank's use of the communicator.
func (c Comm) Free() {
	c.Engine.Free()
	if c.Local != nil {
		c.Local.Free()
	}
}

func (c Comm) place() call.Place {
	return call.Place{Rank: c.Engine.Rank(), Size: len(c.Engine.Members())}
}

// GroupOf returns 0 for a rank of the first or only group, and 1 for a rank of the second.
func (c Comm) GroupOf(rank int) int {
	if c.Local == nil {
		return 0
	}
	second := c.Engine.Rank() - c.Local.Rank()
	if second == 0 {
		second = len(c.Local.Members())
	}
	if rank < second {
		return 0
	}
	return 1
}

// child completes the reservation of a communicator with as many groups as c.
func (c Comm) child(reserved *engine.Comm) Comm {
	if c.Local == nil {
		return Comm{Engine: reserved}
	}
	return Comm{reserved, reserved.ReserveGroup(c.GroupOf(c.Engine.Rank()))}
}

// define gives a child its members, as ranks of c.
func (c Comm) define(child Comm, ranks []int, tolerant bool) {
	if c.Local != nil {
		own := c.GroupOf(c.Engine.Rank())
		local := slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return c.GroupOf(rank) != own })
		child.Local.Define(c.Engine, local, tolerant)
	}
	child.Engine.Define(c.Engine, ranks, tolerant)
}

func (how Call) sign(k *engine.Collective) {
	k.Signature.Name = how.Name
	if how.Agreed != nil {
		call.SameCounts(k, -1, how.Agreed)
	}
}

// Dup is collective, and returns a new communicator of the same members.
func (c Comm) Dup(ctx context.Context, how Call) (Comm, error) {
	var k engine.Collective
	child := c.prepareDup(&k, how)
	if err := c.Engine.Do(ctx, &k); err != nil {
		child.Free()
		return Comm{}, err
	}
	return child, nil
}

// StartDup begins a Dup. The result may be used once the request has succeeded.
func (c Comm) StartDup(how Call) (Comm, engine.Request) {
	var k engine.Collective
	child := c.prepareDup(&k, how)
	return child, c.Engine.Start(&k)
}

func (c Comm) prepareDup(k *engine.Collective, how Call) Comm {
	call.Barrier(k)
	how.sign(k)
	child := c.child(c.Engine.Reserve(0))
	c.define(child, Sequence(c.place().Size), how.Tolerant)
	return child
}

// Sequence returns the ranks from 0 up to a size.
func Sequence(size int) []int {
	ranks := make([]int, size)
	for i := range ranks {
		ranks[i] = i
	}
	return ranks
}

// Split is collective. Ranks that give the same color get a new communicator, in whose groups they
// are ordered by key and then by their old ranks. A negative color gets none, and so does one that
// only one of two groups gives.
func (c Comm) Split(ctx context.Context, how Call, color, key int) (Comm, error) {
	var k engine.Collective
	all := c.prepareShare(&k, how, []int{color, key})
	if color < 0 {
		return Comm{}, c.Engine.Do(ctx, &k)
	}
	child := c.child(c.Engine.Reserve(color))
	if err := c.Engine.Do(ctx, &k); err != nil {
		child.Free()
		return Comm{}, err
	}
	ranks := slices.DeleteFunc(Sequence(c.place().Size), func(rank int) bool { return all[2*rank] != color })
	slices.SortStableFunc(ranks, func(a, b int) int {
		return cmp.Or(cmp.Compare(c.GroupOf(a), c.GroupOf(b)), cmp.Compare(all[2*a+1], all[2*b+1]))
	})
	return c.settle(child, ranks, how.Tolerant), nil
}

// settle defines a child, or frees it if one of two groups has no member in it.
func (c Comm) settle(child Comm, ranks []int, tolerant bool) Comm {
	if c.Local != nil && c.GroupOf(ranks[0]) == c.GroupOf(ranks[len(ranks)-1]) {
		child.Free()
		return Comm{}
	}
	c.define(child, ranks, tolerant)
	return child
}

// Share is collective, and returns the numbers of all ranks, which give equally many, in a row.
func (c Comm) Share(ctx context.Context, how Call, own []int) ([]int, error) {
	var k engine.Collective
	all := c.prepareShare(&k, how, own)
	return all, c.Engine.Do(ctx, &k)
}

func (c Comm) prepareShare(k *engine.Collective, how Call, own []int) (all []int) {
	all = make([]int, len(own)*c.place().Size)
	call.Allgather(k, c.place(), intType, bufferOf(all), bufferOf(own))
	call.Rename(k, how.Name, intType)
	k.Signature.Type = 0 // The program has given no data, so reports show none.
	how.sign(k)
	return all
}

// Count is collective. It takes a number for each rank, and returns each rank's number for this one.
func (c Comm) Count(ctx context.Context, name *mismatch.Label, outgoing []int) (incoming []int, err error) {
	var k engine.Collective
	incoming = make([]int, len(outgoing))
	call.Alltoall(&k, c.place(), intType, bufferOf(incoming), bufferOf(outgoing))
	call.Rename(&k, name, intType)
	return incoming, c.Engine.Do(ctx, &k)
}

// Deal is collective. It takes a list for each rank, and returns the ranks' lists for this one in a row.
func (c Comm) Deal(ctx context.Context, name *mismatch.Label, lists [][]int) ([]int, error) {
	outgoing := make([]int, len(lists))
	for rank, list := range lists {
		outgoing[rank] = len(list)
	}
	incoming, err := c.Count(ctx, name, outgoing)
	if err != nil {
		return nil, err
	}
	total := 0
	for _, n := range incoming {
		total += n
	}
	var k engine.Collective
	dealt := make([]int, total)
	call.Alltoallv(&k, c.place(), intType, bufferOf(dealt), incoming, bufferOf(slices.Concat(lists...)), outgoing)
	call.Rename(&k, name, intType)
	return dealt, c.Engine.Do(ctx, &k)
}

var intType = datatype.Scalar(8, reduce.Int64)

func bufferOf(numbers []int) call.Buffer {
	return call.Buffer{Data: unsafe.Pointer(unsafe.SliceData(numbers)), Len: len(numbers)}
}

// FirstOnHost returns the lowest rank of c on the caller's host.
func FirstOnHost(e *engine.Engine, c *engine.Comm) int {
	here := e.Host(c.Members()[c.Rank()])
	return slices.IndexFunc(c.Members(), func(member int) bool { return e.Host(member) == here })
}
