// Package tracefile writes a job's spans in the Trace Event format, with one process
// for each rank.
//
// A regular file is complete JSON after every write, so that it can be opened while
// the job hangs or after the launcher was killed. Its tail, which holds the spans
// that are still open and the closing brackets, is overwritten by the next write.
// Any other destination gets the tail once, at the end.
package tracefile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
)

// Batch is what one rank sent at one time.
type Batch struct {
	Attempt int // counts the job's restarts
	Rank    int
	activity.Spans
}

// rewritable is a destination whose end can be overwritten.
type rewritable interface {
	io.WriterAt
	io.Seeker
}

// Writer writes one trace. It keeps its first error for Close.
type Writer struct {
	out    io.Writer
	file   rewritable // nil unless out is
	offset int64      // where the tail begins in file
	size   int64      // where it ends
	err    error

	origin int64 // Unix nanoseconds at time zero
	ranks  []timeline
	names  map[string][]byte // as JSON
	events []byte            // not yet written
}

// timeline is one rank's part of the trace.
type timeline struct {
	rows    rows
	attempt int
	open    []activity.Span
}

// NewWriter begins a trace of ranks on the given hosts, in which origin is time zero.
func NewWriter(out io.Writer, hosts []string, origin time.Time) *Writer {
	w := &Writer{out: out, origin: origin.UnixNano(), ranks: make([]timeline, len(hosts)), names: map[string][]byte{}}
	if file, ok := out.(rewritable); ok {
		offset, seekErr := file.Seek(0, io.SeekCurrent) // fails on a pipe
		_, writeErr := file.WriteAt(nil, offset)        // fails on a file that is open for appending
		if seekErr == nil && writeErr == nil {
			w.file, w.offset, w.size = file, offset, offset
		}
	}
	separator := `{"displayTimeUnit":"ns","traceEvents":[`
	for rank, host := range hosts {
		name := quote(fmt.Sprintf("rank %d on %s", rank, host))
		w.events = fmt.Appendf(w.events, "%s\n"+`{"ph":"M","name":"process_name","pid":%d,"args":{"name":%s}}`, separator, processID(rank), name)
		separator = ","
	}
	if w.file != nil {
		w.flush()
	}
	return w
}

// processID is never 0, which viewers take for the idle task.
func processID(rank int) int { return rank + 1 }

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // any string can be
	return quoted
}

// Write adds the spans that have ended, and replaces those that were open.
func (w *Writer) Write(batches []Batch) {
	for i, b := range batches {
		line := &w.ranks[b.Rank]
		if b.Attempt != line.attempt { // what was open when the last attempt ended never will end
			for _, s := range line.open {
				w.events = w.appendSpan(w.events, b.Rank, line.rows.place(s.Start, s.End), s, true)
			}
		}
		for _, s := range b.Ended {
			w.events = w.appendSpan(w.events, b.Rank, line.rows.place(s.Start, s.End), s, false)
		}
		line.attempt, line.open = b.Attempt, b.Open
		if len(w.events) > 1<<20 || i == len(batches)-1 {
			w.flush()
		}
	}
}

func (w *Writer) flush() {
	events := w.events
	w.events = events[:0]
	if w.err != nil {
		return
	}
	if w.file == nil {
		_, w.err = w.out.Write(events)
		return
	}
	data := w.appendTail(events)
	data = append(data, bytes.Repeat([]byte{' '}, max(0, int(w.size-w.offset)-len(data)))...) // over the rest of a longer tail
	_, w.err = w.file.WriteAt(data, w.offset)
	w.size = w.offset + int64(len(data))
	w.offset += int64(len(events))
}

func (w *Writer) appendTail(b []byte) []byte {
	for rank, line := range w.ranks {
		for _, s := range line.open {
			b = w.appendSpan(b, rank, line.rows.find(s.Start, s.End), s, true)
		}
	}
	return append(b, "\n]}\n"...)
}

// Close finishes the trace, and leaves the destination open.
func (w *Writer) Close() error {
	switch {
	case w.err != nil:
	case w.file != nil:
		_, w.err = w.file.Seek(w.size, io.SeekStart)
	default:
		_, w.err = w.out.Write(w.appendTail(w.events))
	}
	return w.err
}

func (w *Writer) appendSpan(b []byte, rank, row int, s activity.Span, open bool) []byte {
	name, known := w.names[s.Name]
	if !known {
		name = quote(s.Name)
		w.names[s.Name] = name
	}
	start := max(s.Start, w.origin) // another host's clock is aligned only roughly
	b = append(append(b, ",\n"+`{"ph":"X","name":`...), name...)
	b = strconv.AppendInt(append(b, `,"pid":`...), int64(processID(rank)), 10)
	b = strconv.AppendInt(append(b, `,"tid":`...), int64(processID(rank)+row*len(w.ranks)), 10)
	b = appendMicros(append(b, `,"ts":`...), start-w.origin)
	b = appendMicros(append(b, `,"dur":`...), max(0, s.End-start))
	b = strconv.AppendInt(append(b, `,"args":{"bytes":`...), s.Bytes, 10)
	if s.Peer >= 0 {
		b = strconv.AppendInt(append(b, `,"peer":`...), int64(s.Peer), 10)
	}
	if open {
		b = append(b, `,"unfinished":true`...)
	}
	return append(b, "}}"...)
}

func appendMicros(b []byte, ns int64) []byte {
	return append(strconv.AppendInt(b, ns/1000, 10), '.', byte('0'+ns/100%10), byte('0'+ns/10%10), byte('0'+ns%10))
}
