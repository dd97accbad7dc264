package coll

import (
	"slices"

	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// arrangement is how the arguments of a call cut a buffer into blocks.
type arrangement uint8

const (
	same      arrangement = iota // every block is the whole buffer
	even                         // equal blocks in a row
	displaced                    // each has a count, and a displacement in extents
	typed                        // each has a count, a datatype, and a displacement in bytes
)

// blocks is the arguments for a buffer with a block for each peer. They are checked as they are used.
type blocks struct {
	core.RawBuffer
	arrangement
	counts, displacements abi.Ints
	types                 core.Ref[*core.Datatype]
}

func sameBlock(b core.RawBuffer) *blocks  { return &blocks{RawBuffer: b, arrangement: same} }
func evenBlocks(b core.RawBuffer) *blocks { return &blocks{RawBuffer: b, arrangement: even} }

func displacedBlocks(address abi.Address, counts, displacements abi.Ints, t core.Handle[*core.Datatype]) *blocks {
	return &blocks{RawBuffer: core.RawBuffer{Address: address, Type: t.Word}, arrangement: displaced, counts: counts, displacements: displacements}
}

func typedBlocks(address abi.Address, counts, displacements abi.Ints, types core.Ref[*core.Datatype]) *blocks {
	return &blocks{RawBuffer: core.RawBuffer{Address: address}, arrangement: typed, counts: counts, displacements: displacements, types: types}
}

func (b *blocks) count(i int) int {
	if b.arrangement < displaced {
		return b.Count
	}
	return b.counts.At(i)
}

// displacement is in extents, or in bytes if the blocks are typed.
func (b *blocks) displacement(i int) int {
	switch b.arrangement {
	case same:
		return 0
	case even:
		return i * b.Count
	}
	return b.displacements.At(i)
}

// locate checks a block, and sets an empty region to its memory. Nothing else about an empty block is looked at.
func (b *blocks) locate(region *layout.Region, i int) {
	count := b.count(i)
	if count == 0 {
		return
	}
	var t *core.Datatype
	offset := b.displacement(i)
	if b.arrangement == typed {
		t = b.types.At(i).Get()
	} else {
		t = core.Datatypes.Get(b.Type)
		offset *= t.Extent()
	}
	if b.InPlace() { // a displacement would hide it from the check
		offset = 0
	}
	core.NewBuffer(b.Address+abi.Address(offset), count, t).Locate(region)
}

// cut is a buffer's blocks for the engine: as the sizes of a row, or else as a region each. Its lists
// are reused.
type cut struct {
	counts  []int // bytes of each block in a row, or else ones
	total   int   // of the counts
	whole   layout.Region
	regions []layout.Region
}

// asRow takes n blocks if their datatype is dense and each starts where the one before ends, and
// reports whether it did.
func (c *cut) asRow(b *blocks, n int) bool {
	c.counts, c.total = c.counts[:0], 0
	c.whole = layout.Region{} // as part of the line above, this would compile to a slow copy
	if n == 0 {
		return true
	}
	t := core.Datatypes.Lookup(b.Type)
	if b.arrangement == typed || t == nil || !t.Dense() || b.InPlace() {
		return false
	}
	first, items := 0, 0
	for i := range n {
		count := b.count(i)
		if count > 0 && items == 0 {
			first = b.displacement(i)
		}
		if count < 0 || items+count < 0 || count > 0 && b.displacement(i) != first+items {
			return false
		}
		c.counts = append(c.counts, count*t.Size())
		items += count
	}
	if items > 0 {
		core.NewBuffer(b.Address+abi.Address(first*t.Size()), items, t).Locate(&c.whole)
	}
	c.total = c.whole.Len
	return true
}

// asRegions takes n blocks. Where there are peers, it leaves out the blocks of absent ones.
func (c *cut) asRegions(b *blocks, n int, peers []int) {
	c.counts, c.regions, c.total = slices.Grow(c.counts[:0], n)[:n], slices.Grow(c.regions[:0], n)[:n], n
	for i := range n {
		c.counts[i], c.regions[i] = 1, layout.Region{}
		if peers == nil || peers[i] != int(abi.ProcNull) {
			b.locate(&c.regions[i], i)
		}
	}
}
