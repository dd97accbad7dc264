package launcher

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/rankwire/rankwire/internal/rendezvous"
)

// maxSpans is about what a trace viewer can still open.
const maxSpans = 8 << 20

// A trace collects the spans of all ranks, and writes them in the Trace Event
// format with one process per rank.
type trace struct {
	mu      sync.Mutex
	ranks   map[int][]span
	names   [][]byte // as JSON
	index   map[string]int32
	kept    int
	dropped int
}

type span struct {
	start, end, bytes int64
	name, peer        int32
}

func (t *trace) add(rank int, spans []rendezvous.Span) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ranks == nil {
		t.ranks, t.index = map[int][]span{}, map[string]int32{}
	}
	room := min(len(spans), maxSpans-t.kept)
	t.kept, t.dropped = t.kept+room, t.dropped+len(spans)-room
	all := t.ranks[rank]
	for _, s := range spans[:room] {
		name, known := t.index[s.Name]
		if !known {
			name = int32(len(t.names))
			t.index[s.Name], t.names = name, append(t.names, quote(s.Name))
		}
		all = append(all, span{start: s.Start, end: max(s.Start, s.End), bytes: s.Bytes, name: name, peer: int32(s.Peer)})
	}
	t.ranks[rank] = all
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // any string can be
	return quoted
}

// overflow returns how many spans came too late to be kept.
func (t *trace) overflow() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.dropped
}

func (t *trace) write(out io.Writer, hosts []string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	origin := int64(math.MaxInt64)
	for _, spans := range t.ranks {
		slices.SortFunc(spans, func(a, b span) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)) })
		if len(spans) > 0 {
			origin = min(origin, spans[0].start)
		}
	}
	w := bufio.NewWriterSize(out, 256<<10)
	separator := `{"displayTimeUnit":"ns","traceEvents":[`
	for rank, host := range hosts {
		pid := int64(rank + 1) // viewers take 0 for the idle task
		fmt.Fprintf(w, "%s\n"+`{"ph":"M","name":"process_name","pid":%d,"args":{"name":%s}}`, separator, pid, quote(fmt.Sprintf("rank %d on %s", rank, host)))
		separator = ","
		var rows lanes
		for _, s := range t.ranks[rank] {
			b := append(w.AvailableBuffer(), ",\n"+`{"ph":"X","name":`...)
			b = append(b, t.names[s.name]...)
			b = strconv.AppendInt(append(b, `,"pid":`...), pid, 10)
			b = strconv.AppendInt(append(b, `,"tid":`...), pid+int64(rows.place(s)*len(hosts)), 10)
			b = appendMicros(append(b, `,"ts":`...), s.start-origin)
			b = appendMicros(append(b, `,"dur":`...), s.end-s.start)
			b = strconv.AppendInt(append(b, `,"args":{"bytes":`...), s.bytes, 10)
			if s.peer >= 0 {
				b = strconv.AppendInt(append(b, `,"peer":`...), int64(s.peer), 10)
			}
			_, _ = w.Write(append(b, "}}"...)) // Flush reports an error
		}
	}
	fmt.Fprint(w, "\n]}\n")
	return w.Flush()
}

func appendMicros(b []byte, ns int64) []byte {
	return append(strconv.AppendInt(b, ns/1000, 10), '.', byte('0'+ns/100%10), byte('0'+ns/10%10), byte('0'+ns%10))
}

// lanes spreads spans over rows in which they nest, as viewers require; spans of
// concurrent goroutines overlap. Each row is the ends of its open spans.
type lanes [][]int64

// maxLanes bounds the search; the last row takes whatever fits nowhere.
const maxLanes = 256

// place takes spans in order of their start, and returns each one's row.
func (l *lanes) place(s span) int {
	for row := 0; row < maxLanes; row++ {
		if row == len(*l) {
			*l = append(*l, nil)
		}
		open := (*l)[row]
		for len(open) > 0 && open[len(open)-1] <= s.start {
			open = open[:len(open)-1]
		}
		if (*l)[row] = open; len(open) == 0 || s.end <= open[len(open)-1] {
			(*l)[row] = append(open, s.end)
			return row
		}
	}
	return maxLanes
}
