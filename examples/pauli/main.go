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
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/pflag"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

func main() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		return simulate(ctx, r, os.Args[1:], os.Stdout)
	})
}

// simulate is the whole command on one rank. Bad input gives every rank the same
// error, which the launcher prints once.
func simulate(ctx context.Context, r *rankwire.Rank, args []string, stdout io.Writer) error {
	if r.World.Rank() != 0 {
		stdout = io.Discard
	}
	s, err := parseFlags(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	j := &job{settings: s, rank: r, report: newReport(s, stdout)}
	defer j.drafts.discard()
	if err := j.drafts.create(ctx, r.World, s); err != nil {
		return err
	}
	in, err := readInputs(ctx, r.World, s)
	if err != nil {
		return err
	}
	for _, kick := range s.kicks {
		p, err := in.compile(kick)
		if err != nil {
			return err
		}
		if err := j.sweep(ctx, p, kick); err != nil {
			return err
		}
	}
	if err := j.report.finish(); err != nil {
		return err
	}
	return j.drafts.drawPlot(j.report.runs)
}

type job struct {
	*settings
	rank   *rankwire.Rank
	report *report
	drafts drafts
}

// sweep runs one program at each threshold.
func (j *job) sweep(ctx context.Context, p *program.Program, kick float64) (err error) {
	c := j.rank.World
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b, err := openBackend(ctx, j.rank, j.settings, p.Words)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			cancel() // other ranks may not know, so Close must not wait for them
		}
		err = errors.Join(err, b.Close())
	}()
	// The sum is nearly all of the heap and has no pointers. Collecting early costs
	// little, and keeps garbage from growing as large as the sum.
	defer debug.SetGCPercent(debug.SetGCPercent(5))
	for _, threshold := range j.thresholds {
		opts := j.run
		opts.MinAbsCoeff = threshold
		bar := newProgress(j.rank, len(p.Ops))
		opts.Progress = bar.update
		start := time.Now()
		result, err := propagate.Run(ctx, c, b, p, opts)
		if bar.finish(); err != nil {
			return err
		}
		if err := j.report.add(result, kick, threshold, time.Since(start)); err != nil {
			return err
		}
	}
	if j.stats {
		if err := j.report.addStats(ctx, c, b.Stats()); err != nil {
			return err
		}
	}
	if j.operatorFile != "" {
		if err := j.drafts.writeOperator(ctx, c, b, p); err != nil {
			return fmt.Errorf("writing %s: %w", j.operatorFile, err)
		}
	}
	return nil
}
