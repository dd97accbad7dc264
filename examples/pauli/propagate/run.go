package propagate

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/examples/pauli/program"
)

// Options adjust Run. All but the functions must be the same on all ranks.
type Options struct {
	// MinAbsCoeff is the threshold: after each whole gate, terms whose coefficient
	// is no larger in magnitude are dropped. 0 is exact.
	MinAbsCoeff float64

	// MaxTerms, unless 0, bounds the terms on all ranks together after any gate,
	// and RankBytes the memory for terms on each rank. Gates that would pass a
	// bound are run again with a higher threshold, which then stays.
	MaxTerms  int64
	RankBytes int64

	// Checkpoint, unless empty, is a file on rank 0 that Run replaces about once
	// in CheckpointEvery. If it exists, Run resumes from it.
	Checkpoint      string
	CheckpointEvery time.Duration

	// Step, unless nil, is called with the result at each of the program's Steps,
	// also those that a checkpoint had passed.
	Step func(Result)

	// Progress, unless nil, is called between stages.
	Progress func(Progress)
}

// Progress says how far a run is.
type Progress struct {
	Done, Total int // operations
	Terms       int64
}

// A Result is the outcome of a run. Counts and weights cover all ranks.
type Result struct {
	Value      float64 `json:"value"`
	FinalTerms int64   `json:"final_terms"`
	PeakTerms  int64   `json:"peak_terms"`    // the most after any whole gate
	Threshold  float64 `json:"min_abs_coeff"` // at the end; a budget may have raised it

	// Discarded is what truncation dropped. Discarded.Abs, times the program's
	// Sensitivity, bounds the error of Value.
	Discarded Weight `json:"discarded"`

	// Lost says that truncation has left nothing of the operator but a constant
	// term, so that Value means nothing.
	Lost bool `json:"lost,omitempty"`

	// ResumedAt is the number of operations that a checkpoint had already done.
	ResumedAt int `json:"resumed_at,omitempty"`
}

// A position is all that a run knows besides the terms themselves.
type position struct {
	Done, Terms, Peak int64
	Threshold         float64
	Discarded         Weight
}

type runner struct {
	Options
	position
	comm     *collective.Comm
	backend  Backend
	program  *program.Program
	budget   budget
	growth   []int64
	rounding float64
	saved    time.Time
	digest   [32]byte // the program's fingerprint, if there is a checkpoint
	origin   int64    // the format of the run's first checkpoint
	steps    []stepResult
	raises   []raise
	pruned   bool // the last operation that lost terms was a Prune
}

// applyOps is the most operations that one Apply is offered.
const applyOps = 4096

// roundingError is a few hundred roundings of the observable's largest coefficient.
const roundingError = 0x1p-45

// Run replaces the backend's sum by the program's evolved operator, and returns
// the same result on every rank. It is collective. After an error the backend's
// sum is undefined, and other ranks may still be waiting: end the job or revoke c.
func Run(ctx context.Context, c *collective.Comm, backend Backend, p *program.Program, opts Options) (Result, error) {
	r, err := newRunner(c, backend, p, opts)
	if err != nil {
		return Result{}, err
	}
	return r.run(ctx)
}

func newRunner(c *collective.Comm, backend Backend, p *program.Program, opts Options) (*runner, error) {
	if !(opts.MinAbsCoeff >= 0) || math.IsInf(opts.MinAbsCoeff, 0) || opts.MaxTerms < 0 || opts.RankBytes < 0 {
		return nil, fmt.Errorf("the threshold (%v) and the budgets (%d terms, %d bytes) must be finite and not negative",
			opts.MinAbsCoeff, opts.MaxTerms, opts.RankBytes)
	}
	r := &runner{Options: opts, comm: c, backend: backend, program: p, growth: make([]int64, applyOps+1), origin: version}
	r.MinAbsCoeff = math.Abs(r.MinAbsCoeff) // not -0
	for _, c := range p.Start.Coeffs {
		r.rounding = max(r.rounding, roundingError*math.Abs(c))
	}
	return r, nil
}

