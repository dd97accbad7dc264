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
	g := GeometryFor(2)
	head, bulk := make([]byte, g.HeadBytes()), make([]byte, g.Bulk)
	w, r := newCursor(g, head), newCursor(g, head)
	w.bulk, r.bulk = bulk, bulk
	const laps = 20
	timed := 0
	for i := range laps * sampleBytes / w.piece {
		want := bytes.Repeat([]byte{byte(i)}, w.piece)
		if !w.put(nil, want) {
			t.Fatal("an empty queue has no room")
		}
		before := r.stores.fetched.Load()
		r.bulkPiece(r.at(r.slot), len(want)) // a peek
		after := r.stores.fetched.Load()
		got, next := r.bulkPiece(r.at(r.slot), len(want))
		if !bytes.Equal(got, want) || r.stores.fetched.Load() != after {
			t.Fatalf("piece %d is wrong, or was timed again from the cache", i)
		}
		if before == 0 && after != 0 {
			timed++
		}
		r.bytes = next
		r.free()
	}
	if timed != laps {
		t.Errorf("%d samples in %d laps", timed, laps)
	}
}
