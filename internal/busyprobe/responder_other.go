//go:build !linux || !(amd64 || arm64) || race

package busyprobe

import (
	"errors"
	"net/netip"
)

// Responder needs Linux. It is also left out under the race detector, whose
// instrumentation of coverage counters cannot run outside the scheduler.
type Responder struct{ Target Target }

// Start fails in this build.
func Start(netip.Addr, int, int) (*Responder, error) { return nil, errors.ErrUnsupported }

// Close does nothing.
func (*Responder) Close() {}
