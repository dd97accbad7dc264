package wires_test

import (
	"context"
	"fmt"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire/wires"
)

// The group chooses its wire, and can say why.
func Example() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		dev := host.New(host.Config{UUID: "demo"})
		defer dev.Close()
		g, err := wires.Open(ctx, r.World, dev, "auto")
		if err != nil {
			return err
		}
		fmt.Println(g.Choice())
		return g.Close(ctx)
	})
	// Output: ipc: all ranks share device demo
}
