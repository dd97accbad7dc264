package wires_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/wires"
)

func TestANameAllowsOnlyItsWire(t *testing.T) {
	for _, tc := range []struct {
		name, uuid, want string
		err              error
	}{
		{name: "auto", uuid: "shared", want: "ipc"},
		{name: "", want: "staged"},
		{name: " Staged ", uuid: "shared", want: "staged"},
		{name: "nccl", want: "needs a GPU", err: devicewire.ErrNoWire},
		{name: "ipc", want: "different devices", err: devicewire.ErrNoWire},
		{name: "nvlink", want: `no wire "nvlink"`, err: collective.ErrArgument},
	} {
		collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
			dev := host.New(host.Config{UUID: tc.uuid})
			g, err := wires.Open(ctx, c, dev, tc.name)
			if !errors.Is(err, tc.err) || err != nil && !strings.Contains(err.Error(), tc.want) {
				return fmt.Errorf("%q gave: %w", tc.name, err)
			}
			if err != nil {
				return dev.Close()
			}
			if g.Choice().Wire != tc.want {
				return fmt.Errorf("%q chose %v", tc.name, g.Choice())
			}
			return errors.Join(g.Close(ctx), dev.Close())
		})
	}
}
