package ipc_test

import (
	"context"
	"fmt"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/ipc"
)

// Insist on this wire, with at most 16 MiB of mailbox for each peer.
func Example() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		dev := host.New(host.Config{UUID: "demo"})
		defer dev.Close()
		g, err := devicewire.Open(ctx, r.World, dev, devicewire.Config{
			Drivers: []devicewire.Driver{ipc.Driver{MailboxBytes: 16 << 20}},
		})
		if err != nil {
			return err
		}
		fmt.Println(g.Choice().Wire)
		return g.Close(ctx)
	})
	// Output: ipc
}
