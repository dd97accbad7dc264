package propagate

import (
	"context"
	"math"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/examples/pauli/program"
)

// A stepResult is the value of the sum at some position.
type stepResult struct {
	At    position
	Value float64
	Lost  int64 // 1 or 0
}

func (s stepResult) result() Result {
	return Result{
		Value: s.Value, FinalTerms: s.At.Terms, PeakTerms: max(s.At.Peak, s.At.Terms),
		Threshold: s.At.Threshold, Discarded: s.At.Discarded, Lost: s.Lost != 0,
	}
}

// takeSteps evaluates the steps that the run has just reached.
func (r *runner) takeSteps(ctx context.Context) error {
	for len(r.steps) < len(r.program.Steps) && len(r.ahead()) == 0 {
		value, err := r.weigh(ctx, r.program.Steps[len(r.steps)].Expect)
		if err != nil {
			return err
		}
		step, err := r.evaluated(ctx, value)
		if err != nil {
			return err
		}
		r.steps = append(r.steps, step)
		r.reportStep(step)
	}
	return nil
}

func (r *runner) reportStep(step stepResult) {
	if r.Step != nil {
		r.Step(step.result())
	}
}

func (r *runner) finalValue(ctx context.Context) (float64, error) {
	if e, ok := r.backend.(Expecter); ok && !r.program.IsOverlap() {
		return r.total(ctx, func(add func(float64)) error { return e.Expect(ctx, r.program, add) })
	}
	return r.weigh(ctx, r.program.Expect)
}

// weigh returns the sum of each coefficient times the weight of its string.
func (r *runner) weigh(ctx context.Context, weight func(program.String) float64) (float64, error) {
	return r.total(ctx, func(add func(float64)) error {
		return r.backend.Export(ctx, func(terms program.Terms) error {
			for i, c := range terms.Coeffs {
				add(float64(c * weight(terms.Key(i))))
			}
			return nil
		})
	})
}

// total adds up all ranks' shares with compensation, so that the order in which
// terms lie, and with it the number of ranks, hardly shows in the last digit.
func (r *runner) total(ctx context.Context, share func(add func(float64)) error) (float64, error) {
	var sum, lost float64
	add := func(x float64) {
		next := sum + x
		part := next - sum
		sum, lost = next, lost+((sum-(next-part))+(x-part))
	}
	if err := share(add); err != nil {
		return 0, err
	}
	parts := make([]float64, 2*r.comm.Size())
	err := collective.Allgather(ctx, r.comm, parts, []float64{sum, lost})
	sum, lost = 0, 0
	for _, part := range parts {
		add(part)
	}
	return sum + lost, err
}

// A sum may be empty because its value is 0. These say how much truncation must
// have dropped, relative to Σ|c| of the observable, before it is to blame.
const (
	negligibleLoss = 1e-6
	lossIfPruned   = 0.01 // where pruning took the last terms
)

// Noise may turn the operator into a constant. That is a value, unless truncation
// has dropped more than this share of the observable's Σc².
const lossIfDecayed = 0.25

// evaluated returns the result for the sum as it is, whose value is given.
func (r *runner) evaluated(ctx context.Context, value float64) (stepResult, error) {
	step := stepResult{At: r.position, Value: value}
	var norm, squares, constant float64
	for i, c := range r.program.Start.Coeffs {
		if isIdentity(r.program.Start.Key(i)) {
			constant = c
		} else {
			norm, squares = norm+math.Abs(c), squares+c*c
		}
	}
	loss := negligibleLoss
	if r.pruned {
		loss = lossIfPruned
	}
	if r.Terms > 1 || r.Discarded.Abs <= loss*norm {
		return step, nil
	}
	// A constant term passes every gate unchanged, and says nothing about the circuit.
	decayed := r.Discarded.Squared <= lossIfDecayed*squares
	others, err := r.total(ctx, func(add func(float64)) error {
		return r.backend.Export(ctx, func(terms program.Terms) error {
			if terms.Len() > 0 && (!isIdentity(terms.Key(0)) || decayed && terms.Coeffs[0] != constant) {
				add(1)
			}
			return nil
		})
	})
	if others == 0 {
		step.Lost = 1
	}
	return step, err
}

func isIdentity(s program.String) bool {
	return !slices.ContainsFunc(s, func(word uint64) bool { return word != 0 })
}
