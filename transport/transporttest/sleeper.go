package transporttest

import (
	"testing"
	"time"

	"github.com/rankwire/rankwire/transport"
)

func (f Factory) sleeper(t *testing.T) {
	a, b := f.connected(t)
	sleeper, _ := b.tr.(transport.Sleeper)
	sleep := func(what string, limit time.Duration, end func()) {
		woken := make(chan struct{})
		sleeper.ArmSleep()
		go func() {
			defer close(woken)
			sleeper.Sleep(limit)
		}()
		end()
		select {
		case <-woken:
		case <-time.After(patience):
			t.Fatalf("%s did not end a sleep", what)
		}
		b.tr.Disarm()
	}
	for round := range 20 {
		b.tr.Arm(b.bell) // whoever serves the bell must not take the sleeper's wake-up
		b.tr.Disarm()
		sleep("a frame", 2*patience, func() {
			a.post(1, 8)
			a.until("Flush", a.drained)
		})
		b.finish(0, 2+round)
		sleep("Disarm", 2*patience, b.tr.Disarm)
	}
	sleep("its limit", time.Millisecond, func() {})
}
