package backendtest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/examples/pauli/internal/oracle"
	"github.com/rankwire/rankwire/examples/pauli/noise"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

const threshold = 2.1e-3

func (open Open) truncation(t *testing.T) {
	const qubits = 6
	for seed := range 8 {
		p := newProblem(t, uint64(40+seed), qubits, qubits).addGates(30, 3)
		p.observable = append(p.observable, operator.Term{Coeff: .9 * threshold, Factors: p.axis()})
		opts, noisy := program.Options{MaxWeight: []int{0, 4}[seed%2]}, seed%4 >= 2
		if noisy {
			opts.Noise = model
		}
		open.truncates(t, 1+seed%3, p, opts, func(g denseGate) []denseChannel { return g.channels(noisy) })
	}
}

// weakDamping makes terms that mostly fail the next truncation, so a backend may
// leave them out. But some are kept, and some first meet others inside their gate.
func (open Open) weakDamping(t *testing.T) {
	const qubits = 5
	for seed, gamma := range []float64{1e-3, .01, .03, .1} {
		p := newProblem(t, uint64(80+seed), qubits, qubits).addGates(60, 2)
		opts := program.Options{MaxWeight: []int{0, 0, 4}[seed%3], Noise: noise.Model{{Gates: []string{"all"}, Channel: noise.AmplitudeDamping(gamma)}}}
		open.truncates(t, 1+seed%2, p, opts, func(g denseGate) []denseChannel { return append(g.channels(false), g.damping(gamma)...) })
	}
}

// truncates compares a run with the dense model of truncation, given each gate with its noise.
func (open Open) truncates(t *testing.T, ranks int, p *problem, opts program.Options, channels func(denseGate) []denseChannel) {
	t.Helper()
	want := oracle.NewPauliVector(p.qubits, p.observable)
	var final, peak int64
	var discarded propagate.Weight
	for _, g := range slices.Backward(p.gates) {
		for _, c := range slices.Backward(channels(g)) {
			want.Conjugate(c.kraus, c.qubits...)
		}
		terms, abs, squared := want.Truncate(threshold, opts.MaxWeight)
		final, peak = terms, max(peak, terms)
		discarded = propagate.Weight{Abs: discarded.Abs + abs, Squared: discarded.Squared + squared}
	}
	opts.NoPrune = true
	got, sum := open.run(t, ranks, p.compile(opts), propagate.Options{MinAbsCoeff: threshold})
	if got.FinalTerms != final || got.PeakTerms != peak {
		t.Fatalf("%d terms at the end and %d at the peak, want %d and %d", got.FinalTerms, got.PeakTerms, final, peak)
	}
	near(t, "the discarded weight", got.Discarded.Abs, discarded.Abs, 1e-9)
	near(t, "the discarded Σc²", got.Discarded.Squared, discarded.Squared, 1e-13)
	for _, term := range sum {
		near(t, fmt.Sprint("term ", term), term.Coeff, real(want[oracle.Index(term.Factors)]), 1e-12)
	}
	opts.NoPrune = false
	pruned, _ := open.run(t, 2, p.compile(opts), propagate.Options{MinAbsCoeff: threshold})
	near(t, "the value with pruning", pruned.Value, got.Value, 1e-13)
}
