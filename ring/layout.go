package ring

import (
	"fmt"
	"iter"
	"reflect"
)

const alignment = 256

// A column is the shape of one tensor.
type column struct {
	elem  reflect.Type
	width int
	bytes int
}

func (c column) String() string {
	return fmt.Sprintf("%d rows of %d %v", c.bytes/int(c.elem.Size())/c.width, c.width, c.elem)
}

func columnsOf(tensors []Tensor) ([]column, error) {
	if len(tensors) == 0 {
		return nil, fmt.Errorf("%w: no tensors", ErrLayout)
	}
	columns := make([]column, len(tensors))
	for i, t := range tensors {
		var err error
		if columns[i], err = t.column(); err != nil {
			return nil, fmt.Errorf("%w: tensor %d: %w", ErrLayout, i, err)
		}
	}
	return columns, nil
}

// A layout places a block's tensors in a record, a slot or a resident block.
// The offsets are those that the memory was allocated for; after a reset the
// columns may be shorter.
type layout struct {
	columns []column
	offsets []int // one more than columns; the last is the size
}

func newLayout(columns []column) layout {
	offsets := make([]int, len(columns)+1)
	for i, c := range columns {
		offsets[i+1] = offsets[i] + (c.bytes+alignment-1)/alignment*alignment
	}
	return layout{columns, offsets}
}

func (l *layout) size() int { return l.offsets[len(l.columns)] }

// holds reports whether tensors of these shapes fit at the layout's offsets.
func (l *layout) holds(columns []column) bool {
	if len(columns) != len(l.columns) {
		return false
	}
	for i, c := range columns {
		if l.offsets[i]+c.bytes > l.offsets[i+1] {
			return false
		}
	}
	return true
}

func (l *layout) match(columns []column) error {
	if len(columns) != len(l.columns) {
		return fmt.Errorf("%w: %d tensors, but the first block had %d", ErrLayout, len(columns), len(l.columns))
	}
	for i, c := range columns {
		if c != l.columns[i] {
			return fmt.Errorf("%w: tensor %d has %v, but in the first block it had %v", ErrLayout, i, c, l.columns[i])
		}
	}
	return nil
}

// An extent is a range of bytes in a record.
type extent struct{ off, len int }

func (e extent) of(p []byte) []byte { return p[e.off:][:e.len] }

// extents yields what has to be copied, in pieces of at most limit bytes.
// Tensors with only padding between them go together.
func (l *layout) extents(limit int) iter.Seq[extent] {
	return func(yield func(extent) bool) {
		from := 0
		for i, c := range l.columns {
			to := l.offsets[i] + c.bytes
			if i+1 < len(l.columns) && l.offsets[i+1]-to < alignment {
				continue
			}
			for from < to {
				e := extent{from, min(limit, to-from)}
				if from += e.len; !yield(e) {
					return
				}
			}
			from = l.offsets[i+1]
		}
	}
}

// pieces yields every piece of the tensors with its place.
func (l *layout) pieces(tensors []Tensor) iter.Seq2[extent, piece] {
	return func(yield func(extent, piece) bool) {
		for i, t := range tensors {
			off := l.offsets[i]
			for _, p := range t.pieces {
				if p.len() > 0 && !yield(extent{off, p.len()}, p) {
					return
				}
				off += p.len()
			}
		}
	}
}
