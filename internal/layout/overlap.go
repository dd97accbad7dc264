package layout

import (
	"cmp"
	"slices"

	"github.com/rankwire/rankwire/internal/memory"
)

// span is a run, and where it starts in the packed form.
type span struct{ offset, n, at int }

func (l *Layout) sortedSpans() (spans []span) {
	at := 0
	for offset, n := range l.Runs {
		spans = append(spans, span{offset, n, at})
		at += n
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.offset, b.offset) })
	return spans
}

// Distinct reports whether no unit is in two runs.
func (l *Layout) Distinct() bool {
	if l.ascending {
		return true
	}
	if known := l.distinct.Load(); known != nil {
		return *known
	}
	spans, distinct := l.sortedSpans(), true
	for i := 1; i < len(spans) && distinct; i++ {
		distinct = spans[i].offset >= spans[i-1].offset+spans[i-1].n
	}
	l.distinct.Store(&distinct)
	return distinct
}

// Union returns an ascending layout that has each unit of l once, and where each of l's runs
// lies in the packed form of that.
func (l *Layout) Union() (union, picks *Layout) {
	spans := l.sortedSpans()
	var merged []span
	size, end := 0, l.low // of the union so far
	for i, s := range spans {
		if s.offset >= end {
			merged, end = append(merged, span{offset: s.offset}), s.offset
		}
		spans[i].offset = size - (end - s.offset)
		more := max(s.offset+s.n-end, 0)
		merged[len(merged)-1].n += more
		size, end = size+more, end+more
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.at, b.at) })
	return listOf(merged), listOf(spans)
}

// listOf makes a layout of spans, with one part for each stretch of equal lengths.
func listOf(spans []span) *Layout {
	var parts []*Layout
	var offsets []int
	for i, s := range spans {
		offsets = append(offsets, s.offset)
		if i+1 == len(spans) || spans[i+1].n != s.n {
			parts, offsets = append(parts, Place(Run(0, s.n), offsets)), offsets[:0]
		}
	}
	return Concat(parts...)
}

// comparison is whether a layout overlaps another one that is moved by some units.
type comparison struct {
	other   *Layout
	shift   int
	overlap bool
}

// Same reports whether two regions are known to be the same bytes in the same order.
func Same(a, b Region) bool {
	return a.Layout == b.Layout && a.Unit == b.Unit && a.at == b.at && a.Len == b.Len && memory.Address(a.Memory) == memory.Address(b.Memory)
}

// Overlap reports whether two regions may share a byte. It is exact for two whole layouts
// over one array, such as a halo and a face, and a's layout remembers that answer.
func Overlap(a, b Region) bool {
	if a.Len == 0 || b.Len == 0 || !memory.Overlap(a.Reach(), b.Reach()) {
		return false
	}
	distance := int(memory.Address(b.Memory) - memory.Address(a.Memory))
	if a.Layout == nil || b.Layout == nil || a.Unit != b.Unit || distance%a.Unit != 0 {
		return true
	}
	shift := distance / a.Unit
	known := a.Layout.compared.Load()
	if known == nil || known.other != b.Layout || known.shift != shift {
		known = &comparison{b.Layout, shift, intersect(a.Layout.sortedSpans(), b.Layout.sortedSpans(), shift)}
		a.Layout.compared.Store(known)
	}
	return known.overlap
}

func intersect(a, b []span, shift int) bool {
	for len(a) > 0 && len(b) > 0 {
		switch offset := b[0].offset + shift; {
		case a[0].offset+a[0].n <= offset:
			a = a[1:]
		case offset+b[0].n <= a[0].offset:
			b = b[1:]
		default:
			return true
		}
	}
	return false
}
