package launcher

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/rankwire/rankwire/internal/rendezvous"
)

func TestTraceNestsSpansInRows(t *testing.T) {
	var tr trace
	tr.add(1, []rendezvous.Span{{Name: "inner", Start: 2005, End: 3000}, {Name: `"outer"`, Start: 1000, End: 5000}})
	tr.add(1, []rendezvous.Span{{Name: "overlaps", Start: 4000, End: 6000}, {Name: "later", Start: 5000, End: 9000}})
	var out bytes.Buffer
	type event struct {
		Name     string
		Pid, Tid int
		Ts, Dur  float64
	}
	var got struct{ TraceEvents []event }
	if err := tr.write(&out, []string{"a", "b"}); err != nil || json.Unmarshal(out.Bytes(), &got) != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	want := []event{
		{Name: "process_name", Pid: 1}, {Name: "process_name", Pid: 2},
		{`"outer"`, 2, 2, 0, 4}, {"inner", 2, 2, 1.005, 0.995}, {"overlaps", 2, 4, 3, 2}, {"later", 2, 2, 4, 4},
	}
	if !slices.Equal(got.TraceEvents, want) {
		t.Errorf("got %v, want %v", got.TraceEvents, want)
	}
}

func TestStraggler(t *testing.T) {
	stats := func(inCalls ...time.Duration) (s Stats) {
		for rank, d := range inCalls {
			s = append(s, RankStats{Rank: rank, Elapsed: 10 * time.Second, InCalls: d * time.Second})
		}
		return s
	}
	if r, excess, ok := stats(6, 5, 1, 6).Straggler(); !ok || r.Rank != 2 || excess != 5*time.Second {
		t.Errorf("got rank %d by %v, %v", r.Rank, excess, ok)
	}
	if _, _, ok := stats(3, 3).Straggler(); ok {
		t.Error("equal ranks have a straggler")
	}
}
