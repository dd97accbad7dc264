package cpu_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/cpu"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A whole simulation through the Go API. Under "rankwire run -n N" the same
// program spreads the sum over N ranks.
func Example() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		c := circuit.New(3)
		iswap := []complex128{1, 0, 0, 0, 0, 0, 1i, 0, 0, 1i, 0, 0, 0, 0, 0, 1}
		if err := errors.Join(
			c.Rotate(0.5, operator.X.On(0), operator.Y.On(2)),
			c.Unitary(iswap, 0, 1),
		); err != nil {
			return err
		}
		observable := operator.Sum{{Coeff: 1, Factors: []operator.Factor{operator.Z.On(1)}}}
		p, err := program.Compile(c, observable, program.Options{})
		if err != nil {
			return err
		}
		backend, err := cpu.New(ctx, r.World, cpu.Config{Words: p.Words})
		if err != nil {
			return err
		}
		defer backend.Close()
		result, err := propagate.Run(ctx, r.World, backend, p, propagate.Options{MinAbsCoeff: 1e-9})
		if err == nil && r.World.Rank() == 0 {
			fmt.Printf("%.6f\n", result.Value)
		}
		return err
	})
	// Output: 0.877583
}
