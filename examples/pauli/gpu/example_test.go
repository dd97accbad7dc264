package gpu_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire/wires"
	"github.com/rankwire/rankwire/examples/pauli/gpu"
	"github.com/rankwire/rankwire/examples/pauli/ising"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

func Example() {
	circuit, err1 := ising.Model{Steps: 5, Kick: 7 * math.Pi / 32, Bond: -math.Pi / 2}.Circuit()
	observable, err2 := operator.Parse("Z62", ising.Qubits, operator.Unstated)
	if err := errors.Join(err1, err2); err != nil {
		log.Fatal(err)
	}
	p, err := program.Compile(circuit, observable, program.Options{})
	if err != nil {
		log.Fatal(err)
	}
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		d := host.New(host.Config{}) // or cuda.Open(r.Device)
		defer d.Close()
		group, err := wires.Open(ctx, r.World, d, "auto")
		if err != nil {
			return err
		}
		memory, err := arena.New(d, arena.Config{Budget: group.MemoryShare()})
		if err != nil {
			return err
		}
		backend, err := gpu.New(ctx, group, memory, gpu.Config{Words: p.Words})
		if err != nil {
			return err
		}
		result, err := propagate.Run(ctx, r.World, backend, p, propagate.Options{})
		if err != nil {
			return err
		}
		fmt.Printf("%.9f\n", result.Value)
		return errors.Join(backend.Close(), memory.Close(), group.Close(ctx))
	})
	// Output: 0.655563051
}
