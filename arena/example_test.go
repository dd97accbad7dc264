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
	a, err := arena.New(dev, arena.Config{Budget: 8 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()

	scratch, err := a.Alloc(stream, 3<<20)
	if err != nil {
		log.Fatal(err)
	}

	// Hold a block while queuing work on it. Afterwards it may move.
	table, before, err := a.AllocHeld(stream, 1<<20)
	if err := errors.Join(err, stream.Fill(before, 42), table.Unhold(), scratch.Free()); err != nil {
		log.Fatal(err)
	}

	// This fits the budget only once the table has made way.
	if _, err := a.Alloc(stream, 7<<20); err != nil {
		log.Fatal(err)
	}

	first := make([]byte, 1)
	after, err := table.Hold(stream)
	if err := errors.Join(err, stream.Download(first, after.Slice(0, 1)), table.Free()); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("moved: %v, first byte: %d, reserved: %d MiB\n", after != before, first[0], a.Report().Reserved>>20)
	// Output: moved: true, first byte: 42, reserved: 8 MiB
}
