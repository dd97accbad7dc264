// Package pack copies between a paged cache and the packed form of a
// [kvplan.Step], on the CPU or with a kernel. Any byte range of the packed form
// can be copied alone, so a step of any size passes through fixed staging.
package pack

import (
	"sort"

	"github.com/rankwire/rankwire/partition/kvplan"
)

// Direction says which way bytes go, and so which side of a step counts.
type Direction int

// The directions. pack.cu knows their values.
const (
	Gather  Direction = iota // from the source's cache to the packed form
	Scatter                  // from the packed form to the destination's cache
)

// A Table is one side of a step.
type Table struct {
	direction Direction
	bytes     int
	strips    []strip // in packed order
	runs      []run
}

// A strip is one copy of a grid. pack.cu declares the same struct.
type strip struct {
	start          int // in the packed form
	firstRun, runs int
	buffer         int
	origin         int // the buffer's device address; set only for a kernel
	base           int
	pageStride     int
	rowStride      int
	rowBytes       int
	rows           int // in each run, or 0 for the run's own
}

// A run is the part of one page that a grid takes. pack.cu declares the same
// struct.
type run struct {
	page      int
	row, rows int
	before    int // rows in the grid's earlier runs
}

// NewTable flattens the side of s that the direction touches.
func NewTable(s kvplan.Step, d Direction) *Table {
	strips, runs := 0, 0
	for g := range s.All() {
		strips, runs = strips+len(g.Copies), runs+len(g.SrcPages)
	}
	t := &Table{direction: d, strips: make([]strip, 0, strips), runs: make([]run, 0, runs)}
	for g := range s.All() {
		first, tokens := len(t.runs), 0
		for i, page := range pick(d, g.SrcPages, g.DstPages) {
			r := run{page: page, before: tokens}
			if g.Windows != nil {
				w := g.Windows[i]
				r.row, r.rows = pick(d, w.SrcRow, w.DstRow), w.Rows
			}
			t.runs, tokens = append(t.runs, r), tokens+r.rows
		}
		for _, c := range g.Copies {
			a := pick(d, c.Src, c.Dst)
			s := strip{
				start: t.bytes, firstRun: first, runs: len(g.SrcPages), buffer: a.Buffer, base: a.Base,
				pageStride: a.PageStride, rowStride: a.RowStride, rowBytes: c.RowBytes, rows: max(c.Rows, 0),
			}
			if s.rows > 0 && s.rowStride == s.rowBytes {
				s.rowBytes *= s.rows
				s.rows, s.rowStride = 1, s.rowBytes
			}
			t.strips = append(t.strips, s)
			t.bytes = t.runStart(&s, s.runs)
		}
	}
	return t
}

func pick[T any](d Direction, src, dst T) T {
	if d == Gather {
		return src
	}
	return dst
}

// Bytes returns the size of the packed form.
func (t *Table) Bytes() int { return t.bytes }

// stripAt returns the strip that holds a packed offset.
func (t *Table) stripAt(offset int) int {
	return sort.Search(len(t.strips), func(i int) bool { return t.strips[i].start > offset }) - 1
}

// runStart returns the packed offset of a strip's k-th run, or of its end.
func (t *Table) runStart(s *strip, k int) int {
	if s.rows > 0 {
		return s.start + k*s.rows*s.rowBytes
	}
	runs := t.runs[s.firstRun:][:s.runs]
	if k == len(runs) {
		return t.runStart(s, k-1) + runs[k-1].rows*s.rowBytes
	}
	return s.start + (runs[k].before-runs[0].before)*s.rowBytes
}

// runAt returns the strip's run that holds a packed offset.
func (t *Table) runAt(s *strip, offset int) int {
	if s.rows > 0 {
		return (offset - s.start) / (s.rows * s.rowBytes)
	}
	return sort.Search(s.runs, func(k int) bool { return t.runStart(s, k) > offset }) - 1
}

// cut fills part, within the capacity of its slices, with what the packed range
// from..to needs. It returns where the range that fitted ends.
func (t *Table) cut(part *Table, from, to int) int {
	part.direction, part.bytes, part.strips, part.runs = t.direction, t.bytes, part.strips[:0], part.runs[:0]
	var lo, hi, shift int // t.runs[lo:hi] were copied last, to shift places further
	for i := t.stripAt(from); from < to && len(part.strips) < cap(part.strips); i++ {
		s := t.strips[i]
		first := t.runAt(&s, from)
		end := t.runAt(&s, min(to, t.runStart(&s, s.runs))-1) + 1
		if s.firstRun+first < lo || s.firstRun+end > hi {
			room := cap(part.runs) - len(part.runs)
			if room == 0 {
				break
			}
			if end-first > room {
				end = first + room
				to = t.runStart(&s, end)
			}
			lo, hi = s.firstRun+first, s.firstRun+end
			shift = len(part.runs) - lo
			part.runs = append(part.runs, t.runs[lo:hi]...)
		}
		from = min(to, t.runStart(&s, end))
		s.start, s.firstRun, s.runs = t.runStart(&s, first), s.firstRun+first+shift, end-first
		part.strips = append(part.strips, s)
	}
	return from
}
