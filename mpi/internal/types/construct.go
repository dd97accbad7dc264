package types

import (
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

var (
	combinerContiguous    = abi.Named("MPI_COMBINER_CONTIGUOUS")
	combinerVector        = abi.Named("MPI_COMBINER_VECTOR")
	combinerHVector       = abi.Named("MPI_COMBINER_HVECTOR")
	combinerIndexed       = abi.Named("MPI_COMBINER_INDEXED")
	combinerHIndexed      = abi.Named("MPI_COMBINER_HINDEXED")
	combinerIndexedBlock  = abi.Named("MPI_COMBINER_INDEXED_BLOCK")
	combinerHIndexedBlock = abi.Named("MPI_COMBINER_HINDEXED_BLOCK")
	combinerStruct        = abi.Named("MPI_COMBINER_STRUCT")
	combinerResized       = abi.Named("MPI_COMBINER_RESIZED")
	combinerDup           = abi.Named("MPI_COMBINER_DUP")
)

// read copies an array of the program's.
func read(array abi.Ints, count int) []int {
	if count < 0 {
		abi.Refuse(abi.ErrCount, "the count %d is negative", count)
	}
	const trusted = 1 << 20 // a count that is garbage should meet the end of the array before it fills the memory
	return array.Append(make([]int, 0, min(count, trusted)), count)
}

// regular is a call of a constructor that takes no arrays.
type regular struct {
	function int
	numbers  [3]int
	old      *core.Datatype
}

var recentRegulars recent[regular, *core.Datatype]

// datatype returns one with a new handle.
func (k regular) datatype(construct func() *core.Datatype) *core.Datatype {
	if !k.old.Predefined() { // which may be large, and is not to be kept alive
		return core.Datatypes.Add(construct())
	}
	t := recentRegulars.add(core.Datatypes, k, construct)
	t.Committed = false
	return t
}

//mpi:call MPI_Type_contiguous
func contiguous(c *abi.Call, count int, old *core.Datatype, out core.Ref[*core.Datatype]) {
	out.Set(regular{int(c.ID), [3]int{count}, old}.datatype(func() *core.Datatype {
		r := newRecipe(c, combinerContiguous, old)
		r.counts(count)
		return r.derive(func(m members) (*typemap.Type, error) { return typemap.Contiguous(count, m[0]) })
	}))
}

//mpi:call MPI_Type_vector
func vector(c *abi.Call, count, length, stride int, old *core.Datatype, out core.Ref[*core.Datatype]) {
	out.Set(regular{int(c.ID), [3]int{count, length, stride}, old}.datatype(func() *core.Datatype {
		r := newRecipe(c, combinerVector, old)
		r.counts(count, length, stride)
		return r.derive(func(m members) (*typemap.Type, error) { return typemap.Vector(count, length, stride, m[0]) })
	}))
}

//mpi:call MPI_Type_create_hvector MPI_Type_hvector
func hvector(c *abi.Call, count, length, stride int, old *core.Datatype, out core.Ref[*core.Datatype]) {
	out.Set(regular{int(c.ID), [3]int{count, length, stride}, old}.datatype(func() *core.Datatype {
		r := newRecipe(c, combinerHVector, old)
		r.counts(count, length)
		r.addresses(stride)
		return r.derive(func(m members) (*typemap.Type, error) { return typemap.HVector(count, length, stride, m[0]) })
	}))
}

//mpi:call MPI_Type_indexed
func indexed(c *abi.Call, count int, lengthArray, displacementArray abi.Ints, old *core.Datatype, out core.Ref[*core.Datatype]) {
	lengths, displacements := read(lengthArray, count), read(displacementArray, count)
	r := newRecipe(c, combinerIndexed, old)
	r.counts(count)
	r.counts(lengths...)
	r.counts(displacements...)
	out.SetNew(r.derive(func(m members) (*typemap.Type, error) { return typemap.Indexed(lengths, displacements, m[0]) }))
}

//mpi:call MPI_Type_create_hindexed MPI_Type_hindexed
func hindexed(c *abi.Call, count int, lengthArray, displacementArray abi.Ints, old *core.Datatype, out core.Ref[*core.Datatype]) {
	lengths, displacements := read(lengthArray, count), read(displacementArray, count)
	r := newRecipe(c, combinerHIndexed, old)
	r.counts(count)
	r.counts(lengths...)
	r.addresses(displacements...)
	out.SetNew(r.derive(func(m members) (*typemap.Type, error) { return typemap.HIndexed(lengths, displacements, m[0]) }))
}

//mpi:call MPI_Type_create_indexed_block
func indexedBlock(c *abi.Call, count, length int, displacementArray abi.Ints, old *core.Datatype, out core.Ref[*core.Datatype]) {
	displacements := read(displacementArray, count)
	r := newRecipe(c, combinerIndexedBlock, old)
	r.counts(count, length)
	r.counts(displacements...)
	out.SetNew(r.derive(func(m members) (*typemap.Type, error) { return typemap.IndexedBlock(length, displacements, m[0]) }))
}

//mpi:call MPI_Type_create_hindexed_block
func hindexedBlock(c *abi.Call, count, length int, displacementArray abi.Ints, old *core.Datatype, out core.Ref[*core.Datatype]) {
	displacements := read(displacementArray, count)
	r := newRecipe(c, combinerHIndexedBlock, old)
	r.counts(count, length)
	r.addresses(displacements...)
	out.SetNew(r.derive(func(m members) (*typemap.Type, error) { return typemap.HIndexedBlock(length, displacements, m[0]) }))
}

//mpi:call MPI_Type_create_struct MPI_Type_struct
func structure(c *abi.Call, count int, lengthArray, displacementArray abi.Ints, handles, out core.Ref[*core.Datatype]) {
	lengths, displacements := read(lengthArray, count), read(displacementArray, count)
	types := make([]*core.Datatype, count)
	for i := range types {
		types[i] = handles.At(i).Get()
	}
	r := newRecipe(c, combinerStruct, types...)
	r.counts(count)
	r.counts(lengths...)
	r.addresses(displacements...)
	out.SetNew(r.derive(func(m members) (*typemap.Type, error) { return structOf(lengths, displacements, m) }))
}

//mpi:call MPI_Type_create_resized
func resized(c *abi.Call, old *core.Datatype, lb, extent int, out core.Ref[*core.Datatype]) {
	r := newRecipe(c, combinerResized, old)
	r.addresses(lb, extent)
	out.SetNew(r.derive(func(m members) (*typemap.Type, error) { return typemap.Resized(m[0], lb, extent) }))
}

//mpi:call MPI_Type_dup
func dup(c *abi.Call, old *core.Datatype, out core.Ref[*core.Datatype]) error {
	r := newRecipe(c, combinerDup, old)
	r.Build = func(m members) (*typemap.Type, error) { return m[0], nil }
	t := core.Datatypes.Add(&core.Datatype{Type: typemap.Dup(old.Type), Recipe: r.Recipe, Committed: old.Committed})
	if err := t.CopyAttributes(old.Base()); err != nil {
		t.Release()
		out.SetNull()
		return err
	}
	out.Set(t)
	return nil
}

//mpi:call MPI_Type_commit
func commit(handle core.Ref[*core.Datatype]) {
	// Other threads may be reading one that is committed already.
	if t := handle.Get(); !t.Committed {
		t.Committed = true
	}
}

//mpi:call MPI_Type_free
func free(handle core.Ref[*core.Datatype]) error {
	t := handle.Get()
	if permanent(t) {
		abi.Refuse(abi.ErrType, "%s is predefined, and cannot be freed", t.Describe())
	}
	if err := t.DeleteAttributes(); err != nil {
		return err
	}
	t.Release()
	handle.SetNull()
	return nil
}
