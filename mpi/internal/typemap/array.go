package typemap

import "fmt"

// Order says which index of an array varies fastest.
type Order uint8

// The orders of C and of Fortran.
const (
	LastFastest Order = iota
	FirstFastest
)

// array builds a type one dimension at a time, from the fastest. Given a row of the dimensions
// so far, pick returns what is taken from a line of sizes[d] such rows.
func array(sizes []int, order Order, old *Type, pick func(d int, row *Type) (*Type, error)) (*Type, error) {
	if len(sizes) == 0 {
		return nil, fmt.Errorf("%w: an array needs a dimension", ErrArgument)
	}
	for i := range sizes {
		d := i
		if order == LastFastest {
			d = len(sizes) - 1 - i
		}
		if sizes[d] < 0 {
			return nil, fmt.Errorf("%w: dimension %d has the size %d", ErrArgument, d, sizes[d])
		}
		var c checked
		extent := c.mul(sizes[d], old.extent)
		if c.overflow {
			return nil, ErrOverflow
		}
		picked, err := pick(d, old)
		if err != nil {
			return nil, err
		}
		if old, err = Resized(picked, 0, extent); err != nil {
			return nil, err
		}
	}
	return old, nil
}

// Subarray is subsizes[d] elements from starts[d] on in each dimension d of an array.
func Subarray(sizes, subsizes, starts []int, order Order, old *Type) (*Type, error) {
	return array(sizes, order, old, func(d int, row *Type) (*Type, error) {
		if subsizes[d] < 0 || starts[d] < 0 || starts[d] > sizes[d]-subsizes[d] {
			return nil, fmt.Errorf("%w: %d elements from %d on do not lie within dimension %d, whose size is %d", ErrArgument, subsizes[d], starts[d], d, sizes[d])
		}
		return consecutive(row, subsizes[d]).at(starts[d] * row.extent)
	})
}

// Distribution says how a dimension of an array is dealt to processes.
type Distribution uint8

// MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK and MPI_DISTRIBUTE_CYCLIC.
const (
	Undistributed Distribution = iota
	Block
	Cyclic
)

// DefaultBlock asks for a distribution's usual length of a block.
const DefaultBlock = -1

// Darray is one rank's share of an array that is dealt in blocks of some lengths to a grid of
// size processes, whose last index varies fastest.
func Darray(size, rank int, sizes []int, distributions []Distribution, lengths, grid []int, order Order, old *Type) (*Type, error) {
	coordinates, err := locate(size, rank, grid)
	if err != nil {
		return nil, err
	}
	return array(sizes, order, old, func(d int, row *Type) (*Type, error) {
		length, err := blockLength(sizes[d], distributions[d], lengths[d], grid[d])
		if err != nil {
			return nil, fmt.Errorf("%w in dimension %d", err, d)
		}
		return dealt(row, sizes[d], length, grid[d], coordinates[d])
	})
}

// locate returns a rank's coordinates in a grid.
func locate(size, rank int, grid []int) ([]int, error) {
	if rank < 0 || rank >= size {
		return nil, fmt.Errorf("%w: rank %d is not one of %d", ErrArgument, rank, size)
	}
	coordinates, left := make([]int, len(grid)), size
	for d, n := range grid {
		if n <= 0 || left%n != 0 {
			left = 0
			break
		}
		left /= n
		coordinates[d], rank = rank/left, rank%left
	}
	if left != 1 {
		return nil, fmt.Errorf("%w: the grid %v does not have %d processes", ErrArgument, grid, size)
	}
	return coordinates, nil
}

// blockLength turns any distribution into a cyclic one.
func blockLength(size int, distribution Distribution, length, processes int) (int, error) {
	share := (max(size, 1)-1)/processes + 1
	switch {
	case distribution == Undistributed:
		return share, nil
	case length == DefaultBlock && distribution == Block:
		return share, nil
	case length == DefaultBlock:
		return 1, nil
	case length <= 0:
		return 0, fmt.Errorf("%w: the block length is %d", ErrArgument, length)
	case distribution == Block && length < share:
		return 0, fmt.Errorf("%w: %d blocks of %d do not cover %d elements", ErrArgument, processes, length, size)
	}
	return length, nil
}

// dealt is what one process gets when size rows are dealt in turn, in blocks of some length.
func dealt(row *Type, size, length, processes, process int) (*Type, error) {
	blocks := size / length
	whole := (blocks + processes - 1 - process) / processes
	if whole == 0 {
		if blocks != process {
			return Contiguous(0, row)
		}
		return consecutive(row, size%length).at(blocks * length * row.extent)
	}
	rows, err := Vector(whole, length, length*processes, row)
	if err != nil {
		return nil, err
	}
	rest := 0
	if blocks%processes == process {
		rest = size % length
	}
	shares := []block{{rows, 1, process * length * row.extent}, {row, rest, blocks * length * row.extent}}
	return listed(newBuilder(), len(shares), func(i int) block { return shares[i] }, false)
}
