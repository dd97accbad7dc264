package abi

import "github.com/rankwire/rankwire/internal/engine"

// Rank is a rank as a call names it, or one of the values below.
type Rank int

// The ranks that stand for none in particular.
const (
	AnySource Rank = engine.AnySource
	ProcNull  Rank = engine.NoRank
	Root      Rank = -3 // MPI_ROOT
)

// Tag is a tag, or AnyTag.
type Tag int

// AnyTag is MPI_ANY_TAG.
const AnyTag Tag = engine.AnyTag

var (
	anySource = Named("MPI_ANY_SOURCE")
	procNull  = Named("MPI_PROC_NULL")
	root      = Named("MPI_ROOT")
	anyTag    = Named("MPI_ANY_TAG")
)

// Rank returns an argument that is a rank. It refuses a negative one that has no meaning.
func (c *Call) Rank(i int) Rank {
	if rank := int32(c.Args[i]); rank >= 0 {
		return Rank(rank)
	}
	return c.specialRank(i)
}

func (c *Call) specialRank(i int) Rank {
	switch c.Int32(i) {
	case anySource.Value:
		return AnySource
	case procNull.Value:
		return ProcNull
	case root.Value:
		return Root
	}
	class, name := ErrRank, c.Function().Params[i].Name
	if name == "root" {
		class = ErrRoot
	}
	panic(Errorf(class, "%s is %d, which is no rank", name, c.Int32(i)))
}

// C returns the ABI's value.
func (r Rank) C() int {
	switch r {
	case AnySource:
		return anySource.Value
	case ProcNull:
		return procNull.Value
	case Root:
		return root.Value
	}
	return int(r)
}

// Tag returns an argument that is a tag. It refuses a negative one other than MPI_ANY_TAG.
func (c *Call) Tag(i int) Tag {
	if tag := int32(c.Args[i]); tag >= 0 {
		return Tag(tag)
	}
	return c.specialTag(i)
}

func (c *Call) specialTag(i int) Tag {
	if c.Int32(i) != anyTag.Value {
		Refuse(ErrTag, "the tag %d is negative", c.Int32(i))
	}
	return AnyTag
}

// C returns the ABI's value.
func (t Tag) C() int {
	if t == AnyTag {
		return anyTag.Value
	}
	return int(t)
}
