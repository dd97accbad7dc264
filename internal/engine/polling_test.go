package engine

import (
	"testing"
	"time"
)

func TestALoopOfPollsIsAWaitUnlessTheRankWorks(t *testing.T) {
	const step = 100 * time.Millisecond
	for name, test := range map[string]struct {
		polls   int64 // in each step
		working time.Duration
		traffic uint64
		waits   bool
	}{
		"spinning":      {1_000_000, step, 0, true},
		"sleeping":      {1, time.Millisecond, 0, true},
		"computing":     {20, step, 0, false},
		"communicating": {1_000_000, step, 8, false},
	} {
		p := polling{call: polledCall{comm: new(Comm)}}
		var s pollSample
		for range 11 {
			s = pollSample{s.at + step, s.polls + test.polls, s.traffic + test.traffic, s.working + test.working}
			p.add(s)
		}
		if got := p.waited(s.at, s.traffic); (got == 10*step) != test.waits || !test.waits && got != 0 {
			t.Errorf("%s: it has waited %v", name, got)
		}
		if p.waited(s.at+pollGap, s.traffic)+p.waited(s.at, s.traffic+1) != 0 {
			t.Errorf("%s: the wait outlasts the loop", name)
		}
	}
}
