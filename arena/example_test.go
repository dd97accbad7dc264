package arena_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device/host"
)

func Example() {
	dev := host.New(host.Config{Capacity: 24 << 20})
	defer dev.Close()
	stream, err := dev.NewStream()
	if err != nil {
		log.Fatal(err)
	}
	a, err := arena.New(dev, arena.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()

	// Hold a block while queuing work on it. Afterwards it may move.
	table, before, err := a.AllocHeld(stream, 1<<20)
	if err := errors.Join(err, stream.Fill(before, 42), table.Unhold()); err != nil {
		log.Fatal(err)
	}

	// A larger block outdates the table's page, and the device is nearly full.
	if _, err := a.Alloc(stream, 10<<20); err != nil {
		log.Fatal(err)
	}

	first := make([]byte, 1)
	after, err := table.Hold(stream)
	if err := errors.Join(err, stream.Download(first, after.Slice(0, 1)), table.Free()); err != nil {
		log.Fatal(err)
	}
	pool := a.Report().Adaptive
	fmt.Printf("moved: %v, first byte: %d, pages: %d of %d MiB\n", after != before, first[0], pool.Pages, pool.PageSize>>20)
	// Output: moved: true, first byte: 42, pages: 1 of 11 MiB
}
