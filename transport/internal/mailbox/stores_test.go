package mailbox

import "testing"

func TestStoresFollowTheDistanceAndIgnoreOneInterruption(t *testing.T) {
	var s stores
	sample := func(cached int64) bool {
		if s.samplesStreaming() {
			s.record(25)
		}
		s.record(cached)
		return s.streaming
	}
	const near, far = 50, 160
	for i, step := range []struct {
		cached    int64
		streaming bool
	}{{near, false}, {near, false}, {5000, false}, {near, false}, {far, false}, {far, true}, {far, true}, {far, true}, {far, true}, {near, false}} {
		if got := sample(step.cached); got != step.streaming {
			t.Errorf("sample %d: streaming is %t", i, got)
		}
	}
}
