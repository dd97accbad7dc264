package derive

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/layout"
)

// A handshake makes a communicator among ranks that have no collective in common. The leader names
// it, and the name goes down a tree. Each rank reserves it and reports up the tree, and a last wave
// down tells them that all have. Two groups' leaders trade notes before each wave down.
//
// A rank takes every step even after a failure, which it passes on. So none is left waiting, and
// no note is left for a later handshake.

// Party is the ranks of a communicator that shake hands. Concurrent handshakes between the same
// ranks of it need different tags.
type Party struct {
	Comm   *engine.Comm
	Ranks  []int // in the order that they are to have
	Leader int   // an index in Ranks
	Tag    int   // for [engine.Comm.SendPrivate]
}

// Bridge is how a party's leader reaches the leader of another. Only the leader needs one.
type Bridge struct {
	Comm      *engine.Comm
	Peer, Tag int
}

// note is what each step of a handshake sends.
type note struct {
	Failure *fault.Remote `msgpack:"failure"`
	Party   uint64        `msgpack:"party"`  // a hash of the sender's ranks
	Serial  uint64        `msgpack:"serial"` // with the world rank Founder, the communicator's name
	Founder int           `msgpack:"founder"`
	Groups  [2][]int      `msgpack:"groups"` // of an intercommunicator, as world ranks
}

// fanOut is the number of a rank's children in the tree.
const fanOut = 8

// serial counts the names that this process has given.
var serial atomic.Uint64

type handshake struct {
	Party
	ctx      context.Context
	hash     uint64
	position int // in the tree, whose root is the leader
	err      error
}

func (p Party) begin(ctx context.Context) *handshake {
	position := (slices.Index(p.Ranks, p.Comm.Rank()) - p.Leader + len(p.Ranks)) % len(p.Ranks)
	return &handshake{Party: p, ctx: ctx, hash: mismatch.HashCounts(p.Ranks), position: position}
}

// Found is collective over the party, and returns a communicator of it.
func (p Party) Found(ctx context.Context, e *engine.Engine, tolerant bool) (Comm, error) {
	h := p.begin(ctx)
	name := h.down(h.propose())
	var child Comm
	if h.err == nil {
		child.Engine = e.ReserveNamed(name.Founder, name.Serial)
		child.Engine.Define(p.Comm, p.Ranks, tolerant)
	}
	h.up()
	return h.conclude(child)
}

// Join is collective over two parties, and returns a communicator with each as a group.
func (p Party) Join(ctx context.Context, e *engine.Engine, b Bridge, tolerant bool) (Comm, error) {
	h := p.begin(ctx)
	plan := h.propose()
	if h.position == 0 {
		plan = h.negotiate(b, plan)
	}
	plan = h.down(plan)
	var child Comm
	if h.err == nil {
		own := 0
		if !slices.Contains(plan.Groups[0], e.World().Rank()) {
			own = 1
		}
		child.Engine = e.ReserveNamed(plan.Founder, plan.Serial)
		child.Local = child.Engine.ReserveGroup(own)
		child.Local.Define(e.World(), plan.Groups[own], tolerant)
		child.Engine.Define(e.World(), slices.Concat(plan.Groups[:]...), tolerant)
	}
	h.up()
	if h.position == 0 {
		h.trade(b, note{})
	}
	return h.conclude(child)
}

func (h *handshake) propose() note {
	return note{Founder: h.Comm.Members()[h.Comm.Rank()], Serial: serial.Add(1)}
}

// negotiate gives both leaders the same plan, in which the lower one's name and group come first.
func (h *handshake) negotiate(b Bridge, ours note) note {
	for _, rank := range h.Ranks {
		ours.Groups[0] = append(ours.Groups[0], h.Comm.Members()[rank])
	}
	first, second := ours, h.trade(b, ours)
	if second.Founder < first.Founder {
		first, second = second, first
	}
	first.Groups[1] = second.Groups[0]
	all := slices.Sorted(slices.Values(slices.Concat(first.Groups[:]...)))
	for i := 1; i < len(all) && h.err == nil; i++ {
		if all[i] == all[i-1] {
			h.err = fault.Argumentf("rank %d of the job is in both groups", all[i])
		}
	}
	return first
}

func (h *handshake) conclude(child Comm) (Comm, error) {
	h.down(note{})
	if h.err == nil {
		return child, nil
	}
	if child.Engine != nil {
		child.Free()
	}
	return Comm{}, h.err
}

func (h *handshake) rankAt(position int) int { return h.Ranks[(position+h.Leader)%len(h.Ranks)] }
func (h *handshake) parent() int             { return h.rankAt((h.position - 1) / fanOut) }

func (h *handshake) children() (ranks []int) {
	for p := fanOut*h.position + 1; p <= fanOut*(h.position+1) && p < len(h.Ranks); p++ {
		ranks = append(ranks, h.rankAt(p))
	}
	return ranks
}

// down gives every rank the leader's note.
func (h *handshake) down(n note) note {
	if h.position > 0 {
		n = h.hear(h.parent())
	}
	h.tell(h.children(), n)
	return n
}

// up ends at the leader once every rank has called it.
func (h *handshake) up() {
	for _, child := range h.children() {
		h.hear(child)
	}
	if h.position > 0 {
		h.tell([]int{h.parent()}, note{})
	}
}

func (h *handshake) tell(ranks []int, n note) {
	for _, rank := range ranks {
		h.finish(h.Comm.SendPrivate(layout.Plain(h.encode(n)), rank, h.Tag))
	}
}

func (h *handshake) hear(rank int) note {
	n := h.receive(h.Comm, rank, h.Tag)
	if h.err == nil && n.Party != h.hash {
		members := h.Comm.Members()
		h.err = fmt.Errorf("%w: ranks %d and %d of the job gave different groups", fault.ErrMismatch, members[rank], members[h.Comm.Rank()])
	}
	return n
}

func (h *handshake) trade(b Bridge, ours note) note {
	sending := b.Comm.SendPrivate(layout.Plain(h.encode(ours)), b.Peer, b.Tag)
	defer h.finish(sending)
	return h.receive(b.Comm, b.Peer, b.Tag)
}

func (h *handshake) encode(n note) []byte {
	n.Party = h.hash
	if h.err != nil {
		n.Failure = fault.Export(h.err)
	}
	data, _ := codec.Marshal(n) // it has only plain fields
	return data
}

func (h *handshake) receive(c *engine.Comm, from, tag int) note {
	data, err := c.RecvPrivate(h.ctx, from, tag)
	var n note
	if err == nil {
		n, err = codec.Unmarshal[note](data, len(data))
	}
	if n.Failure != nil {
		err = n.Failure
	}
	h.fail(err)
	return n
}

func (h *handshake) finish(sending engine.Request) {
	_, err := sending.Wait(h.ctx)
	h.fail(err)
}

func (h *handshake) fail(err error) {
	if h.err == nil {
		h.err = err
	}
}
