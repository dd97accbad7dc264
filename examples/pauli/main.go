// Pauli computes the expectation value of an observable after a quantum circuit,
// by evolving the observable backwards as a sum of Pauli strings that is spread
// over the ranks of a job:
//
//	rankwire run -n 2 ./examples/pauli --circuit examples/pauli/circuits/kicked_ising_20.qasm \
//		--observable Z62 --min-abs-coeff 1e-3
//
// docs/pauli.md is its manual. The engine is in the packages below this one.
package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/rankwire/rankwire"
)

func main() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		room := memoryRoom(r.LocalSize)
		return withinMemory(ctx, room, func(ctx context.Context) error {
			return simulate(ctx, r, os.Args[1:], room, os.Stdout)
		})
	})
}

// simulate is the whole command on one rank, which has room bytes of memory, or
// an unknown amount if that is 0. Bad input gives every rank the same error,
// which the launcher prints once.
func simulate(ctx context.Context, r *rankwire.Rank, args []string, room int64, stdout io.Writer) error {
	if r.World.Rank() != 0 {
		stdout = io.Discard
	}
	s, err := parseFlags(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	j := &job{rank: r, room: room, report: newReport(s, stdout)}
	defer j.drafts.discard()
	if err := j.drafts.create(ctx, r.World, s); err != nil {
		return err
	}
	if j.inputs, err = readInputs(ctx, r.World, s); err != nil {
		return err
	}
	if err := j.runAll(ctx); err != nil {
		return err
	}
	if err := j.report.finish(); err != nil {
		return err
	}
	return j.drafts.drawPlot(s, j.report.runs)
}
