package deadlock

import (
	"slices"
	"testing"
	"time"
)

const now = time.Second

func sends(to int) State     { return State{Waits: []Wait{{Ranks: []int{to}, Sends: []int{to}}}} }
func all(ranks ...int) State { return State{Waits: []Wait{{Ranks: ranks}}} }
func one(ranks ...int) State { return State{Waits: []Wait{{Ranks: ranks, Any: true}}} }

var (
	computing = State{}
	left      = State{Left: true}
)

// search runs a probe from rank 0's first send. It calls change before each delivery, and
// returns who is told to buffer, or -1, and any cycle that is reported.
func search(strict bool, ranks []State, change func(p Probe)) (buffers int, cycle []int) {
	detectors := make([]Detector, len(ranks))
	for i := range detectors {
		detectors[i] = Detector{Rank: i, Strict: strict}
	}
	type letter struct {
		from int
		Send
	}
	var inFlight []letter
	w := ranks[0].Waits[0]
	for _, s := range detectors[0].Start(now, w, w.Sends[0]) {
		inFlight = append(inFlight, letter{0, s})
	}
	for buffers = -1; len(inFlight) > 0; inFlight = inFlight[1:] {
		l := inFlight[0]
		l.Path, l.Times, l.Pending = slices.Clone(l.Path), slices.Clone(l.Times), slices.Clone(l.Pending)
		if change != nil {
			change(l.Probe)
		}
		state := ranks[l.To]
		state.Now = now
		out := detectors[l.To].Receive(l.from, l.Probe, state)
		for _, s := range out.Sends {
			inFlight = append(inFlight, letter{l.To, s})
		}
		if out.Buffer {
			buffers = l.To
		}
		cycle = append(cycle, out.Cycle...)
	}
	return buffers, cycle
}

func TestScenarios(t *testing.T) {
	young := State{Waits: []Wait{{Since: now - time.Millisecond, Ranks: []int{0}}}}
	sendOrRecv := State{Waits: []Wait{{Ranks: []int{1, 2}, Sends: []int{1}, Any: true}}}
	for name, test := range map[string]struct {
		ranks []State
		stuck bool
		cycle []int // in a strict job
	}{
		"to itself":                    {[]State{sends(0)}, true, []int{0, 0}},
		"two sends":                    {[]State{sends(1), sends(0)}, true, []int{0, 1, 0}},
		"a ring":                       {[]State{sends(2), all(0), sends(1)}, true, []int{0, 2, 1, 0}},
		"a slow receiver":              {[]State{sends(1), computing}, false, nil},
		"a chain to a slow rank":       {[]State{sends(1), all(2), computing}, false, nil},
		"a wait that has just begun":   {[]State{sends(1), young}, false, nil},
		"a cycle of others":            {[]State{sends(1), all(2), all(1)}, false, nil},
		"a receiver that has left":     {[]State{sends(1), left}, false, nil},
		"a collective with one stuck":  {[]State{sends(1), all(2, 3), computing, all(0)}, true, []int{0, 1, 3, 0}},
		"a wildcard with no other":     {[]State{sends(1), one(0)}, true, nil},
		"a wildcard with a slow rank":  {[]State{sends(1), one(0, 2), computing}, false, nil},
		"a wildcard, all others stuck": {[]State{sends(1), one(0, 2, 3, 4), left, all(1, 4), all(3)}, true, nil},
		"a wildcard, one chain moves":  {[]State{sends(1), one(0, 2), all(3), computing}, false, nil},
		"WaitAny with a way out":       {[]State{sendOrRecv, sends(0), computing}, false, nil},
		"WaitAny with none":            {[]State{sendOrRecv, sends(0), all(1)}, true, nil},
	} {
		want := -1
		if test.stuck {
			want = test.ranks[0].Waits[0].Sends[0]
		}
		if buffers, cycle := search(false, test.ranks, nil); buffers != want || cycle != nil {
			t.Errorf("%s: rank %d buffers, want %d", name, buffers, want)
		}
		if buffers, cycle := search(true, test.ranks, nil); buffers >= 0 || !slices.Equal(cycle, test.cycle) {
			t.Errorf("%s, strict: the cycle is %v, want %v", name, cycle, test.cycle)
		}
	}
}

func TestAStrictCycleMustStillBeThereOnTheWayBack(t *testing.T) {
	for rank := range 3 {
		for name, change := range map[string]func(s *State){
			"moved on":        func(s *State) { *s = computing },
			"is in a new one": func(s *State) { s.Waits[0].Since = now + 1 },
			"may yet be":      func(s *State) { s.Background = true },
		} {
			ranks := []State{sends(1), all(2), sends(0)}
			_, cycle := search(true, ranks, func(p Probe) {
				if p.Stage == Retracing && len(ranks[rank].Waits) > 0 {
					change(&ranks[rank])
				}
			})
			if cycle != nil {
				t.Errorf("rank %d %s, and yet the cycle %v is reported", rank, name, cycle)
			}
		}
	}
}

func TestASendThatHasEndedIsNotBuffered(t *testing.T) {
	ranks := []State{sends(1), sends(0)}
	if buffers, _ := search(false, ranks, func(Probe) { ranks[0] = computing }); buffers >= 0 {
		t.Errorf("rank %d buffers", buffers)
	}
}

func TestAProbePassesEachRankOnce(t *testing.T) {
	ranks, deliveries := []State{sends(1)}, 0
	for range 11 {
		ranks = append(ranks, all(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11))
	}
	search(false, ranks, func(Probe) { deliveries++ })
	if deliveries > 11*11 {
		t.Errorf("%d deliveries", deliveries)
	}
}
