package exchange

import (
	"iter"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/partition"
)

// A Chunk is the rows that arrive for a range of bucket positions. Its memory
// is the application's, to read or change, until [Step.Consume] returns; on a
// device, for the work that Consume queues on the exchange's stream.
type Chunk[B any] struct {
	Index, Count int // this is chunk Index of the step's Count
	Lo, Hi       int // it covers positions Lo up to Hi
	// Split says that position Lo has more rows than the cap. They then come in
	// several chunks in a row that hold no other position, and More is set in all
	// but the last of those.
	Split, More bool

	Rows    int
	Columns []B       // the rows of all parts, back to back
	Lengths []B       // as Columns: for a [Variable] one, the rows' lengths
	Parts   []Part[B] // one for each of Step.Recvs, in that order

	chunkRange
	arrays []B
	sizes  []int // by measure
	bytes  int
	start  int // in the receive slab
}

// A chunkRange says which rows of each block are in a chunk.
type chunkRange struct {
	index, lo, hi int
	split, more   bool
}

// A Part is the share of a [Chunk] that one block contributes.
type Part[B any] struct {
	Route
	Start, Rows int // its rows within the chunk's columns
	// Offsets is the sender's offsets for the chunk's positions, read-only.
	// Offsets[0] stands for the part's first row.
	Offsets []int64
	Columns []B // its rows alone
	Lengths []B // as Columns: for a [Variable] one, the rows' lengths

	lo     int
	arrays []B
	shares []partition.Range // by measure: where it lies in the chunk
	piece  [2]int64          // the Offsets of a split position
}

// Bucket returns the rows of p's columns that belong to one of the chunk's positions.
func (p *Part[B]) Bucket(position int) (lo, hi int) {
	i := position - p.lo
	return int(p.Offsets[i] - p.Offsets[0]), int(p.Offsets[i+1] - p.Offsets[0])
}

// View returns a host column as elements of T, which must hold no pointers.
func View[T any](column []byte) []T { return device.View[T](column) }

// Values yields the number and the bytes of each row of a [Variable] host column.
func Values(column, lengths []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		rest := column
		for row, n := range View[uint32](lengths) {
			if !yield(row, rest[:n:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
