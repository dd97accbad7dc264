package exchange

import "slices"

// Variable in [Config.Columns] is a column whose rows each have their own length,
// such as strings. Its memory holds the rows' bytes back to back, and a second
// piece of memory, in Lengths, holds each row's length as a uint32.
const Variable = -1

const lengthBytes = 4

// A layout is how rows lie in memory.
//
// A place in a block is a mark: a count of rows, and then a count of bytes for each
// variable column. These counts are the layout's measures. Each array of a block is
// indexed by one measure, so the bytes between two marks are a weighted sum of them.
type layout struct {
	arrays   []array // Config.Columns, and then the lengths of each variable one
	packing  []int   // the arrays, most strictly aligned first
	variable []int   // the variable columns; the i-th has measure 1+i
	columns  int
	rowBytes int // in the arrays that rows index
}

// An array is one piece of a block's memory.
type array struct{ measure, width int }

func newLayout(widths []int) layout {
	l := layout{columns: len(widths)}
	for j, width := range widths {
		if width == Variable {
			l.variable = append(l.variable, j)
			l.arrays = append(l.arrays, array{len(l.variable), 1})
		} else {
			l.arrays = append(l.arrays, array{0, width})
		}
	}
	for range l.variable {
		l.arrays = append(l.arrays, array{0, lengthBytes})
	}
	for j, a := range l.arrays {
		l.packing = append(l.packing, j)
		if a.measure == 0 {
			l.rowBytes += a.width
		}
	}
	alignment := func(j int) int { return l.arrays[j].width & -l.arrays[j].width }
	slices.SortStableFunc(l.packing, func(a, b int) int { return alignment(b) - alignment(a) })
	return l
}

func (l *layout) measures() int { return 1 + len(l.variable) }

// weight returns the bytes that one unit of a measure stands for.
func (l *layout) weight(measure int) int64 {
	if measure == 0 {
		return int64(l.rowBytes)
	}
	return 1
}

// between returns the bytes between two marks.
func (l *layout) between(from, to []int64) (bytes int64) {
	for m := range l.measures() {
		bytes += (to[m] - from[m]) * l.weight(m)
	}
	return bytes
}

// bytesIn returns the bytes that a block has in positions lo up to hi.
func (l *layout) bytesIn(s *skeleton, lo, hi int) (bytes int64) {
	for m := range l.measures() {
		offsets := s.offsets(m)
		bytes += (offsets[hi] - offsets[lo]) * l.weight(m)
	}
	return bytes
}

// expose gives the application's view of some arrays, reusing lengths.
func expose[B any](l *layout, arrays, lengths []B) (columns, newLengths []B) {
	if len(l.variable) > 0 {
		lengths = resize(lengths, l.columns)
		clear(lengths)
	}
	for i, j := range l.variable {
		lengths[j] = arrays[l.columns+i]
	}
	return arrays[:l.columns:l.columns], lengths
}

// resize keeps the elements that s has ever had, and with them their memory.
func resize[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return slices.Grow(s[:cap(s)], n-cap(s))[:n]
}
