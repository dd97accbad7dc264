//go:build (amd64 || arm64) && !race

package busyprobe

import (
	"net/netip"
	"slices"
	"testing"
	"time"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

func startResponder(t *testing.T) *Responder {
	r, err := Start(loopback, 0, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// everBusy computes, and asks a number of times meanwhile.
func everBusy(target Target, times int) bool {
	var a Asker
	defer a.Close()
	for range times {
		if a.Busy(loopback, target) {
			return true
		}
		for start := time.Now(); time.Since(start) < 2*minDelay; {
		}
	}
	return false
}

// The integration tests starve a real scheduler. Here the goroutine is just ended.
func TestAnswersOnlyWithTheTokenAndWhileItsGoroutineDoesNotRun(t *testing.T) {
	r := startResponder(t)
	if err := r.drain.SetReadDeadline(time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	if !everBusy(r.Target, 500) {
		t.Error("no answer")
	}
	wrong := Target{r.Target.Address, slices.Clone(r.Target.Token)}
	wrong.Token[0]++
	if everBusy(wrong, 4) || everBusy(Target{}, 1) {
		t.Error("an answer without the token")
	}
}

func TestPortsAreSkippedAndReleased(t *testing.T) {
	first := startResponder(t)
	port := int(netip.MustParseAddrPort(first.Target.Address).Port())
	if _, err := Start(loopback, port, port); err == nil {
		t.Fatal("two responders share a port")
	}
	first.Close()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
		r, err := Start(loopback, port, port)
		if err == nil {
			r.Close()
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
