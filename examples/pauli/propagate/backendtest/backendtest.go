// Package backendtest is the conformance suite of propagate.Backend. It checks
// a backend on one to three ranks against dense state vectors, density matrices
// and a dense model of the truncation rule.
package backendtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/examples/pauli/internal/oracle"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// Open makes one rank's backend for strings with the given Words. The suite
// closes a backend that is an io.Closer.
type Open func(ctx context.Context, c *collective.Comm, words int) (propagate.Backend, error)

// Run runs the suite.
func Run(t *testing.T, open Open) {
	t.Run("StateVector", open.stateVector)
	t.Run("DensityMatrix", open.densityMatrix)
	t.Run("Truncation", open.truncation)
	t.Run("WeakDamping", open.weakDamping)
	t.Run("Residue", open.residue)
	t.Run("Budget", open.budget)
	t.Run("Resume", open.resume)
	t.Run("Gradient", open.gradient)
}

// with calls body on each rank with a fresh backend.
func (open Open) with(t *testing.T, ranks int, p *program.Program, body func(context.Context, *collective.Comm, propagate.Backend) error) {
	t.Helper()
	collectivetest.Run(t, ranks, func(ctx context.Context, c *collective.Comm) error {
		backend, err := open(ctx, c, p.Words)
		if err != nil {
			return err
		}
		err = body(ctx, c, backend)
		if closer, ok := backend.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
		return err
	})
}

// run returns the result, and the final sum.
func (open Open) run(t *testing.T, ranks int, p *program.Program, opts propagate.Options) (propagate.Result, operator.Sum) {
	t.Helper()
	results := make([]propagate.Result, ranks)
	var sum operator.Sum
	open.with(t, ranks, p, func(ctx context.Context, c *collective.Comm, backend propagate.Backend) (err error) {
		if results[c.Rank()], err = propagate.Run(ctx, c, backend, p, opts); err != nil {
			return err
		}
		return propagate.Gather(ctx, c, backend, p.Words, func(terms program.Terms) error {
			for i, c := range terms.Coeffs {
				sum = append(sum, operator.Term{Coeff: c, Factors: p.AppendFactors(nil, terms.Key(i))})
			}
			return nil
		})
	})
	if len(slices.Compact(results)) != 1 || results[0].FinalTerms != int64(len(sum)) {
		t.Fatalf("the ranks hold %d terms and report %+v", len(sum), results)
	}
	return results[0], sum
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v within %v", what, got, want, tolerance)
	}
}

func (open Open) stateVector(t *testing.T) {
	for seed, width := range []int{5, 5, 5, 5, 5, 5, 64, 65, 128, 150, 300} {
		p := newProblem(t, uint64(seed), 5, width).addGates(30, 5)
		got, _ := open.run(t, 1+seed%3, p.compile(program.Options{NoPrune: seed%2 == 0}), propagate.Options{})
		near(t, fmt.Sprint("the value with seed ", seed), got.Value, p.exact(), 1e-11)
	}
	// This sum is large enough to be shared out, and for hashes to collide.
	p := newProblem(t, 20, 8, 70).addGates(90, 2)
	got, _ := open.run(t, 3, p.compile(program.Options{NoPrune: true}), propagate.Options{})
	near(t, "the value of the large sum", got.Value, p.exact(), 1e-11)
	if got.PeakTerms < 30_000 {
		t.Errorf("the large sum has only %d terms", got.PeakTerms)
	}
}

func (open Open) densityMatrix(t *testing.T) {
	const qubits = 4
	state, err := operator.ParseState("0=1 1=r 2=0.7:-2.1 3=-", qubits, operator.Unstated)
	if err != nil {
		t.Fatal(err)
	}
	for seed := range 6 {
		p := newProblem(t, uint64(30+seed), qubits, qubits).addGates(16, 3)
		opts, rho := program.Options{Noise: model}, oracle.NewDensity(qubits)
		if seed%2 == 1 {
			opts.State = state
			for q, angles := range [][4]float64{{math.Pi}, {math.Pi / 2, math.Pi / 2}, {.7, -2.1}, {-math.Pi / 2}} {
				rho.Apply([]oracle.Matrix{oracle.Gates(angles)["u"]}, q)
			}
		}
		for _, g := range p.gates {
			for _, c := range g.channels(true) {
				rho.Apply(c.kraus, c.qubits...)
			}
		}
		got, _ := open.run(t, 1+seed%3, p.compile(opts), propagate.Options{})
		near(t, fmt.Sprint("the value with seed ", seed), got.Value, rho.Expect(p.observable), 1e-11)
	}
}

