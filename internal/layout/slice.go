package layout

import "sort"

// Slice is the layout of n units of the packed form, from at on.
func (l *Layout) Slice(at, n int) *Layout {
	switch {
	case n == l.size:
		return l
	case n == 0:
		return Run(0, 0)
	case l.parts != nil:
		return l.sliceParts(at, n)
	case l.listed != nil:
		return l.sliceListed(at, n)
	case l.isRun():
		return Run(l.offset+at, n)
	}
	return l.sliceRepetitions(at, n)
}

// Moved is the layout with every run moved by some units.
func (l *Layout) Moved(by int) *Layout { return Repeat(l, by, 1, 0) }

func (l *Layout) sliceParts(at, n int) *Layout {
	var parts []*Layout
	for i := sort.SearchInts(l.ends, at+1); n > 0; i++ {
		part, some := l.parts[i], min(n, l.ends[i]-at)
		parts = append(parts, part.Slice(at-(l.ends[i]-part.size), some))
		at, n = at+some, n-some
	}
	return Concat(parts...)
}

func (l *Layout) sliceListed(at, n int) *Layout {
	var offsets, lengths []int
	l.Strips(at, n, func(s Strip) bool {
		offsets, lengths = append(offsets, s.Offset), append(lengths, s.Length)
		return true
	})
	return List(offsets, lengths)
}

// sliceRepetitions takes the end of an item, then whole ones, then the start of one.
func (l *Layout) sliceRepetitions(at, n int) *Layout {
	item := l.item
	if item == nil {
		item = Run(0, l.run)
	}
	var parts []*Layout
	i, skip := at/item.size, at%item.size
	if skip > 0 {
		some := min(n, item.size-skip)
		parts = append(parts, item.Slice(skip, some).Moved(l.start(i)))
		i, n = i+1, n-some
	}
	whole, rest := n/item.size, n%item.size
	if l.places != nil {
		parts = append(parts, Place(item, l.places[i:][:whole]).Moved(l.offset))
	} else {
		parts = append(parts, Repeat(item, l.start(i), whole, l.stride))
	}
	if rest > 0 {
		parts = append(parts, item.Slice(0, rest).Moved(l.start(i+whole)))
	}
	return Concat(parts...)
}
