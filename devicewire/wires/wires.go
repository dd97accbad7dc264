// Package wires opens a [devicewire.Group] by the name of a wire, as a
// command-line flag gives it. It links in every driver, so a program that
// imports it needs the C library at run time.
package wires

import (
	"context"
	"fmt"
	"strings"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/ipc"
	"github.com/rankwire/rankwire/devicewire/nccl"
)

// Config returns the configuration for "auto", "ipc", "nccl" or "staged". An
// empty name is "auto", which tries the three in that order. Any other name
// allows only that wire, so that nothing falls back unasked.
func Config(name string) (devicewire.Config, error) {
	drivers := []devicewire.Driver{ipc.Driver{}, nccl.Driver{}, devicewire.Staged{}}
	key := strings.ToLower(strings.TrimSpace(name))
	if key == "" || key == "auto" {
		return devicewire.Config{Drivers: drivers}, nil
	}
	for _, d := range drivers {
		if d.Name() == key {
			return devicewire.Config{Drivers: []devicewire.Driver{d}}, nil
		}
	}
	return devicewire.Config{}, fmt.Errorf("%w: there is no wire %q; choose auto, ipc, nccl or staged", collective.ErrArgument, name)
}

// Open is [devicewire.Open] with the [Config] of a name. It is collective. An
// unknown name revokes c, as a bad argument to any collective does.
func Open(ctx context.Context, c *collective.Comm, dev device.Device, name string) (*devicewire.Group, error) {
	cfg, err := Config(name)
	if err != nil {
		c.Revoke(err)
		return nil, err
	}
	return devicewire.Open(ctx, c, dev, cfg)
}
