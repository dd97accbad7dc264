//go:build gorgonia

// Ownkernel fills arena memory on each rank's GPU with a kernel that it loads
// and launches through gorgonia.org/cu, and allreduces that memory in place.
// Package device/gorgonia says how to build it.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/gorgonia"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/wires"
)

//go:embed ramp.ptx
var ptx string

const n = 1 << 20

func main() { rankwire.Main(run) }

func run(ctx context.Context, r *rankwire.Rank) error {
	gpu, err := cuda.Open(r.Device)
	if err != nil {
		return err
	}
	defer gpu.Close()
	group, err := wires.Open(ctx, r.World, gpu, "auto")
	if err != nil {
		return err
	}
	stream, err1 := gpu.NewStream()
	memory, err2 := arena.New(gpu, arena.Config{})
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	_, x, err := memory.AllocHeld(stream, 8*n)
	if err != nil {
		return err
	}

	if err := gorgonia.Queue(stream, func(s cu.Stream) error { return ramp(s, x, float64(group.Rank()+1)) }); err != nil {
		return err
	}
	if err := devicewire.Allreduce[float64](ctx, group, stream, x, x, collective.Sum); err != nil {
		return err
	}
	if err := group.Sync(ctx, stream); err != nil {
		return err
	}

	sums := make([]float64, n)
	if err := stream.Download(device.Bytes(sums), x); err != nil {
		return err
	}
	slope := group.Size() * (group.Size() + 1) / 2
	for i, sum := range sums {
		if sum != float64(slope*i) {
			return fmt.Errorf("sum %d is %v, not %d", i, sum, slope*i)
		}
	}
	if group.Rank() == 0 {
		fmt.Printf("all %d sums are right on %d ranks; wire: %v\n", n, group.Size(), group.Choice())
	}
	return errors.Join(group.Close(ctx), memory.Close())
}

// ramp uses nothing of rankwire's but the address of x.
func ramp(s cu.Stream, x device.Buffer, slope float64) error {
	module, err := cu.LoadData(ptx)
	if err != nil {
		return err
	}
	kernel, err := module.Function("ramp")
	if err != nil {
		return err
	}
	address, count := gorgonia.Pointer(x), int64(n)
	return kernel.Launch(n/256, 1, 1, 256, 1, 1, 0, s, []unsafe.Pointer{unsafe.Pointer(&address), unsafe.Pointer(&count), unsafe.Pointer(&slope)})
}
