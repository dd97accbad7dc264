package devicewire

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
)

// A Member is one rank of a group.
type Member struct {
	Host string
	Kind device.Kind // empty for a rank without a device
	UUID string      // equal for ranks that share a device
}

// Roll returns every rank's host and device. It is collective, and comes first
// in setting up both device wires and host exchanges, whose ranks give a nil
// dev. It fails on all ranks if only some have a device ([ErrMixed]), or if one
// gives the error that kept it from opening its own ([device.ErrUnavailable]).
func Roll(ctx context.Context, c *collective.Comm, dev device.Device, devErr error) ([]Member, error) {
	if devErr != nil && !errors.Is(devErr, device.ErrUnavailable) {
		devErr = fmt.Errorf("%w: %w", device.ErrUnavailable, devErr)
	}
	if err := collective.ShareError(ctx, c, devErr); err != nil {
		return nil, fmt.Errorf("devicewire: opening the ranks' devices: %w", err)
	}
	type identity struct {
		Kind string `msgpack:"kind"`
		UUID string `msgpack:"uuid"`
	}
	var own identity
	if dev != nil {
		own = identity{string(dev.Info().Kind), dev.Info().UUID}
	}
	all, err := collective.AllgatherValue(ctx, c, own)
	if err != nil {
		return nil, fmt.Errorf("devicewire: listing the ranks' devices: %w", err)
	}
	members := make([]Member, len(all))
	for rank, id := range all {
		members[rank] = Member{c.Host(rank), device.Kind(id.Kind), id.UUID}
	}
	without := slices.IndexFunc(members, func(m Member) bool { return m.Kind == "" })
	with := slices.IndexFunc(members, func(m Member) bool { return m.Kind != "" })
	if without >= 0 && with >= 0 {
		return nil, fmt.Errorf("%w: rank %d on %s has a %s device, and rank %d on %s has none",
			ErrMixed, with, members[with].Host, members[with].Kind, without, members[without].Host)
	}
	return members, nil
}

// rollFor is Roll as the start of a call, which is where a rank that never makes
// that call is waited for.
func rollFor(ctx context.Context, kind Kind, c *collective.Comm, dev device.Device, devErr error) ([]Member, error) {
	c.OnBehalfOf(&call{Operation: Operation{Kind: kind}})
	defer c.OnBehalfOf(nil)
	return Roll(ctx, c, dev, devErr)
}

// MemoryShare returns this rank's part of its device's memory, which is divided
// equally among the group's ranks on that device. It suits an arena's budget.
func (g *Group) MemoryShare() int {
	uuids := make([]string, g.Size())
	for rank, m := range g.site.Members {
		uuids[rank] = m.UUID
	}
	return arena.Share(g.site.Device.Info().Capacity, uuids, g.Rank())
}
