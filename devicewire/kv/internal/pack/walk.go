package pack

import "iter"

// A batch is pieces of one width in one buffer, consecutive in packed order.
type batch struct {
	buffer, width int
	offsets       []int
}

// batchLen is the most pieces in a batch.
const batchLen = 512

// batches yields the pieces of the packed range from..to, using scratch.
func (t *Table) batches(from, to int, scratch *[batchLen]int) iter.Seq[batch] {
	return func(yield func(batch) bool) {
		w := walk{scratch: scratch, yield: yield}
		for i := t.stripAt(from); from < to && !w.stopped; i++ {
			s := &t.strips[i]
			k, end := t.runAt(s, from), min(to, t.runStart(s, s.runs))
			w.addRuns(s, t.runs[s.firstRun+k:s.firstRun+s.runs], from-t.runStart(s, k), end-from)
			from = end
		}
		w.flush(0, 0)
	}
}

// A walk collects pieces into batches.
type walk struct {
	buffer, width, count int
	scratch              *[batchLen]int
	yield                func(batch) bool
	stopped              bool
}

// addRuns adds n bytes of a strip's runs, from skip bytes into the first.
func (w *walk) addRuns(s *strip, runs []run, skip, n int) {
	for i := 0; n > 0; i++ {
		r := &runs[i]
		at, width, rows := s.base+r.page*s.pageStride, s.rowBytes, s.rows
		if rows == 0 {
			at, rows = at+r.row*s.rowStride, r.rows
			if s.rowStride == width {
				width, rows = width*rows, 1
			}
		}
		if skip > 0 { // the range starts within this run
			at, rows = at+skip/width*s.rowStride, rows-skip/width
			skip %= width
			if skip > 0 {
				head := min(width-skip, n)
				w.add(s.buffer, at+skip, head, 0, 1)
				at, rows, n, skip = at+s.rowStride, rows-1, n-head, 0
			}
		}
		switch {
		case rows*width > n: // the range ends within this run
			w.add(s.buffer, at, width, s.rowStride, n/width)
			w.add(s.buffer, at+n/width*s.rowStride, n%width, 0, min(n%width, 1))
		case rows == 1 && w.takes(s.buffer, width):
			w.scratch[w.count] = at
			w.count++
		default:
			w.add(s.buffer, at, width, s.rowStride, rows)
		}
		n -= rows * width
	}
}

func (w *walk) takes(buffer, width int) bool {
	return w.width == width && w.buffer == buffer && w.count < batchLen
}

func (w *walk) add(buffer, at, width, stride, count int) {
	for count > 0 {
		if !w.takes(buffer, width) {
			w.flush(buffer, width)
		}
		room := w.scratch[w.count:min(w.count+count, batchLen)]
		for i := range room {
			room[i], at = at, at+stride
		}
		w.count, count = w.count+len(room), count-len(room)
	}
}

// flush yields the open batch, and opens another.
func (w *walk) flush(buffer, width int) {
	if w.count > 0 && !w.stopped {
		w.stopped = !w.yield(batch{w.buffer, w.width, w.scratch[:w.count]})
	}
	w.buffer, w.width, w.count = buffer, width, 0
}
