package arenatrace

import (
	"embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/internal/arenatrace/ledger"
)

// The traces are embedded so that the test binary runs anywhere.
//
//go:embed testdata/*.gz
var testdata embed.FS

func recorded(tb testing.TB, name string) *Trace {
	f, err := testdata.Open("testdata/" + name + ".trace.gz")
	if err != nil {
		tb.Fatal(err)
	}
	defer f.Close()
	t, err := Parse(f)
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

// scaled returns t with every size multiplied by factor.
func scaled(t *Trace, factor float64) *Trace {
	s, slots := &script{}, make([]int32, t.Slots)
	for _, e := range t.Events {
		if e.Bytes < 0 {
			s.drop(slots[e.Slot])
		} else {
			slots[e.Slot] = s.new(int(float64(e.Bytes) * factor))
		}
	}
	return &s.Trace
}

func workloads(tb testing.TB) map[string]*Trace {
	traces, factors, seeds := map[string]*Trace{}, []float64{0.053, 0.1, 0.17, 0.61, 3.3}, uint64(3)
	if testing.Short() {
		factors, seeds = factors[:1], 1
	}
	for _, name := range []string{"train-varlen", "sort-merge-growing"} {
		traces[name] = recorded(tb, name)
		for _, factor := range factors {
			traces[fmt.Sprint(name, "-x", factor)] = scaled(traces[name], factor)
		}
	}
	for seed := range seeds {
		traces[fmt.Sprint("training-small-", seed)] = training(seed, 4, 256, 8000, 512)
		traces[fmt.Sprint("training-deep-", seed)] = training(seed, 24, 384, 4000, 512)
		traces[fmt.Sprint("training-narrow-", seed)] = training(seed, 48, 192, 1000, 256)
		traces[fmt.Sprint("training-wide-", seed)] = training(seed, 12, 2048, 50257, 4096)
		traces[fmt.Sprint("sort-small-", seed)] = sortMerge(seed, 5e6, 1.15)
		traces[fmt.Sprint("sort-large-", seed)] = sortMerge(seed, 2e8, 1.5)
	}
	return traces
}

func TestReservedStaysCloseToLive(t *testing.T) {
	traces := workloads(t)
	for _, name := range slices.Sorted(maps.Keys(traces)) {
		trace := traces[name]
		replay := func(capacity int, held bool) (Result, error) {
			d := ledger.New(capacity)
			res, err := Replay(t.Context(), trace, d, arena.Config{}, held)
			if available, _ := d.Available(); available != capacity {
				t.Errorf("%s: %d bytes are left", name, capacity-available)
			}
			if err == nil && (res.PeakLive != trace.PeakLive || res.PeakReserved != d.Peak() || res.DriverCalls > d.Calls()) {
				t.Errorf("%s: the arena reports %+v, but peak live is %d and the device's peak %d", name, res, trace.PeakLive, d.Peak())
			}
			return res, err
		}
		roomy, err := replay(4*MaxBytes, false)
		if err != nil || roomy.Ratio() > 1.05 {
			t.Errorf("%s: ratio %.3f with unlimited room, error %v", name, roomy.Ratio(), err)
		}
		tight, err := replay(trace.PeakLive*103/100, false)
		if err != nil {
			t.Errorf("%s: on a device of 1.03 times peak live: %v", name, err)
		}
		held, err := replay(4*MaxBytes, true)
		if err != nil || held.BytesRelocated != 0 {
			t.Errorf("%s: with every block held: %+v, error %v", name, held, err)
		}
		t.Logf("%-26s %6d MiB: ratio %.3f, %.3f if held; peaks relocated %.2f, backed %.1f; at 1.03: %.2f, %.1f", name, trace.PeakLive>>20, roomy.Ratio(), held.Ratio(),
			peaks(roomy.BytesRelocated, trace), peaks(roomy.BytesBacked, trace), peaks(tight.BytesRelocated, trace), peaks(tight.BytesBacked, trace))
	}
}

func peaks(bytes int, t *Trace) float64 { return float64(bytes) / float64(t.PeakLive) }

func TestRecordedTraces(t *testing.T) {
	// With one physical allocation per granule these took ten times the calls.
	for name, want := range map[string]struct{ peak, calls int }{
		"train-varlen": {9_758_450_536, 5400}, "sort-merge-growing": {5_492_829_154, 8300},
	} {
		trace := recorded(t, name)
		for _, held := range []bool{false, true} {
			res, err := Replay(t.Context(), trace, ledger.New(4*MaxBytes), arena.Config{}, held)
			if err != nil || res.PeakLive != want.peak || res.Ratio() > 1.0301 || res.DriverCalls > want.calls {
				t.Errorf("%s, held %v: %+v, ratio %.3f, error %v", name, held, res, res.Ratio(), err)
			}
			capacity := want.peak * 1001 / 1000
			if held {
				capacity = want.peak * 101 / 100
			}
			if _, err := Replay(t.Context(), trace, ledger.New(capacity), arena.Config{}, held); err != nil {
				t.Errorf("%s, held %v, on a device of %d bytes: %v", name, held, capacity, err)
			}
		}
	}
}

func TestTheArenaCountsTheCallsThatTheDeviceGets(t *testing.T) {
	for _, held := range []bool{false, true} {
		d := &countedUntilClose{Device: ledger.New(4 * MaxBytes)}
		res, err := Replay(t.Context(), recorded(t, "sort-merge-growing"), d, arena.Config{}, held)
		if err != nil || res.DriverCalls != d.calls {
			t.Errorf("the arena reports %d calls and the device %d; error %v", res.DriverCalls, d.calls, err)
		}
	}
}

// countedUntilClose notes the calls before the arena's Close, which starts with Sync.
type countedUntilClose struct {
	*ledger.Device
	calls int
}

func (d *countedUntilClose) Sync() error {
	d.calls = d.Calls()
	return nil
}

func TestReplayNamesTheLineThatRanOut(t *testing.T) {
	trace, err := Parse(strings.NewReader("a 1 6000000\n\na 2 6000000\n"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = Replay(t.Context(), trace, ledger.New(10<<20), arena.Config{}, false)
	if !errors.Is(err, arena.ErrOutOfMemory) || !strings.HasPrefix(err.Error(), "line 3:") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkReplay times the recorded traces on a GPU, which needs 12 GB free.
func BenchmarkReplay(b *testing.B) {
	for _, name := range []string{"train-varlen", "sort-merge-growing"} {
		for _, whole := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/whole=%v", name, whole), func(b *testing.B) {
				d, trace := devicetest.CUDA(b), recorded(b, name)
				for b.Loop() {
					res, err := Replay(b.Context(), trace, d, arena.Config{WholePages: whole}, false)
					devicetest.Check(b, err)
					b.ReportMetric(res.Ratio(), "reserved/live")
					b.ReportMetric(float64(res.BytesRelocated), "B-relocated")
				}
			})
		}
	}
}
