package nats

import (
	"testing"
	"time"
)

func TestAStopCountsAsOneInterval(t *testing.T) {
	l, now := &link{epoch: 1}, time.Now()
	l.unacked.WriteString("data")
	l.outgoing(100, now, true)
	e, _, due := l.outgoing(100, now.Add(time.Hour), true)
	if !due || !e.probe || l.waited != firstProbe {
		t.Errorf("after an hour's stop the link has waited %v, and sends %+v", l.waited, e)
	}
}
