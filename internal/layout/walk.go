package layout

import "sort"

// Strip is Count runs of one Length, Stride apart, from Offset on.
type Strip struct{ Offset, Length, Count, Stride int }

// Layout returns the strip's runs.
func (s Strip) Layout() *Layout { return Repeat(Run(0, s.Length), s.Offset, s.Count, s.Stride) }

// visitor takes a strip, and reports whether it wants more. With places, run i starts at
// Offset+places[i]*Stride.
type visitor func(s Strip, places []int) bool

// walk visits n > 0 bytes of the packed form from at on, for units of some size that
// count from the byte base. Both ends may cut a run, or a unit. Whole records go to records
// instead, unless that is nil.
func (l *Layout) walk(base, unit, at, n int, visit visitor, records recordVisitor) bool {
	if l.parts != nil {
		return l.walkParts(base, unit, at, n, visit, records)
	}
	if l.listed != nil {
		return l.walkListed(base, unit, at, n, visit, records)
	}
	if l.item == nil {
		return l.walkRuns(base, unit, at, n, visit)
	}
	each := l.item.size * unit
	for i, skip := at/each, at%each; n > 0; i, skip = i+1, 0 {
		if records != nil && l.fields != nil && skip == 0 && n >= each {
			whole := n / each
			records(Strip{base + l.start(i)*unit, each, whole, l.stride * unit}, l.fields)
			i, n = i+whole-1, n-whole*each
			continue
		}
		some := min(n, each-skip)
		if !l.item.walk(base+l.start(i)*unit, unit, skip, some, visit, records) {
			return false
		}
		n -= some
	}
	return true
}

func (l *Layout) walkParts(base, unit, at, n int, visit visitor, records recordVisitor) bool {
	for i := sort.SearchInts(l.ends, at/unit+1); n > 0; i++ {
		part, end := l.parts[i], l.ends[i]*unit
		some := min(n, end-at)
		if !part.walk(base, unit, at-(end-part.size*unit), some, visit, records) {
			return false
		}
		at, n = at+some, n-some
	}
	return true
}

// walkListed takes the whole runs as the fields of one record.
func (l *Layout) walkListed(base, unit, at, n int, visit visitor, records recordVisitor) bool {
	runs := l.listed[endingBy(l.listed, at/unit):]
	for n > 0 {
		skip, whole := at-runs[0].at*unit, 0
		if records != nil && skip == 0 {
			whole = endingBy(runs, (at+n)/unit)
		}
		some := min(n, runs[0].n*unit-skip)
		if whole > 0 {
			some = (runs[whole-1].at+runs[whole-1].n)*unit - at
			records(Strip{Offset: base, Length: some, Count: 1}, runs[:whole])
		} else if !visit(Strip{Offset: base + runs[0].offset*unit + skip, Length: some, Count: 1}, nil) {
			return false
		}
		runs, at, n = runs[max(whole, 1):], at+some, n-some
	}
	return true
}

// endingBy counts the runs that end at or before a unit of the packed form.
func endingBy(runs []span, at int) int {
	return sort.Search(len(runs), func(i int) bool { return runs[i].at+runs[i].n > at })
}

// walkRuns visits the end of a run, then whole ones, then the start of one.
func (l *Layout) walkRuns(base, unit, at, n int, visit visitor) bool {
	each := l.run * unit
	i, skip := at/each, at%each
	if skip > 0 {
		some := min(n, each-skip)
		if !visit(Strip{Offset: base + l.start(i)*unit + skip, Length: some, Count: 1}, nil) {
			return false
		}
		i, n = i+1, n-some
	}
	if whole := n / each; whole > 0 {
		s, places := Strip{base + l.start(i)*unit, each, whole, l.stride * unit}, []int(nil)
		if l.places != nil && whole > 1 {
			s.Offset, s.Stride, places = base+l.offset*unit, unit, l.places[i:][:whole]
		}
		if !visit(s, places) {
			return false
		}
		i, n = i+whole, n-whole*each
	}
	return n == 0 || visit(Strip{Offset: base + l.start(i)*unit, Length: n, Count: 1}, nil)
}

// Strips calls yield for the runs of n units of the packed form from at on, in order, until
// it returns false.
func (l *Layout) Strips(at, n int, yield func(Strip) bool) {
	if n == 0 {
		return
	}
	l.walk(0, 1, at, n, func(s Strip, places []int) bool {
		if places == nil {
			return yield(s)
		}
		for _, place := range places {
			if !yield(Strip{Offset: s.Offset + place, Length: s.Length, Count: 1}) {
				return false
			}
		}
		return true
	}, nil)
}

// Runs yields the offset and length of each run, in order.
func (l *Layout) Runs(yield func(offset, n int) bool) {
	l.Strips(0, l.size, func(s Strip) bool {
		for i := range s.Count {
			if !yield(s.Offset+i*s.Stride, s.Length) {
				return false
			}
		}
		return true
	})
}

// Offset returns where a unit of the packed form lies.
func (l *Layout) Offset(at int) (offset int) {
	l.Strips(at, 1, func(s Strip) bool {
		offset = s.Offset
		return false
	})
	return offset
}

// Before counts the units of an ascending layout that lie before an offset.
func (l *Layout) Before(offset int) int {
	return sort.Search(l.size, func(at int) bool { return l.Offset(at) >= offset })
}
