package coll

import (
	"sync"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/schedule"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// exchange describes a call in which each block goes straight to its rank. The messages are the same
// whether a rank's blocks are in a row or not, so each rank decides that alone.
type exchange struct {
	in, out cut
	rows    bool
	blocks  engine.Blocks
	edges   []schedule.Edge
}

// exchanges lets calls reuse the lists. The engine needs them only while a call starts.
var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func newExchange() *exchange { return exchanges.Get().(*exchange) }

// side is the blocks that a call receives or sends.
type side struct {
	*blocks
	n     int
	peers []int // if some may be absent
}

// nothing is the side that is not significant.
var nothing = &side{blocks: sameBlock(core.RawBuffer{})}

// take checks both sides of a call.
func (x *exchange) take(in, out *side) {
	x.rows = x.in.asRow(in.blocks, in.n) && x.out.asRow(out.blocks, out.n)
	if !x.rows {
		x.takeRegions(in, out)
	}
}

func (x *exchange) takeRegions(in, out *side) {
	x.rows = false
	x.in.asRegions(in.blocks, in.n, in.peers)
	x.out.asRegions(out.blocks, out.n, out.peers)
}

// takeWithOwn is take for a call that copies the block `from` of out to the block `to` of in.
func (x *exchange) takeWithOwn(in *side, to int, out *side, from int) {
	x.take(in, out)
	if x.rows && x.in.counts[to] == x.out.counts[from] {
		return
	}
	if x.rows {
		x.takeRegions(in, out)
	}
	if sent, room := x.out.regions[from].Len, x.in.regions[to].Len; sent > room || !lenient() {
		wantEqual(sent, room)
	}
}

// lenient reports whether a block may be shorter than its receiver says. MPI forbids that, but other
// libraries let it pass, and programs give the size of their buffer as the count.
func lenient() bool { return !core.Endpoint.Strict() }

// across describes a transfer for each block, from or to ranks in a row.
func (x *exchange) across(k *engine.Collective, first int) {
	x.edges = x.edges[:0]
	for _, c := range [...]*cut{&x.in, &x.out} {
		at := 0
		for i, n := range c.counts {
			x.edges = append(x.edges, schedule.Edge{Peer: first + i, Off: at, Len: n})
			at += n
		}
	}
	in, out := x.edges[:len(x.in.counts)], x.edges[len(x.in.counts):]
	call.Sparse(k, nil, datatype.Bytes, length(x.in.total), in, length(x.out.total), out)
	k.Signature.Count = -1
}

// run gives a call its memory, runs it, and ends the use of the exchange. With inPlace, it receives into
// the blocks that it sends.
func (x *exchange) run(k *engine.Collective, name *names, inPlace bool, c *core.Comm, form core.Form) error {
	switch {
	case !x.rows:
		x.blocks = engine.Blocks{Dst: x.in.regions, Src: x.out.regions}
		k.Blocks, k.PackSrc = &x.blocks, inPlace
	case k.Alias == schedule.InPlace:
		call.SpreadAs(k, &x.in.whole, &x.out.whole, schedule.InPlace)
	default:
		spread(k, &x.in.whole, &x.out.whole, false)
	}
	k.Lenient = lenient()
	err := run(k, name, c, form)
	exchanges.Put(x)
	return err
}

// given describes the blocks for a report of a mismatch.
func (b *blocks) given() mismatch.Given {
	t := core.Datatypes.Lookup(b.Type)
	switch {
	case b.arrangement == typed || t == nil:
		return mismatch.Given{Count: -1, Type: "blocks"}
	case b.arrangement == displaced:
		return given(-1, t)
	}
	return given(b.Count, t)
}

func alltoallBlocks(name *names, send, recv *blocks, c *core.Comm, form core.Form) error {
	if c.Inter() {
		return alltoallAcross(name, send, recv, c, form)
	}
	inPlace := send.InPlace()
	if inPlace {
		send = recv
	}
	x := newExchange()
	x.takeWithOwn(&side{blocks: recv, n: c.Peers}, c.Rank, &side{blocks: send, n: c.Peers}, c.Rank)
	var o operands
	if x.rows { // so it is MPI_Alltoallv
		o.dst, o.src = x.in.whole, x.out.whole
		counts := engine.Counts{Dst: x.in.counts, Src: x.out.counts}
		if done, err := o.repeatCounted(schedule.Alltoallv, 0, moving(core.Datatypes.Get(send.Type)), &counts, c, form); done {
			exchanges.Put(x)
			return err
		}
	}
	k := engine.Collective{Key: o.key}
	call.Alltoallv(&k, c.Place, datatype.Bytes, length(x.in.total), x.in.counts, length(x.out.total), x.out.counts)
	k.Signature.Given = send.given()
	return x.run(&k, name, inPlace, c, form)
}

// alltoallAcross is alltoallBlocks on an intercommunicator.
func alltoallAcross(name *names, send, recv *blocks, c *core.Comm, form core.Form) error {
	x := newExchange()
	x.take(&side{blocks: recv, n: c.Peers}, &side{blocks: send, n: c.Peers})
	var k engine.Collective
	x.across(&k, c.FirstPeer)
	k.Signature.Given = send.given()
	return x.run(&k, name, false, c, form)
}
