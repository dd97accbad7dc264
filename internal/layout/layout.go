// Package layout describes data that is not contiguous, such as the face of an array, and
// copies any part of it to and from contiguous memory. It is pure.
//
// A layout is an ordered list of runs, each a range of units. A unit is an element for a
// typed slice, and a byte for a derived datatype. The packed form of the data is its runs
// end to end.
//
// The constructors trust their arguments: counts are not negative, and nothing overflows.
package layout

import (
	"cmp"
	"slices"
	"sync/atomic"
)

// Layout is an immutable list of runs. It is a concatenation of parts, a plain list, or
// count repetitions of an item or of one run.
type Layout struct {
	size      int
	low, high int  // all runs lie between them
	ascending bool // each run starts at or after the end of the one before

	parts []*Layout
	ends  []int // of each part, in the packed form

	listed []span

	// Repetition i starts at offset+places[i], or without places at offset+i*stride.
	offset, count, stride int
	places                []int
	item                  *Layout
	run                   int
	fields                []span // of an item that is a record

	// Answers that take a sort to find.
	distinct atomic.Pointer[bool]
	compared atomic.Pointer[comparison]
}

// Run is n units from an offset on.
func Run(offset, n int) *Layout {
	if n == 0 {
		offset = 0
	}
	return &Layout{size: n, low: offset, high: offset + n, ascending: true, offset: offset, count: 1, run: n}
}

func (l *Layout) isRun() bool { return l.count == 1 && l.item == nil && l.places == nil }

// repetition starts a layout that repeats item.
func repetition(item *Layout, offset, count int) *Layout {
	l := &Layout{size: count * item.size, offset: offset, count: count, item: item}
	if item.isRun() {
		l.offset, l.item, l.run = offset+item.offset, nil, item.run
	}
	return l
}

// Repeat is count copies of item, the first moved by offset and each further one by stride more.
func Repeat(item *Layout, offset, count, stride int) *Layout {
	switch {
	case count == 0 || item.size == 0:
		return Run(0, 0)
	case item.isRun() && (count == 1 || stride == item.run):
		return Run(offset+item.offset, count*item.run)
	case item.count > 1 && item.places == nil && stride == item.count*item.stride: // each copy goes on where the last ends
		return Repeat(cmp.Or(item.item, Run(0, item.run)), offset+item.offset, count*item.count, item.stride)
	}
	l := repetition(item, offset, count)
	span := (count - 1) * stride
	l.stride, l.low, l.high = stride, offset+item.low+min(span, 0), offset+item.high+max(span, 0)
	l.ascending = item.ascending && (count == 1 || stride >= item.high-item.low)
	if l.item != nil && count >= minRecords && stride >= item.high-item.low {
		l.fields = item.asFields()
	}
	return l
}

// Place is a copy of item moved by each of some offsets.
func Place(item *Layout, offsets []int) *Layout {
	if len(offsets) == 0 || item.size == 0 {
		return Run(0, 0)
	}
	l := repetition(item, 0, len(offsets))
	l.places, l.low, l.high = slices.Clone(offsets), slices.Min(offsets)+item.low, slices.Max(offsets)+item.high
	l.ascending = item.ascending
	for i := 1; i < len(offsets) && l.ascending; i++ {
		l.ascending = offsets[i]-offsets[i-1] >= item.high-item.low
	}
	return l
}

// Concat is some layouts, one after another.
func Concat(parts ...*Layout) *Layout {
	l := &Layout{ascending: true}
	for _, part := range parts {
		if part.size == 0 {
			continue
		}
		l.extend(part.low, part.high, part.size)
		l.ascending = l.ascending && part.ascending
		l.parts, l.ends = append(l.parts, part), append(l.ends, l.size)
	}
	switch {
	case l.ascending && l.size == l.high-l.low:
		return Run(l.low, l.size)
	case len(l.parts) == 1:
		return l.parts[0]
	}
	return l
}

// List is runs of some lengths at as many offsets. It costs less than a Concat of them.
func List(offsets, lengths []int) *Layout {
	l := &Layout{ascending: true, listed: make([]span, 0, len(offsets))}
	for i, offset := range offsets {
		if lengths[i] > 0 {
			l.listed = append(l.listed, span{offset, lengths[i], l.size})
			l.extend(offset, offset+lengths[i], lengths[i])
		}
	}
	if l.ascending && l.size == l.high-l.low {
		return Run(l.low, l.size)
	}
	return l
}

// extend takes account of size more units, which lie between two bounds.
func (l *Layout) extend(low, high, size int) {
	if l.size == 0 {
		l.low, l.high = low, low
	}
	l.ascending = l.ascending && low >= l.high
	l.size, l.low, l.high = l.size+size, min(l.low, low), max(l.high, high)
}

// Block is count[d] units from start[d] on in each dimension d of an array whose last
// index varies fastest.
func Block(shape, start, count []int) *Layout {
	l, stride := Run(0, 1), 1
	for d, n := range slices.Backward(shape) {
		l = Repeat(l, start[d]*stride, count[d], stride)
		stride *= n
	}
	return l
}

// Size is the number of units in the packed form.
func (l *Layout) Size() int { return l.size }

// Bounds returns the first unit of the lowest run, and the end of the highest.
func (l *Layout) Bounds() (low, high int) { return l.low, l.high }

// Ascending reports whether each run starts at or after the end of the one before.
func (l *Layout) Ascending() bool { return l.ascending }

// start is where repetition i begins.
func (l *Layout) start(i int) int {
	if l.places != nil {
		return l.offset + l.places[i]
	}
	return l.offset + i*l.stride
}
