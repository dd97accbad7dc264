package devicewire

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
)

const (
	defaultOpenTimeout = 2 * time.Minute
	defaultTimeout     = 10 * time.Minute
	defaultScratch     = 64 << 20
)

// Config says how to open a [Group].
type Config struct {
	// Drivers lists the wires to try, best first, alike on all ranks. Empty
	// means [Staged] alone.
	Drivers []Driver
	// OpenTimeout bounds the opening of one wire, once all ranks have voted for
	// it. Zero means two minutes.
	OpenTimeout time.Duration
	// Timeout bounds each transfer from when its peers have called, and each
	// Sync and Wait. Zero means ten minutes.
	Timeout time.Duration
	// ScratchBytes caps the device memory that a reduction takes where the wire
	// has none of its own. It is the same on all ranks. Zero means 64 MiB.
	ScratchBytes int
	// Concurrent lets the group be used at the same time as other Concurrent
	// groups on its device, each by a goroutine of its own and in any order. It is
	// the same on all ranks. On NCCL the ranks then agree on the place of every
	// launch, which takes two more rounds of host messages.
	Concurrent bool
	// DeviceErr is the error that kept this rank from opening its device. Open
	// then fails on every rank with that reason.
	DeviceErr error
}

// A Choice is the wire that a group uses, and why. It is the same on all ranks.
type Choice struct {
	Wire     string
	Reason   string
	Refusals []Refusal // of the wires that were preferred
}

func (c Choice) String() string {
	if len(c.Refusals) == 0 {
		return fmt.Sprintf("%s: %s", c.Wire, c.Reason)
	}
	return fmt.Sprintf("%s: %s (%s)", c.Wire, c.Reason, listRefusals(c.Refusals))
}

// Open makes a group of the ranks of c, on the first wire that all of them vote
// for and can open. It is collective. No rank starts to open a wire before all
// have voted for it. If a rank dies or is stuck while opening one, Open fails
// on all ranks. The group does not own c or dev.
func Open(ctx context.Context, c *collective.Comm, dev device.Device, cfg Config) (*Group, error) {
	members, err := rollFor(ctx, kindOpen, c, dev, cfg.DeviceErr)
	if err != nil {
		return nil, err
	}
	if members[0].Kind == "" {
		return nil, fmt.Errorf("devicewire: %w: no rank has a device", collective.ErrArgument)
	}
	voters, err := c.Dup(ctx) // a deadline revokes this, and leaves c alone
	if err != nil {
		return nil, fmt.Errorf("devicewire: %w", err)
	}
	defer voters.Free()
	v := vote{
		comm:     voters,
		site:     Site{Device: dev, Members: members, Timeout: cmp.Or(cfg.Timeout, defaultTimeout), Concurrent: cfg.Concurrent},
		deadline: cmp.Or(cfg.OpenTimeout, defaultOpenTimeout),
	}
	drivers := cfg.Drivers
	if len(drivers) == 0 {
		drivers = []Driver{Staged{}}
	}
	scratch := cmp.Or(cfg.ScratchBytes, defaultScratch)
	if err := v.compareConfigs(ctx, drivers, scratch); err != nil {
		return nil, fmt.Errorf("devicewire: %w", err)
	}
	for _, d := range drivers {
		wire, err := v.try(ctx, d)
		if err != nil {
			return nil, fmt.Errorf("devicewire: opening the %s wire: %w", d.Name(), err)
		}
		if wire != nil {
			return newGroup(c, v.site, wire, v.choice, scratch), nil
		}
	}
	return nil, &NoWireError{v.choice.Refusals}
}
