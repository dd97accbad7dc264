package exchange

import (
	"fmt"

	"github.com/rankwire/rankwire/partition"
)

const (
	columnAlign   = 256
	maxBlockBytes = 1 << 46
	maxBuckets    = 1 << 28
)

// A Route is one planned block: the rank at its other end, which may be this
// one, and a label that tells the blocks of one pair apart.
type Route = partition.Route

// A Block holds the rows for one planned send. It belongs to the application
// only during [Step.Export]. A block that is left alone is empty.
type Block[B any] struct {
	Route
	// Offsets starts as zeros, one more than there are buckets. The bucket at
	// position p is rows Offsets[p] up to Offsets[p+1] of each column.
	Offsets []int64
	// Columns is the memory that Reserve provides.
	Columns []B
	// Lengths is indexed as Columns. For a [Variable] column it has room for a
	// uint32 for each row, which the application fills.
	Lengths []B

	exchange *Exchange[B]
	skeleton skeleton
	slab     *slab[B]
	reserved []int      // by measure
	starts   []int      // of each array, in the slab
	arrays   []B        // what Columns and Lengths show
	lengths  [][]uint32 // of each variable column, in host memory, after Export
	copies   [][]byte   // where those are downloaded to from a device
}

// Reserve makes each of Columns hold the given number of rows, which may be more
// than Offsets goes on to use. For each [Variable] column, in order, it also takes
// the bytes of all its rows together. The contents are arbitrary.
func (b *Block[B]) Reserve(rows int, bytes ...int) error {
	x := b.exchange
	if rows < 0 || rows > maxBlockBytes/x.rowBytes {
		return fmt.Errorf("exchange: cannot reserve %d rows of %d bytes", rows, x.rowBytes)
	}
	if len(bytes) != len(x.variable) {
		return fmt.Errorf("exchange: Reserve needs a size for each of %d variable columns, and has %d", len(x.variable), len(bytes))
	}
	total := rows * x.rowBytes
	for _, n := range bytes {
		if n < 0 || n > maxBlockBytes-total {
			return fmt.Errorf("exchange: cannot reserve %d bytes for a variable column", n)
		}
		total += n
	}
	b.empty()
	b.reserved[0] = rows
	copy(b.reserved[1:], bytes)
	size := 0
	for j, a := range x.arrays {
		b.starts[j] = alignUp(size)
		size = b.starts[j] + b.reserved[a.measure]*a.width
	}
	if err := b.slab.grow(x.wire, size, maxBlockBytes); err != nil {
		b.empty()
		return fmt.Errorf("exchange: %d rows for rank %d: %w", rows, b.Peer, err)
	}
	for j, a := range x.arrays {
		b.arrays[j] = b.slice(j, 0, b.reserved[a.measure])
	}
	b.Columns, b.Lengths = expose(&x.layout, b.arrays, b.Lengths)
	return nil
}

func alignUp(n int) int { return (n + columnAlign - 1) &^ (columnAlign - 1) }

// Scan turns counts into offsets, where the count of position p was stored in
// Offsets[p+1]. It returns the number of rows.
func (b *Block[B]) Scan() int {
	var rows int64
	for p, count := range b.Offsets {
		rows += count
		b.Offsets[p] = rows
	}
	return int(rows)
}

// slice returns some elements of array j. It does not trust Columns, which the
// application can change.
func (b *Block[B]) slice(j, first, count int) B {
	width := b.exchange.arrays[j].width
	return b.exchange.wire.Slice(b.slab.memory, b.starts[j]+first*width, count*width)
}

// reset makes b an empty block.
func (b *Block[B]) reset(x *Exchange[B], route Route, buckets int) {
	if b.slab == nil {
		b.exchange, b.slab = x, new(slab[B])
		b.reserved, b.starts, b.arrays = make([]int, x.measures()), make([]int, len(x.arrays)), make([]B, len(x.arrays))
		b.lengths, b.copies = make([][]uint32, len(x.variable)), make([][]byte, len(x.variable))
	}
	b.Route = route
	b.empty()
	b.skeleton.reset(buckets, x.measures())
	b.Offsets = b.skeleton.offsets(0)
}

func (b *Block[B]) empty() {
	clear(b.reserved)
	clear(b.arrays)
	b.Columns, b.Lengths = expose(&b.exchange.layout, b.arrays, b.Lengths)
}

// seal checks what the application wrote, and completes the skeleton.
func (b *Block[B]) seal() error {
	offsets := b.skeleton.offsets(0)
	if len(b.Offsets) != len(offsets) {
		return fmt.Errorf("there are %d offsets, not %d", len(b.Offsets), len(offsets))
	}
	if &b.Offsets[0] != &offsets[0] {
		copy(offsets, b.Offsets)
	}
	rows := offsets[len(offsets)-1]
	if rows > int64(b.reserved[0]) {
		return fmt.Errorf("the offsets cover %d rows, but %d were reserved", rows, b.reserved[0])
	}
	b.skeleton.words[0] = rows
	err := b.skeleton.check()
	for i := 0; i < len(b.lengths) && rows > 0 && err == nil; i++ {
		err = b.measure(i)
	}
	return err
}

// measure adds up the lengths of the i-th variable column by position.
func (b *Block[B]) measure(i int) error {
	x, rows := b.exchange, b.skeleton.offsets(0)
	onHost, err := x.wire.Read(b.slice(x.columns+i, 0, int(b.skeleton.rows())), &b.copies[i])
	if err != nil {
		return err
	}
	b.lengths[i] = View[uint32](onHost)
	offsets, total := b.skeleton.offsets(1+i), int64(0)
	for p := range b.skeleton.positions {
		for _, n := range b.lengths[i][rows[p]:rows[p+1]] {
			total += int64(n)
		}
		offsets[p+1] = total
	}
	if total > int64(b.reserved[1+i]) {
		return fmt.Errorf("the lengths of column %d add up to %d bytes, but %d were reserved", x.variable[i], total, b.reserved[1+i])
	}
	return nil
}
