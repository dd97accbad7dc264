package tracefile

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
)

type event struct {
	Name     string
	Pid, Tid int
	Ts, Dur  float64
	Args     struct{ Unfinished bool }
}

func ended(name string, tid int, ts, dur float64) event {
	return event{Name: name, Pid: 2, Tid: tid, Ts: ts, Dur: dur}
}

func unfinished(name string, tid int, ts, dur float64) event {
	e := ended(name, tid, ts, dur)
	e.Args.Unfinished = true
	return e
}

func holds(t *testing.T, data []byte, want ...event) {
	t.Helper()
	var got struct{ TraceEvents []event }
	if err := json.Unmarshal(data, &got); err != nil {
		t.Fatalf("%v\n%s", err, data)
	}
	want = append([]event{{Name: "process_name", Pid: 1}, {Name: "process_name", Pid: 2}}, want...)
	if !slices.Equal(got.TraceEvents, want) {
		t.Errorf("got %v, want %v", got.TraceEvents, want)
	}
}

type spans = []activity.Span

func batch(attempt int, ended, open spans) []Batch {
	return []Batch{{attempt, 1, activity.Spans{Ended: ended, Open: open}}}
}

var hosts, origin = []string{"a", "b"}, time.Unix(0, 1000)

func TestAStreamGetsNestedRowsAndOpenSpansAtTheEnd(t *testing.T) {
	var out bytes.Buffer
	w := NewWriter(&out, hosts, origin)
	w.Write(batch(0, spans{{Name: "inner", Start: 2005, End: 3000}, {Name: `"outer"`, Start: 1000, End: 5000}}, spans{{Name: "overlaps", Start: 4000, End: 5500}}))
	w.Write(batch(0, spans{{Name: "overlaps", Start: 4000, End: 6000}}, spans{{Name: "later", Start: 5000, End: 9000}}))
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	holds(t, out.Bytes(), ended("inner", 2, 1.005, 0.995), ended(`"outer"`, 2, 0, 4), ended("overlaps", 4, 3, 2), unfinished("later", 2, 4, 4))
}

func TestAFileIsCompleteAfterEveryWrite(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "trace"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	read := func() []byte { data, _ := os.ReadFile(file.Name()); return data }
	w := NewWriter(file, hosts, origin)
	holds(t, read())
	w.Write(batch(0, nil, spans{{Name: "a call with a long name", Start: 1000, End: 2000}}))
	holds(t, read(), unfinished("a call with a long name", 2, 0, 1))
	w.Write(batch(0, spans{{Name: "a", Start: 1000, End: 3000}}, nil))
	holds(t, read(), ended("a", 2, 0, 2))
	w.Write(batch(0, nil, spans{{Name: "stuck", Start: 3000, End: 4000}}))
	w.Write(batch(1, spans{{Name: "again", Start: 8000, End: 9000}}, nil))
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	holds(t, read(), ended("a", 2, 0, 2), unfinished("stuck", 2, 2, 1), ended("again", 2, 7, 1))
}

func TestSpansInOneRowNeverOverlapInPart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var r rows
	placed := map[int][]interval{}
	for i := range int64(1000) {
		end := 4*i + random.Int64N(8) // nearly in order, as they come from goroutines
		s := interval{end - random.Int64N(40), end}
		row := r.place(s.start, s.end)
		for _, o := range placed[row] {
			if o.start < s.start && s.start < o.end && o.end < s.end || s.start < o.start && o.start < s.end && s.end < o.end {
				t.Fatalf("%v and %v share row %d", s, o, row)
			}
		}
		placed[row] = append(placed[row], s)
	}
}
