package types

import (
	"slices"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

var (
	combinerSubarray = abi.Named("MPI_COMBINER_SUBARRAY")
	combinerDarray   = abi.Named("MPI_COMBINER_DARRAY")
	defaultBlock     = abi.Named("MPI_DISTRIBUTE_DFLT_DARG")

	orders = []*abi.Constant{
		typemap.LastFastest:  abi.Named("MPI_ORDER_C"),
		typemap.FirstFastest: abi.Named("MPI_ORDER_FORTRAN"),
	}
	distributions = []*abi.Constant{
		typemap.Undistributed: abi.Named("MPI_DISTRIBUTE_NONE"),
		typemap.Block:         abi.Named("MPI_DISTRIBUTE_BLOCK"),
		typemap.Cyclic:        abi.Named("MPI_DISTRIBUTE_CYCLIC"),
	}
)

// choice returns the index of the constant that has a value, and refuses a value that none has.
func choice(constants []*abi.Constant, value int, what string) int {
	i := slices.IndexFunc(constants, func(c *abi.Constant) bool { return c.Value == value })
	if i < 0 {
		abi.Refuse(abi.ErrArg, "%d is no %s, such as %s", value, what, constants[0].Name)
	}
	return i
}

func orderOf(value int) typemap.Order { return typemap.Order(choice(orders, value, "order")) }

var errDims = abi.Named("MPI_ERR_DIMS")

func wantDimensions(n int) {
	if n <= 0 {
		abi.Refuse(errDims, "an array cannot have %d dimensions", n)
	}
}

//mpi:call MPI_Type_create_subarray
func subarray(c *abi.Call, n int, sizeArray, subsizeArray, startArray abi.Ints, order int, old *core.Datatype, out core.Ref[*core.Datatype]) {
	wantDimensions(n)
	sizes, subsizes, starts := read(sizeArray, n), read(subsizeArray, n), read(startArray, n)
	r := newRecipe(c, combinerSubarray, old)
	r.integers(n)
	r.counts(slices.Concat(sizes, subsizes, starts)...)
	r.integers(order)
	out.SetNew(r.derive(func(m members) (*typemap.Type, error) {
		return typemap.Subarray(sizes, subsizes, starts, orderOf(order), m[0])
	}))
}

//mpi:call MPI_Type_create_darray
func darray(c *abi.Call, size, rank, n int, sizeArray, distributionArray, lengthArray, gridArray abi.Ints, order int, old *core.Datatype, out core.Ref[*core.Datatype]) {
	wantDimensions(n)
	sizes, codes, lengths, grid := read(sizeArray, n), read(distributionArray, n), read(lengthArray, n), read(gridArray, n)
	r := newRecipe(c, combinerDarray, old)
	r.integers(size, rank, n)
	r.counts(sizes...)
	r.integers(slices.Concat(codes, lengths, grid)...)
	r.integers(order)
	dealing := make([]typemap.Distribution, n)
	for d, code := range codes {
		dealing[d] = typemap.Distribution(choice(distributions, code, "distribution"))
		switch {
		case lengths[d] == defaultBlock.Value:
			lengths[d] = typemap.DefaultBlock
		case lengths[d] <= 0 && dealing[d] != typemap.Undistributed:
			abi.Refuse(abi.ErrArg, "the block length in dimension %d is %d", d, lengths[d])
		}
	}
	out.SetNew(r.derive(func(m members) (*typemap.Type, error) {
		return typemap.Darray(size, rank, sizes, dealing, lengths, grid, orderOf(order), m[0])
	}))
}