// residue runs blocks of gates that are each undone at once. They leave only
// rounding errors, which later blocks would spread over ever more terms.
func (open Open) residue(t *testing.T) {
	const qubits = 10
	p := newProblem(t, 50, qubits, qubits)
	p.observable = operator.Sum{{Coeff: 3, Factors: []operator.Factor{operator.Z.On(qubits / 2)}}}
	for block := range 30 {
		var rotations operator.Sum // angles and axes
		add := func(axis ...operator.Factor) {
			rotations = append(rotations, operator.Term{Coeff: 3 * p.random.Float64(), Factors: axis})
		}
		for layer := range 3 {
			for q := range qubits {
				add(operator.X.On(q))
				add(operator.Z.On(q))
			}
			for q := 1 + (layer+block)%2; q < qubits; q += 2 {
				add(operator.Z.On(q-1), operator.Z.On(q))
			}
		}
		for _, r := range rotations {
			p.check(p.circuit.Rotate(r.Coeff, r.Factors...))
		}
		for _, r := range slices.Backward(rotations) {
			p.check(p.circuit.Rotate(-r.Coeff, r.Factors...))
		}
	}
	_, sum := open.run(t, 1, p.compile(program.Options{NoPrune: true}), propagate.Options{})
	if len(sum) != 1 {
		t.Fatalf("%d terms are left, want 1", len(sum))
	}
	near(t, "the coefficient", sum[0].Coeff, 3, 1e-13)
}

func (open Open) budget(t *testing.T) {
	const most = 1000
	p := newProblem(t, 60, 6, 6).addGates(60, 2)
	compiled, opts := p.compile(program.Options{}), propagate.Options{MinAbsCoeff: 1e-3, MaxTerms: most}
	one, _ := open.run(t, 1, compiled, opts)
	if one.PeakTerms > most || one.PeakTerms < most/2 || one.Threshold <= opts.MinAbsCoeff {
		t.Errorf("a budget of %d terms gave %+v", most, one)
	}
	near(t, "the value", one.Value, p.exact(), one.Discarded.Abs)
	three, _ := open.run(t, 3, compiled, opts)
	near(t, "the value on three ranks", three.Value, one.Value, 1e-13)
	near(t, "the threshold on three ranks", three.Threshold, one.Threshold, 0)
}

// halting stops a run once it has done half of its operations.
type halting struct {
	propagate.Backend
	left int
}

var errHalted = errors.New("halted")

func (h *halting) Apply(ctx context.Context, ops []program.Op, limits propagate.Limits, tally *propagate.Tally) (int, error) {
	if h.left == 0 {
		return 0, errHalted
	}
	ops = ops[:min(len(ops), h.left)]
	tally.Growth = tally.Growth[:len(ops)]
	n, err := h.Backend.Apply(ctx, ops, limits, tally)
	h.left -= n
	return n, err
}

func (open Open) resume(t *testing.T) {
	compiled := newProblem(t, 70, 6, 70).addGates(50, 2).compile(program.Options{})
	opts := propagate.Options{MinAbsCoeff: 1e-3}
	want, _ := open.run(t, 1, compiled, opts)
	for _, ranks := range [][2]int{{3, 2}, {1, 3}} {
		opts.Checkpoint = filepath.Join(t.TempDir(), "run")
		halt := len(compiled.Ops)/2 + ranks[0]
		open.with(t, ranks[0], compiled, func(ctx context.Context, c *collective.Comm, backend propagate.Backend) error {
			if _, err := propagate.Run(ctx, c, &halting{backend, halt}, compiled, opts); !errors.Is(err, errHalted) {
				return errors.Join(errors.New("the run did not halt"), err)
			}
			return nil
		})
		got, _ := open.run(t, ranks[1], compiled, opts)
		if got.ResumedAt != halt || got.PeakTerms != want.PeakTerms || got.FinalTerms != want.FinalTerms {
			t.Errorf("halted at %d and resumed: %+v, want %+v", halt, got, want)
		}
		near(t, "the resumed value", got.Value, want.Value, 1e-13)
		near(t, "the resumed discarded weight", got.Discarded.Abs, want.Discarded.Abs, 1e-9)
	}
}
