package propagate

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/examples/pauli/program"
)

// Options adjust Run. All but Progress must be the same on all ranks.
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

	// Discarded is what truncation dropped. Discarded.Abs bounds the error of Value.
	Discarded Weight `json:"discarded"`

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
}

// applyOps is the most operations that one Apply is offered.
const applyOps = 4096

// roundingError is a few hundred roundings of the observable's largest coefficient.
const roundingError = 0x1p-45

// Run replaces the backend's sum by the program's evolved operator, and returns
// the same result on every rank. It is collective. After an error the backend's
// sum is undefined, and other ranks may still be waiting: end the job or revoke c.
func Run(ctx context.Context, c *collective.Comm, backend Backend, p *program.Program, opts Options) (Result, error) {
	if !(opts.MinAbsCoeff >= 0) || math.IsInf(opts.MinAbsCoeff, 0) || opts.MaxTerms < 0 || opts.RankBytes < 0 {
		return Result{}, fmt.Errorf("the threshold (%v) and the budgets (%d terms, %d bytes) must be finite and not negative",
			opts.MinAbsCoeff, opts.MaxTerms, opts.RankBytes)
	}
	r := &runner{Options: opts, comm: c, backend: backend, program: p, growth: make([]int64, applyOps+1)}
	r.MinAbsCoeff = math.Abs(r.MinAbsCoeff) // not -0
	for _, c := range p.Start.Coeffs {
		r.rounding = max(r.rounding, roundingError*math.Abs(c))
	}
	if err := r.start(ctx); err != nil {
		return Result{}, err
	}
	resumedAt := int(r.Done)
	for r.report(); r.Done < int64(len(p.Ops)); r.report() {
		if err := r.advance(ctx); err != nil {
			return Result{}, err
		}
		if err := r.saveIfDue(ctx); err != nil {
			return Result{}, err
		}
	}
	value, err := r.expectation(ctx)
	return Result{
		Value: value, FinalTerms: r.Terms, PeakTerms: max(r.Peak, r.Terms),
		Threshold: r.Threshold, Discarded: r.Discarded, ResumedAt: resumedAt,
	}, err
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
	n, _, err := r.apply(ctx, r.program.Ops[r.Done:])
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
		if r.Terms += growth; ops[i].EndsGate() {
			r.Peak = max(r.Peak, r.Terms)
		}
	}
	r.Discarded.Abs += weights[0]
	r.Discarded.Squared += weights[1]
	return n, counts[0] > 0, nil
}

// expectation adds up the terms with compensation, so that the order in which
// they lie, and with it the number of ranks, hardly shows in the last digit.
func (r *runner) expectation(ctx context.Context) (float64, error) {
	var sum, lost float64
	add := func(x float64) {
		next := sum + x
		part := next - sum
		sum, lost = next, lost+((sum-(next-part))+(x-part))
	}
	if err := expectShare(ctx, r.backend, r.program, add); err != nil {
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

// expectShare passes add numbers whose sum is the expectation value of this rank's share.
func expectShare(ctx context.Context, backend Backend, p *program.Program, add func(float64)) error {
	if e, ok := backend.(Expecter); ok {
		return e.Expect(ctx, p, add)
	}
	return backend.Export(ctx, func(terms program.Terms) error {
		for i, c := range terms.Coeffs {
			add(float64(c * p.Expect(terms.Key(i))))
		}
		return nil
	})
}
