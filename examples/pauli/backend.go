package main

import (
	"context"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/devicewire/exchange"
	"github.com/rankwire/rankwire/examples/pauli/cpu"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A backend is what --device chooses.
type backend interface {
	propagate.Backend
	Stats() exchange.Stats
	Close() error
}

// openBackend is collective.
func openBackend(ctx context.Context, r *rankwire.Rank, s *settings, words int) (backend, error) {
	switch s.device {
	case "cpu":
		return cpu.New(ctx, r.World, cpu.Config{Words: words, ExchangeBytes: s.exchangeBytes})
	case "cuda", "host":
		return openDeviceBackend(ctx, r, s, words)
	default:
		return nil, usagef("--device is cpu, cuda or host, not %q", s.device)
	}
}