func (r *runner) run(ctx context.Context) (Result, error) {
	if err := r.start(ctx); err != nil {
		return Result{}, err
	}
	resumedAt := int(r.Done)
	for _, step := range r.steps {
		r.reportStep(step)
	}
	for {
		if err := r.takeSteps(ctx); err != nil {
			return Result{}, err
		}
		r.report()
		if r.Done == int64(len(r.program.Ops)) {
			break
		}
		if err := r.advance(ctx); err != nil {
			return Result{}, err
		}
		if err := r.saveIfDue(ctx); err != nil {
			return Result{}, err
		}
	}
	value, err := r.finalValue(ctx)
	if err != nil {
		return Result{}, err
	}
	last, err := r.evaluated(ctx, value)
	result := last.result()
	result.ResumedAt = resumedAt
	return result, err
}

// ahead returns the operations up to the next step, or to the end.
func (r *runner) ahead() []program.Op {
	if steps := r.program.Steps[len(r.steps):]; len(steps) > 0 {
		return r.program.Ops[r.Done:steps[0].Ops]
	}
	return r.program.Ops[r.Done:]
}

func (r *runner) start(ctx context.Context) (err error) {
	if r.budget, err = newBudget(r); err != nil {
		return err
	}
	if err := r.backend.Clear(ctx); err != nil {
		return err
	}
	if r.Checkpoint != "" {
		r.digest, r.saved = r.program.Fingerprint(), time.Now()
		if resumed, err := r.resume(ctx); resumed || err != nil {
			return err
		}
	}
	n, rank, ranks := r.program.Start.Len(), r.comm.Rank(), r.comm.Size()
	r.position = position{Terms: int64(n), Threshold: r.MinAbsCoeff}
	if err := r.backend.Add(ctx, r.program.Start.Slice(n*rank/ranks, n*(rank+1)/ranks)); err != nil {
		return err
	}
	if r.Checkpoint != "" {
		return r.save(ctx) // a path that cannot be written fails now, not hours later
	}
	return nil
}

func (r *runner) report() {
	if r.Progress != nil {
		r.Progress(Progress{Done: int(r.Done), Total: len(r.program.Ops), Terms: r.Terms})
	}
}

// advance runs at least one operation.
func (r *runner) advance(ctx context.Context) error {
	if r.budget.terms > 0 {
		return r.advanceWithinBudget(ctx)
	}
	n, _, err := r.apply(ctx, r.ahead())
	r.Done += int64(n)
	return err
}

// apply runs some of ops and accounts for them, except in Done.
func (r *runner) apply(ctx context.Context, ops []program.Op) (n int, overflow bool, err error) {
	ops = ops[:min(len(ops), applyOps)]
	tally := Tally{Growth: r.growth[1 : 1+len(ops)]}
	clear(r.growth[:1+len(ops)])
	limits := Limits{Threshold: r.Threshold, MaxWeight: r.program.MaxWeight, RankTerms: r.budget.rankTerms, Rounding: r.rounding}
	if n, err = r.backend.Apply(ctx, ops, limits, &tally); err != nil {
		return 0, false, err
	}
	if tally.Overflow {
		r.growth[0] = 1
	}
	counts, weights := r.growth[:1+n], []float64{tally.Discarded.Abs, tally.Discarded.Squared}
	if err := collective.Allreduce(ctx, r.comm, counts, counts, collective.Sum); err != nil {
		return 0, false, err
	}
	if err := collective.Allreduce(ctx, r.comm, weights, weights, collective.Sum); err != nil {
		return 0, false, err
	}
	for i, growth := range counts[1:] {
		r.Terms += growth
		if ops[i].EndsGate() {
			r.Peak = max(r.Peak, r.Terms)
		}
		if growth < 0 {
			r.pruned = ops[i].Kind == program.Prune
		}
	}
	r.Discarded.Abs += weights[0]
	r.Discarded.Squared += weights[1]
	return n, counts[0] > 0, nil
}
