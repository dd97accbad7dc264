package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A job makes all the runs that a command asks for.
type job struct {
	*inputs
	rank   *rankwire.Rank
	room   int64
	report *report
	drafts drafts

	backend backend // nil, or open for strings of this many words:
	words   int
}

// runAll runs each observable at each point and each threshold.
func (j *job) runAll(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() {
		if err != nil {
			cancel() // other ranks may not know, so Close must not wait for them
		}
		err = errors.Join(err, j.closeBackend(ctx))
	}()
	var p *problem
	for point := range j.params.points() {
		if p, err = j.problemAt(point, p); err != nil {
			return err
		}
		if err := j.runProblem(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// exactThreshold is the highest threshold that only serves to drop rounding
// errors. Up to it the places where terms are dropped do not matter.
const exactThreshold = 1e-12

func (j *job) runProblem(ctx context.Context, p *problem) (err error) {
	var compiler *program.Compiler
	opts := p.opts
	if j.room > 0 {
		opts.Bytes = min(program.MaxBytes, j.room/3)
	}
	for i, sum := range p.sums {
		if j.overlap == sameOperator {
			opts.Overlap, compiler = sum, nil
		}
		for _, threshold := range j.thresholds {
			simplify := (j.simplify || threshold <= exactThreshold) && !j.format1
			if compiler == nil || simplify != opts.Simplify {
				opts.Simplify = simplify
				if compiler, err = program.NewCompiler(p.Circuit, opts); err != nil {
					return err
				}
				// Going backwards, the k-th value is that of the last k layers, not the first k.
				if j.eachStep && !compiler.NoiseRepeats(p.layerGates) {
					return errors.New("--each-step needs the same noise in every layer, but a rule selects uses that differ between layers; run each number of steps on its own")
				}
			}
			if err := j.runObservable(ctx, compiler, sum, j.describe(p, i, threshold)); err != nil {
				return err
			}
		}
	}
	return nil
}

// describe returns a run that has no result yet.
func (j *job) describe(p *problem, observable int, threshold float64) run {
	r := run{requested: threshold, observable: observable, Gradient: gradient{names: p.Params}}
	if len(j.observables) > 1 {
		r.Observable = j.observables[observable].name
	}
	if j.circuitFile == "" {
		r.Kick = new(p.point["kick"])
	}
	if len(j.params.swept) > 0 {
		r.Params = make(map[string]float64)
	}
	for _, name := range j.params.swept {
		r.Params[name] = p.point[name]
	}
	for _, t := range p.sums[observable] {
		if len(t.Factors) > 0 {
			r.largest = max(r.largest, math.Abs(t.Coeff))
			r.norm += t.Coeff * t.Coeff
		}
	}
	return r
}

// runObservable reports one value, or one for each step. An observable in several
// parts takes a propagation for each, and its values are known after the last.
func (j *job) runObservable(ctx context.Context, compiler *program.Compiler, sum operator.Sum, blank run) error {
	parts := []operator.Sum{sum}
	if j.run.Checkpoint == "" && j.operatorFile == "" {
		parts = compiler.Split(sum)
	}
	var totals []run
	for i, part := range parts {
		p, err := compiler.Compile(part)
		if err != nil {
			return err
		}
		if err := j.openBackend(ctx, p.Words); err != nil {
			return err
		}
		step, start := 0, time.Now()
		var failure error
		add := func(result propagate.Result, derivatives []float64) {
			if step == len(totals) {
				totals = append(totals, blank)
			}
			total := &totals[step]
			total.addPart(result, derivatives, time.Since(start))
			total.ErrorBound += result.Discarded.Abs * p.Sensitivity()
			step++
			if j.eachStep {
				total.Step = step
			}
			if i == len(parts)-1 && failure == nil {
				failure = j.report.add(*total)
			}
		}
		if err := j.propagate(ctx, p, blank.requested, add); err != nil || failure != nil {
			return errors.Join(err, failure)
		}
		if j.operatorFile != "" {
			if err := j.drafts.writeOperator(ctx, j.rank.World, j.backend, p); err != nil {
				return fmt.Errorf("writing %s: %w", j.operatorFile, err)
			}
		}
	}
	return nil
}

// propagate runs a program, and passes add the result of each step and then the last.
func (j *job) propagate(ctx context.Context, p *program.Program, threshold float64, add func(propagate.Result, []float64)) (err error) {
	bar := newProgress(j.rank, len(p.Ops))
	opts := j.run
	opts.MinAbsCoeff, opts.Progress = threshold, bar.update
	opts.Step = func(result propagate.Result) {
		bar.finish()
		add(result, nil)
	}
	var result propagate.Result
	var derivatives []float64
	if b, ok := j.backend.(propagate.Differentiator); ok && j.gradient != "" {
		result, derivatives, err = propagate.Gradient(ctx, j.rank.World, b, p, opts)
	} else {
		result, err = propagate.Run(ctx, j.rank.World, j.backend, p, opts)
	}
	bar.finish()
	if err == nil {
		add(result, derivatives)
	}
	return err
}

// openBackend keeps the backend that it has, if that fits.
func (j *job) openBackend(ctx context.Context, words int) error {
	if j.backend != nil && j.words == words {
		return nil
	}
	if err := j.closeBackend(ctx); err != nil {
		return err
	}
	b, err := openBackend(ctx, j.rank, j.settings, words)
	if err == nil {
		j.backend, j.words = b, words
	}
	return err
}

func (j *job) closeBackend(ctx context.Context) (err error) {
	b := j.backend
	if b == nil {
		return nil
	}
	j.backend = nil
	if j.stats && ctx.Err() == nil {
		err = j.report.addStats(ctx, j.rank.World, b.Stats())
	}
	return errors.Join(err, b.Close())
}
