package callsite

import (
	"fmt"
	"runtime"
	"testing"
)

// line is that of its caller, plus some.
func line(more int) string {
	_, _, n, _ := runtime.Caller(1)
	return fmt.Sprint("callsite/callsite_test.go:", n+more)
}

//go:noinline
func record(s *Sends, tag int) { s.Record(Destination{1, 2, tag}).Capture() }

func TestTheLastSendToADestinationIsKnown(t *testing.T) {
	var s Sends
	record(&s, 5)
	record(&s, 5)
	if got := s.Line(Destination{1, 2, 5}); got != line(-1) || Here() != line(0) || s.Line(Destination{1, 2, 6}) != "" {
		t.Errorf("got %q", got)
	}
}

func TestOldSendsAreKnownByTheirTags(t *testing.T) {
	var s Sends
	record(&s, 1)
	first := line(-1)
	for tag := 2; tag < 10_000; tag++ {
		record(&s, tag)
	}
	if one, two := s.Line(Destination{1, 2, 1}), s.Line(Destination{1, 2, 2}); one != first || two != line(-2) || len(s.older) > 3 {
		t.Errorf("got %q and %q, from %d entries", one, two, len(s.older))
	}
}

func TestGoroutinesDiffer(t *testing.T) {
	other := make(chan uintptr)
	own := Goroutine()
	go func() { other <- Goroutine() }()
	if <-other == own || Goroutine() != own {
		t.Error("the identity is shared, or changes")
	}
}
