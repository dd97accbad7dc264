package ring

import (
	"fmt"
	"iter"
	"reflect"

	"github.com/rankwire/rankwire/device"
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

func columnsOf(first int, tensors []Tensor) ([]column, error) {
	if len(tensors) == 0 {
		return nil, fmt.Errorf("%w: no tensors", ErrLayout)
	}
	columns := make([]column, len(tensors))
	for i, t := range tensors {
		var err error
		columns[i], err = t.column()
		if err != nil {
			return nil, fmt.Errorf("%w: tensor %d: %w", ErrLayout, first+i, err)
		}
	}
	return columns, nil
}

// A layout places a block's tensors in a record, a slot or a resident block.
// The offsets are those that the memory was allocated for; after a reset the
// columns may be shorter.
type layout struct {
	columns []column
	offsets []int    // one more than columns; the last is the size
	all     []extent // of every tensor
}

func newLayout(columns []column) layout {
	offsets := make([]int, len(columns)+1)
	for i, c := range columns {
		offsets[i+1] = offsets[i] + (c.bytes+alignment-1)/alignment*alignment
	}
	l := layout{offsets: offsets}
	l.setColumns(columns)
	return l
}

func (l *layout) setColumns(columns []column) {
	l.columns = columns
	l.all = l.extents(0, len(columns))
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

// match checks columns against those from first on.
func (l *layout) match(first int, columns []column) error {
	for i, c := range columns {
		if want := l.columns[first+i]; c != want {
			return fmt.Errorf("%w: tensor %d has %v, but in the first block it had %v", ErrLayout, first+i, c, want)
		}
	}
	return nil
}

// An extent is a range of bytes in a record.
type extent struct{ off, len int }

func (e extent) of(p []byte) []byte { return p[e.off:][:e.len] }

func (e extent) in(b device.Buffer) device.Buffer { return b.Slice(e.off, e.len) }

// extents returns what has to be copied for the tensors from first to end. Tensors
// with only padding between them go together.
func (l *layout) extents(first, end int) (extents []extent) {
	from := l.offsets[first]
	for i := first; i < end; i++ {
		to := l.offsets[i] + l.columns[i].bytes
		if i+1 < end && l.offsets[i+1]-to < alignment {
			continue
		}
		if from < to {
			extents = append(extents, extent{from, to - from})
		}
		from = l.offsets[i+1]
	}
	return extents
}

// cut divides extents into parts of at most limit bytes.
func cut(extents []extent, limit int) (parts []extent) {
	for _, e := range extents {
		for off := 0; off < e.len; off += limit {
			parts = append(parts, extent{e.off + off, min(limit, e.len-off)})
		}
	}
	return parts
}

func bytesIn(extents []extent) (n int) {
	for _, e := range extents {
		n += e.len
	}
	return n
}

// copyExtents queues the copy of some extents between two places.
func copyExtents(s device.Stream, dst, src *place, extents []extent) error {
	for _, e := range extents {
		if err := s.Copy(e.in(dst.buffer), e.in(src.buffer)); err != nil {
			return err
		}
	}
	return nil
}

// pieces yields every piece of an update with its place.
func (l *layout) pieces(u update) iter.Seq2[extent, piece] {
	return func(yield func(extent, piece) bool) {
		for i, t := range u.tensors {
			off := l.offsets[u.first+i]
			for _, p := range t.pieces {
				if p.len() > 0 && !yield(extent{off, p.len()}, p) {
					return
				}
				off += p.len()
			}
		}
	}
}
