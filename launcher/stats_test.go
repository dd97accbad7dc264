package launcher

import (
	"testing"
	"time"
)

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
