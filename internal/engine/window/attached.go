package window

import (
	"slices"
	"sort"

	"github.com/rankwire/rankwire/internal/layout"
)

// Attached is the ranges that are open of a part whose data is a whole address space. They
// ascend, and do not overlap.
type Attached struct{ ranges []span }

type span struct{ low, high int }

// after returns the index of the first range that ends after an offset.
func (a *Attached) after(offset int) int {
	return sort.Search(len(a.ranges), func(i int) bool { return a.ranges[i].high > offset })
}

// Touches reports whether any of n > 0 bytes at an offset is open.
func (a *Attached) Touches(offset, n int) bool {
	i := a.after(offset)
	return i < len(a.ranges) && a.ranges[i].low < offset+n
}

// Add opens n > 0 bytes. It reports false, with no effect, if some are open already.
func (a *Attached) Add(offset, n int) bool {
	if a.Touches(offset, n) {
		return false
	}
	a.ranges = slices.Insert(a.ranges, a.after(offset), span{offset, offset + n})
	return true
}

// Remove closes the range that starts at an offset, and reports whether there was one.
func (a *Attached) Remove(offset int) bool {
	i := a.after(offset)
	if i == len(a.ranges) || a.ranges[i].low != offset {
		return false
	}
	a.ranges = slices.Delete(a.ranges, i, i+1)
	return true
}

// Covers reports whether all of n bytes at an offset are open.
func (a *Attached) Covers(offset, n int) bool {
	end := offset + n
	for i := a.after(offset); offset < end && i < len(a.ranges) && a.ranges[i].low <= offset; i++ {
		offset = a.ranges[i].high
	}
	return offset >= end
}

// CoversRuns is Covers for a layout that counts from an offset.
func (a *Attached) CoversRuns(offset int, l *layout.Layout) bool {
	if low, high := l.Bounds(); a.Covers(offset+low, high-low) {
		return true
	}
	for at, n := range l.Runs {
		if !a.Covers(offset+at, n) {
			return false
		}
	}
	return true
}
