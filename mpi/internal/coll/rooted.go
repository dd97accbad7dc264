package coll

import (
	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/schedule"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// flow tells a gather from a scatter. In both, each member has its own block, and the root has all.
type flow schedule.Kind

const (
	toRoot   = flow(schedule.Gather)
	fromRoot = flow(schedule.Scatter)
)

// orient turns what belongs to all blocks and to one into what is received and sent, and back.
func orient[T any](f flow, all, own T) (in, out T) {
	if f == toRoot {
		return all, own
	}
	return own, all
}

// even serves a call whose blocks have one size.
func (f flow) even(name *names, own, all core.RawBuffer, root abi.Rank, c *core.Comm, form core.Form) error {
	if c.Inter() {
		return f.uneven(name, own, evenBlocks(all), root, c, form)
	}
	r := roleOf(root, c)
	o := operands{inPlace: r.isRoot && own.InPlace()}
	allRegion, ownRegion := orient(f, &o.dst, &o.src)
	var block core.Buffer
	if !o.inPlace {
		block = own.Check()
		block.Locate(ownRegion)
	}
	if r.isRoot {
		block = all.Check()
		times(block, c.Size).Locate(allRegion)
	}
	received, sent := orient(f, block.Bytes(), ownRegion.Len)
	if !o.inPlace {
		wantEqual(sent, received)
	}
	if done, err := o.repeat(schedule.Kind(f), r.root, moving(block.Type), c, form); done {
		return err
	}
	var k engine.Collective
	if dst, src := orient(f, length(allRegion.Len), length(block.Bytes())); f == toRoot {
		call.Gather(&k, c.Place, datatype.Bytes, dst, src, r.root)
	} else {
		call.Scatter(&k, c.Place, datatype.Bytes, dst, src, r.root)
	}
	o.give(&k)
	k.Signature.Given = given(block.Count, block.Type)
	return run(&k, name, c, form)
}

// uneven serves a call in which each block goes straight to its rank.
func (f flow) uneven(name *names, ownBuffer core.RawBuffer, allBlocks *blocks, root abi.Rank, c *core.Comm, form core.Form) error {
	r := roleOf(root, c)
	if r.standsBy() {
		return standBy(name, c, form)
	}
	x := newExchange()
	own, all := &side{blocks: sameBlock(ownBuffer), n: 1}, &side{blocks: allBlocks, n: c.Peers}
	allCut, ownCut := orient(f, &x.in, &x.out)
	shown := allBlocks
	var k engine.Collective
	switch {
	case !r.isRoot:
		x.take(orient(f, nothing, own))
		x.across(&k, r.root)
		shown = own.blocks
	case c.Inter():
		x.take(orient(f, all, nothing))
		x.across(&k, c.FirstPeer)
	case ownBuffer.InPlace():
		x.take(orient(f, all, nothing))
		f.describeAtRoot(&k, allCut, allCut.counts[c.Rank], c)
		k.Alias = schedule.InPlace
	default:
		in, out := orient(f, all, own)
		to, from := orient(f, c.Rank, 0)
		x.takeWithOwn(in, to, out, from)
		f.describeAtRoot(&k, allCut, ownCut.total, c)
	}
	k.Signature.Root, k.Signature.Given = r.named, shown.given()
	return x.run(&k, name, false, c, form)
}

func (f flow) describeAtRoot(k *engine.Collective, all *cut, own int, c *core.Comm) {
	if f == toRoot {
		call.Gatherv(k, c.Place, datatype.Bytes, length(all.total), all.counts, length(own), c.Rank)
	} else {
		call.Scatterv(k, c.Place, datatype.Bytes, length(own), length(all.total), all.counts, c.Rank)
	}
}
