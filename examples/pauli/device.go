package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/wires"
	"github.com/rankwire/rankwire/examples/pauli/gpu"
)

// A deviceBackend is a gpu.Backend that owns the device, wire and arena under it.
type deviceBackend struct {
	*gpu.Backend
	closers []func() error // in the order of opening
}

// openDeviceBackend is collective.
func openDeviceBackend(ctx context.Context, r *rankwire.Rank, s *settings, words int) (backend, error) {
	b := new(deviceBackend)
	if err := b.open(ctx, r, s, words); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *deviceBackend) open(ctx context.Context, r *rankwire.Rank, s *settings, words int) error {
	wire, err := wires.Config(s.wire)
	if err != nil {
		return usageError{err}
	}
	var d device.Device
	if s.device == string(device.Host) {
		d = host.New(host.Config{})
	} else {
		d, wire.DeviceErr = cuda.Open(r.Device)
	}
	if wire.DeviceErr == nil {
		b.closers = append(b.closers, d.Close)
	}
	group, err := devicewire.Open(ctx, r.World, d, wire)
	if err != nil {
		return err
	}
	b.closers = append(b.closers, func() error {
		if err := group.Close(ctx); ctx.Err() == nil {
			return err
		}
		return nil
	})

	memory, err := arena.New(d, arena.Config{Budget: cmp.Or(int(s.deviceBytes), group.MemoryShare())})
	if err != nil {
		return err
	}
	b.closers = append(b.closers, memory.Close)

	b.Backend, err = gpu.New(ctx, group, memory, gpu.Config{Words: words, ExchangeBytes: s.exchangeBytes})
	if err != nil {
		return err
	}
	b.closers = append(b.closers, b.Backend.Close)
	return nil
}

// Close is collective. It reports a hazard that the host device found.
func (b *deviceBackend) Close() (err error) {
	for _, release := range slices.Backward(b.closers) {
		err = errors.Join(err, release())
	}
	return err
}
