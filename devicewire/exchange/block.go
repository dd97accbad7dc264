package exchange

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/device"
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

	exchange *Exchange[B]
	skeleton skeleton
	slab     *slab[B]
	reserved int
}

// Reserve makes each of Columns hold the given number of rows, which may be
// more than Offsets goes on to use. Their contents are arbitrary.
func (b *Block[B]) Reserve(rows int) error {
	x := b.exchange
	if rows < 0 || rows > maxBlockBytes/x.rowBytes {
		return fmt.Errorf("exchange: cannot reserve %d rows of %d bytes", rows, x.rowBytes)
	}
	b.reserved = 0
	clear(b.Columns)
	size := 0
	for _, width := range x.config.Columns {
		size = alignUp(size) + rows*width
	}
	if err := b.slab.grow(x.wire, size, maxBlockBytes); err != nil {
		return fmt.Errorf("exchange: %d rows for rank %d: %w", rows, b.Peer, err)
	}
	off := 0
	for j, width := range x.config.Columns {
		b.Columns[j] = x.wire.Slice(b.slab.memory, off, rows*width)
		off = alignUp(off + rows*width)
	}
	b.reserved = rows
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

// column returns the given rows of column j. It does not trust Columns, which
// the application can change.
func (b *Block[B]) column(j, first, rows int) B {
	widths, off := b.exchange.config.Columns, 0
	for _, width := range widths[:j] {
		off = alignUp(off + b.reserved*width)
	}
	return b.exchange.wire.Slice(b.slab.memory, off+first*widths[j], rows*widths[j])
}

// reset makes b an empty block.
func (b *Block[B]) reset(x *Exchange[B], route Route, buckets int) {
	if b.slab == nil {
		b.exchange, b.slab = x, new(slab[B])
	}
	b.Route, b.reserved = route, 0
	b.Columns = resize(b.Columns, len(x.config.Columns))
	clear(b.Columns)
	b.skeleton.reset(buckets)
	b.Offsets = b.skeleton.offsets()
}

// seal checks what the application wrote, and completes the skeleton.
func (b *Block[B]) seal() error {
	offsets := b.skeleton.offsets()
	if len(b.Offsets) != len(offsets) {
		return fmt.Errorf("there are %d offsets, not %d", len(b.Offsets), len(offsets))
	}
	if &b.Offsets[0] != &offsets[0] {
		copy(offsets, b.Offsets)
	}
	rows := offsets[len(offsets)-1]
	if rows > int64(b.reserved) {
		return fmt.Errorf("the offsets cover %d rows, but %d were reserved", rows, b.reserved)
	}
	b.skeleton[0] = rows
	return b.skeleton.check()
}

// A skeleton is a block without its columns: the number of rows, then the
// offsets. Only the first word of an empty one is sent.
type skeleton []int64

func (s *skeleton) reset(buckets int) {
	*s = resize(*s, buckets+2)
	clear(*s)
}

func (s skeleton) rows() int64      { return s[0] }
func (s skeleton) offsets() []int64 { return s[1:] }

func (s skeleton) message() []int64 {
	if s.rows() == 0 {
		return s[:1]
	}
	return s
}

func (s skeleton) check() error {
	if offsets := s.offsets(); offsets[0] != 0 || offsets[len(offsets)-1] != s.rows() || !slices.IsSorted(offsets) {
		return errors.New("the offsets do not rise from 0 to the number of rows")
	}
	return nil
}

// resize keeps the elements that s has ever had, and with them their memory.
func resize[T any](s []T, n int) []T {
	return slices.Grow(s[:cap(s)], max(0, n-cap(s)))[:n]
}

// A Chunk is the rows that arrive for a range of bucket positions. Its memory
// is the application's, to read or change, until [Step.Consume] returns; on a
// device, for the work that Consume queues on the exchange's stream.
type Chunk[B any] struct {
	Index, Count int // this is chunk Index of the step's Count
	Lo, Hi       int // it covers positions Lo up to Hi
	Rows         int
	Columns      []B       // the rows of all parts, back to back
	Parts        []Part[B] // one for each of Step.Recvs, in that order

	start int // in the landing slab
}

// A Part is the share of a [Chunk] that one block contributes.
type Part[B any] struct {
	Route
	Start, Rows int // its rows within the chunk's columns
	// Offsets is the sender's offsets for the chunk's positions, read-only.
	// Offsets[0] stands for the part's first row.
	Offsets []int64
	Columns []B // its rows alone

	lo int
}

// Bucket returns the rows of p's columns that belong to one of the chunk's positions.
func (p *Part[B]) Bucket(position int) (lo, hi int) {
	i := position - p.lo
	return int(p.Offsets[i] - p.Offsets[0]), int(p.Offsets[i+1] - p.Offsets[0])
}

// View returns a host column as elements of T, which must hold no pointers.
func View[T any](column []byte) []T { return device.View[T](column) }
