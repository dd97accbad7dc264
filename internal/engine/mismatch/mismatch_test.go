package mismatch

import (
	"strings"
	"testing"

	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/reduce"
)

var sum = Signature{Name: NewLabel("Reduce"), Op: NewLabel("Sum"), Type: datatype.Scalar(8, reduce.Float64), Count: 3, Root: 1}

func TestEveryArgumentChangesTheHash(t *testing.T) {
	seen := map[uint64]bool{sum.Hash(): true}
	for _, change := range []func(*Signature){
		func(s *Signature) { s.Name = NewLabel("Scan") }, func(s *Signature) { s.Op = NewLabel("Max") }, func(s *Signature) { s.Op = nil },
		func(s *Signature) { s.Type = datatype.Scalar(8, reduce.Int64) }, func(s *Signature) { s.Count++ }, func(s *Signature) { s.Root++ },
		func(s *Signature) { s.Counts = HashCounts([]int{1, 2}) }, func(s *Signature) { s.Counts = HashCounts([]int{2, 1}) },
	} {
		other := sum
		change(&other)
		if seen[other.Hash()] {
			t.Errorf("%v has the hash of another call", &other)
		}
		seen[other.Hash()] = true
	}
}

func TestWhatAPeerAnswersAndWhatThatProves(t *testing.T) {
	var h History
	h.Add(1, 1, &sum).Capture()
	record, ours, other := h.Find(1, 1), sum.Hash(), sum.Hash()+2
	for name, test := range map[string]struct {
		peer     State
		asker    uint64
		answer   string // or "-" for none
		ifAwaits bool   // a mismatch, if the asker still needs something from the peer
		always   bool
	}{
		"late":               {State{}, ours, "-", false, false},
		"just freed":         {State{Freed: true}, ours, "-", false, false},
		"in the same call":   {State{Started: true, Running: ours, Record: record}, ours, "-", false, false},
		"failed":             {State{Failed: true, Gone: true}, ours, "-", false, false},
		"closing":            {State{Gone: true}, ours, "Close", true, false},
		"freed":              {State{Freed: true, Gone: true}, ours, "Free", true, false},
		"in another call":    {State{Started: true, Running: ours, Record: record}, other, "Reduce(3 x float64, Sum, root 1)", true, true},
		"past the same call": {State{Started: true, Record: record}, ours, "Reduce(3 x float64, Sum, root 1)", true, false},
		"long past it":       {State{Started: true}, ours, "", true, false},
		"long in another":    {State{Started: true, Running: ours}, other, "", true, true},
	} {
		call, ok := test.peer.Answer(test.asker)
		if !ok {
			call.Text = "-"
		}
		if call.Text != test.answer || ok && (call.Contradicts(test.asker, true) != test.ifAwaits || call.Contradicts(test.asker, false) != test.always) {
			t.Errorf("%s: got %+v", name, call)
		}
	}
}

func TestWhichMessagesAreExpected(t *testing.T) {
	if !(State{}).Expects(5) || !(State{Started: true, Running: 5}).Expects(5) ||
		(State{Gone: true}).Expects(5) || (State{Started: true}).Expects(5) || (State{Started: true, Running: 7}).Expects(5) {
		t.Error("a message is misjudged")
	}
}

func TestBothSidesGetOneExplanation(t *testing.T) {
	a, b := Side{0, "a", Call{Text: "Barrier()", Site: "x.go:1"}}, Side{1, "b", Call{}}
	got := Explain(7, b, a, "").Error()
	if got != Explain(7, a, b, "").Error() || !strings.HasSuffix(got, "7: rank 0 on a called Barrier() at x.go:1, but rank 1 on b called something else") {
		t.Error(got)
	}
}

func TestHistoryKeepsTheLatest(t *testing.T) {
	var h History
	for seq := range uint64(100) {
		h.Add(1+seq%2, seq, &sum)
	}
	if h.Find(2, 99) == nil || h.Find(1, 36) == nil || h.Find(1, 99) != nil || h.Find(2, 35) != nil || h.Count() != 100 {
		t.Error("it finds the wrong collectives")
	}
}
