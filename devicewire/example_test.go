package devicewire_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
)

// Sum a device buffer over all ranks. For GPUs, open the device with package
// cuda and the group with package wires.
func Example() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		dev := host.New(host.Config{})
		defer dev.Close()
		g, err := devicewire.Open(ctx, r.World, dev, devicewire.Config{})
		if err != nil {
			return err
		}
		s, err := dev.NewStream()
		if err != nil {
			return err
		}
		values := []float32{1, 2, 3}
		b, err := dev.Alloc(4 * len(values))
		if err != nil {
			return err
		}
		err = errors.Join(
			s.Upload(b, device.Bytes(values)),
			devicewire.Allreduce[float32](ctx, g, s, b, b, collective.Sum),
			g.Sync(ctx, s),
			s.Download(device.Bytes(values), b),
		)
		fmt.Println(g.Choice().Wire, values)
		return errors.Join(err, g.Close(ctx))
	})
	// Output: staged [1 2 3]
}
