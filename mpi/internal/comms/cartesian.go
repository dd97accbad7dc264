package comms

import (
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/grid"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

var (
	errDims           = abi.Named("MPI_ERR_DIMS")
	cartCall, subCall = making("Cart_create"), making("Cart_sub")
)

func dimsOf(dims abi.Ints, n int) []int {
	if n < 0 {
		abi.Refuse(errDims, "the number of dimensions is %d, which is negative", n)
	}
	return dims.Append(nil, n)
}

//mpi:call MPI_Dims_create
func dimsCreate(nodes, n int, dims abi.Ints) {
	given := dimsOf(dims, n)
	if nodes < 1 {
		abi.Refuse(errDims, "a grid cannot have %d nodes", nodes)
	}
	filled := grid.Fill(nodes, given)
	if filled == nil {
		abi.Refuse(errDims, "%d nodes do not make a grid of %v; a dimension given as 0 is chosen to fit", nodes, given)
	}
	dims.Store(filled)
}

// shapeFor checks that a grid fits in a communicator, and counts its nodes.
func shapeFor(c *core.Comm, n int, dims, periods abi.Ints) (s grid.Shape, nodes int) {
	needIntra(c)
	s.Dims, nodes = dimsOf(dims, n), 1
	for d, extent := range s.Dims {
		if extent < 1 {
			abi.Refuse(errDims, "dimension %d of the grid is %d", d, extent)
		}
		nodes *= extent
		if nodes > c.Size {
			abi.Refuse(abi.ErrArg, "a grid of %v needs more than the communicator's %d ranks", s.Dims, c.Size)
		}
		s.Periodic = append(s.Periodic, periods.At(d) != 0)
	}
	return s, nodes
}

func arrangeOnGrid(c *core.Comm, s grid.Shape) {
	if c != nil {
		faces := s.Faces(c.Rank)
		arrange(c, &core.Topology{Kind: cartesian, Grid: s, Sources: faces, Destinations: faces})
	}
}

//mpi:call MPI_Cart_create
func cartCreate(c *core.Comm, n int, dims, periods abi.Ints, _ bool, result core.Ref[*core.Comm]) error {
	s, nodes := shapeFor(c, n, dims, periods)
	child, err := takeFirst(result, c, cartCall, nodes, s.Signed())
	arrangeOnGrid(child, s)
	return err
}

//mpi:call MPI_Cart_map
func cartMap(c *core.Comm, n int, dims, periods abi.Ints, rank abi.Out) {
	_, nodes := shapeFor(c, n, dims, periods)
	rank.Set(mapped(c, nodes))
}

//mpi:call MPI_Cart_sub
func cartSub(c *core.Comm, remain abi.Ints, result core.Ref[*core.Comm]) error {
	sub, first := topologyOf(c, cartesian).Grid.Sub(c.Rank, func(d int) bool { return remain.At(d) != 0 })
	if len(sub.Dims) == 0 && c.Rank > 0 && abi.Current == table.MPICH { // its programs expect one point, not one each
		first = noColor
	}
	how := subCall
	how.Agreed = sub.Signed()
	child, err := splitInto(result, c, how, first, 0)
	arrangeOnGrid(child, sub)
	return err
}

//mpi:call MPI_Cartdim_get
func cartdimGet(c *core.Comm, n abi.Out) { n.Set(len(topologyOf(c, cartesian).Grid.Dims)) }

// gridFitting returns a communicator's grid, if arrays of some length have room for its dimensions.
func gridFitting(c *core.Comm, room int) grid.Shape {
	s := topologyOf(c, cartesian).Grid
	if room < len(s.Dims) {
		abi.Refuse(abi.ErrArg, "maxdims is %d, and the grid has %d dimensions", room, len(s.Dims))
	}
	return s
}

//mpi:call MPI_Cart_get
func cartGet(c *core.Comm, room int, dims, periods, coords abi.Ints) {
	s := gridFitting(c, room)
	dims.Store(s.Dims)
	coords.Store(s.Coords(c.Rank))
	for d, wraps := range s.Periodic {
		periods.Set(d, boolToInt(wraps))
	}
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

//mpi:call MPI_Cart_coords
func cartCoords(c *core.Comm, rank, room int, coords abi.Ints) {
	s := gridFitting(c, room)
	needRank(rank, c.Size)
	coords.Store(s.Coords(rank))
}

//mpi:call MPI_Cart_rank
func cartRank(c *core.Comm, coords abi.Ints, rank abi.Out) {
	s := topologyOf(c, cartesian).Grid
	place := coords.Append(nil, len(s.Dims))
	at := s.RankAt(place)
	if at == engine.NoRank {
		abi.Refuse(abi.ErrArg, "%v is beyond an edge of the grid of %v that does not wrap", place, s.Dims)
	}
	rank.Set(at)
}

//mpi:call MPI_Cart_shift
func cartShift(c *core.Comm, direction, steps int, source, dest abi.Out) {
	s := topologyOf(c, cartesian).Grid
	if direction < 0 || direction >= len(s.Dims) {
		abi.Refuse(abi.ErrArg, "direction %d is not among the grid's %d", direction, len(s.Dims))
	}
	from, to := s.Shift(c.Rank, direction, steps)
	source.Set(abi.Rank(from).C())
	dest.Set(abi.Rank(to).C())
}
