package nccl_test

import (
	"context"
	"fmt"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/nccl"
)

// Prefer NCCL, and go through host memory where it cannot be used.
func Example() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		dev := host.New(host.Config{UUID: "demo"})
		defer dev.Close()
		g, err := devicewire.Open(ctx, r.World, dev, devicewire.Config{
			Drivers: []devicewire.Driver{nccl.Driver{}, devicewire.Staged{}},
		})
		if err != nil {
			return err
		}
		fmt.Println(g.Choice().Wire, "because", g.Choice().Refusals[0].Reason)
		return g.Close(ctx)
	})
	// Output: staged because NCCL needs a GPU, not a host device
}
