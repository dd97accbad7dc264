//go:build !linux || !(amd64 || arm64)

package busyprobe

import (
	"errors"
	"net/netip"
)

// Responder needs Linux.
type Responder struct{ Target Target }

// Start fails on this system.
func Start(netip.Addr, int, int) (*Responder, error) { return nil, errors.ErrUnsupported }

// Close does nothing.
func (*Responder) Close() {}
