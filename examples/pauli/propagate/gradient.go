package propagate

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/examples/pauli/program"
)

// A Differentiator is a Backend that can run its operations in reverse.
type Differentiator interface {
	Backend

	// Record makes every Apply from now on keep what Reverse needs. The sum may
	// then hold extra terms, whose coefficients are below Negligible: they stand
	// for those that have a derivative but no value. It is not collective.
	Record()

	// Reverse ends the recording and empties the sum. It adds to derivatives[v-1]
	// this rank's share of the derivative of Σ c·weight(P), over the final sum, by
	// the angle of the rotation whose Variable is v. It is collective.
	Reverse(ctx context.Context, weight func(program.String) float64, derivatives []float64) error
}

// Negligible is far below any coefficient that matters.
const Negligible = 0x1p-200

// largestCoeff keeps the extra terms of a Differentiator below Negligible.
const largestCoeff = 1e20

// Gradient is Run, and also returns the derivatives of the value by the circuit's
// parameters. It takes all of them in one pass in reverse. The derivatives are
// those of the truncated sum, with the choice of terms held fixed. The backend is
// empty afterwards.
func Gradient(ctx context.Context, c *collective.Comm, backend Differentiator, p *program.Program, opts Options) (Result, []float64, error) {
	r, err := newRunner(c, backend, p, opts)
	switch {
	case err != nil:
		return Result{}, nil, err
	case opts.Checkpoint != "" || len(p.Steps) > 0:
		return Result{}, nil, errors.New("a run with a gradient has neither checkpoints nor steps")
	case r.rounding > roundingError*largestCoeff:
		return Result{}, nil, fmt.Errorf("a gradient needs coefficients up to %v; scale the observable down", largestCoeff)
	}
	// A budget tries each window several times, so its run only finds the thresholds.
	budgeted := opts.MaxTerms > 0 || opts.RankBytes > 0
	if !budgeted {
		backend.Record()
	}
	result, err := r.run(ctx)
	if err == nil && budgeted {
		backend.Record()
		err = r.repeat(ctx)
	}
	if err != nil {
		return Result{}, nil, err
	}
	derivatives := make([]float64, len(p.Slopes))
	if err := backend.Reverse(ctx, p.Expect, derivatives); err != nil {
		return Result{}, nil, err
	}
	gradient := make([]float64, p.Params)
	for v, slopes := range p.Slopes {
		for _, slope := range slopes {
			gradient[slope.Param] += slope.Rate * derivatives[v]
		}
	}
	err = collective.Allreduce(ctx, c, gradient, gradient, collective.Sum)
	for i, g := range gradient {
		gradient[i] = unlessNegligible(g)
	}
	result.Value = unlessNegligible(result.Value)
	result.Discarded = Weight{unlessNegligible(result.Discarded.Abs), unlessNegligible(result.Discarded.Squared)}
	return result, gradient, err
}

func unlessNegligible(x float64) float64 {
	if math.Abs(x) < Negligible {
		return 0
	}
	return x
}

// repeat runs the program again without a budget, at the thresholds that the budget chose.
func (r *runner) repeat(ctx context.Context) error {
	r.MaxTerms, r.RankBytes = 0, 0
	if err := r.start(ctx); err != nil {
		return err
	}
	for _, next := range r.raises {
		if err := r.runTo(ctx, next.done); err != nil {
			return err
		}
		r.Threshold = next.threshold
		if _, _, err := r.apply(ctx, []program.Op{{Kind: program.Truncate}}); err != nil {
			return err
		}
	}
	return r.runTo(ctx, int64(len(r.program.Ops)))
}

func (r *runner) runTo(ctx context.Context, end int64) error {
	for r.Done < end {
		n, _, err := r.apply(ctx, r.program.Ops[r.Done:end])
		if err != nil {
			return err
		}
		r.Done += int64(n)
		r.report()
	}
	return nil
}
