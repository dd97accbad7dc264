package ring_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/ring"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func Example() {
	ctx := context.Background()
	dev := host.New(host.Config{})
	defer dev.Close()
	stream := must(dev.NewStream())
	memory := must(arena.New(dev, arena.Config{}))
	defer memory.Close()
	pool := must(ring.NewPool(memory, ring.Config{PinnedBytes: 1 << 20}))
	defer pool.Close()

	const blocks = 4
	schedule := must(pool.NewSchedule(blocks, 1))
	weights := must(schedule.Attach(ring.Options{Name: "weights"}))
	for block := range blocks {
		rows := []float32{float32(block), 0.5}
		if err := weights.Store(ctx, stream, block, ring.FromHost(2, rows)); err != nil {
			log.Fatal(err)
		}
	}

	for block := range blocks {
		tensors := must(weights.Fetch(ctx, stream, block)) // the next block is on its way
		row := make([]float32, 2)
		if err := stream.Download(device.Bytes(row), tensors[0]); err != nil { // or a kernel
			log.Fatal(err)
		}
		fmt.Print(row, " ")
	}
	fmt.Println("through", schedule.Slots(), "slots")
	// Output: [0 0.5] [1 0.5] [2 0.5] [3 0.5] through 2 slots
}
