package mailbox

import (
	"testing"
	"time"
)

func TestStoresFollowTheDistanceAndIgnoreOneInterruption(t *testing.T) {
	var s stores
	sample := func(cached time.Duration) bool {
		if s.StreamsNext(&samples) {
			s.Record(&samples, 25, 1000)
		}
		s.Record(&samples, cached, 1000)
		return s.Streaming()
	}
	const near, far = 50, 160
	for i, step := range []struct {
		cached    time.Duration
		streaming bool
	}{{near, false}, {near, false}, {5000, false}, {near, false}, {far, false}, {far, true}, {far, true}, {far, true}, {far, true}, {near, false}} {
		if got := sample(step.cached); got != step.streaming {
			t.Errorf("sample %d: streaming is %t", i, got)
		}
	}
}
