package mailbox

import (
	"bytes"
	"testing"
	"time"
)

func TestStoresFollowTheDistanceAndIgnoreOneInterruption(t *testing.T) {
	var s stores
	sample := func(cached time.Duration) bool {
		if s.StreamsNext(&samples) {
			s.Record(&samples, 100, 1000)
		}
		s.Record(&samples, cached, 1000)
		return s.Streaming()
	}
	const near, far = 40, 160
	for i, step := range []struct {
		cached    time.Duration
		streaming bool
	}{{near, false}, {near, false}, {5000, false}, {near, false}, {far, false}, {far, true}, {far, true}, {far, true}, {far, true}, {near, false}} {
		if got := sample(step.cached); got != step.streaming {
			t.Errorf("sample %d: streaming is %t", i, got)
		}
	}
}

func TestBothEndsTimeEachSampleOnce(t *testing.T) {
	for _, inCells := range []bool{false, true} {
		g := GeometryFor(2)
		head, bulk, pair := make([]byte, g.HeadBytes()), make([]byte, g.Bulk), newPair(g, true)
		w, r := newCursor(g, head, pair), newCursor(g, head, pair) // so the writer gets back each cell that is read
		w.bulk, r.bulk = bulk, bulk
		w.ringStores.fixed, w.cellStores.fixed = false, false
		fetched := r.ringStores.fetched
		if inCells {
			pair.cells.bring(make([]byte, g.CellBytes()))
			fetched = r.cellStores.fetched
		}
		const laps = 20
		timed := 0
		for i := range laps * sampleBytes / w.limit {
			want := bytes.Repeat([]byte{byte(i)}, w.limit)
			if !w.put(nil, want, len(want)) {
				t.Fatal("an empty queue has no room")
			}
			s, before := r.at(r.slot), fetched.Load()
			r.bulkPiece(s.place(), len(want)) // a peek
			after := fetched.Load()
			if got := r.bulkPiece(s.place(), len(want)); !bytes.Equal(got, want) || fetched.Load() != after {
				t.Fatalf("piece %d is wrong, or was timed again from the cache", i)
			}
			if before == 0 && after != 0 {
				timed++
			}
			r.passBulk(s.place())
			r.free()
		}
		if timed != laps {
			t.Errorf("in cells %t: %d samples in %d laps", inCells, timed, laps)
		}
	}
}
