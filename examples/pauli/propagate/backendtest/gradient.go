package backendtest

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/internal/oracle"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A variable is a rotation whose angle is a parameter of its own.
type variable struct {
	gate  int
	angle float64
	axis  oracle.Matrix
}

func (p *problem) addVariable(angle float64, axis []operator.Factor) variable {
	v, g := variable{len(p.gates), angle, oracle.Matrix{1}}, denseGate{name: "rotation"}
	for _, f := range axis {
		v.axis, g.qubits = oracle.Kron(v.axis, oracle.Paulis[f.Pauli]), append(g.qubits, int(f.Qubit))
	}
	g.matrix = oracle.Rotation(angle, v.axis)
	p.gates = append(p.gates, g)
	slopes := []circuit.Slope{{Param: len(p.circuit.Params), Rate: 1}}
	p.circuit.Params = append(p.circuit.Params, fmt.Sprint("t", len(p.circuit.Params)))
	p.check(p.circuit.AppendSequence(g.name, g.qubits, circuit.Sequence{{Angle: circuit.Angle{Value: angle, Slopes: slopes}, Axis: axis}}))
	return v
}

// shiftRule returns the derivatives by the parameter-shift rule, on a dense oracle.
func (p *problem) shiftRule(variables []variable, noisy bool) (derivatives []float64) {
	value := func(v variable, shift float64) float64 {
		p.gates[v.gate].matrix = oracle.Rotation(v.angle+shift, v.axis)
		defer func() { p.gates[v.gate].matrix = oracle.Rotation(v.angle, v.axis) }()
		if !noisy {
			return p.exact()
		}
		rho := oracle.NewDensity(p.qubits)
		for _, g := range p.gates {
			for _, c := range g.channels(true) {
				rho.Apply(c.kraus, c.qubits...)
			}
		}
		return rho.Expect(p.observable)
	}
	for _, v := range variables {
		derivatives = append(derivatives, (value(v, math.Pi/2)-value(v, -math.Pi/2))/2)
	}
	return derivatives
}

func (open Open) differentiate(t *testing.T, ranks int, p *program.Program, opts propagate.Options) (result propagate.Result, gradient []float64) {
	t.Helper()
	open.with(t, ranks, p, func(ctx context.Context, c *collective.Comm, backend propagate.Backend) error {
		d, ok := backend.(propagate.Differentiator)
		if !ok {
			return nil
		}
		r, g, err := propagate.Gradient(ctx, c, d, p, opts)
		if c.Rank() == ranks-1 {
			result, gradient = r, g
		}
		return err
	})
	if gradient == nil && !t.Failed() {
		t.Skip("the backend takes no gradients")
	}
	return result, gradient
}

func nearAll(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance }) {
		t.Errorf("%s: the gradient is %.6g, want %.6g within %v", what, got, want, tolerance)
	}
}

// gradient covers the angles at which terms vanish but their derivatives do not:
// zero, quarter turns, and rotations that undo each other.
func (open Open) gradient(t *testing.T) {
	for seed, c := range []struct {
		name          string
		qubits, width int
		variables     int
		noisy         bool
		angle         func(p *problem) float64
	}{
		{"generic", 5, 70, 20, false, func(p *problem) float64 { return 6 * p.random.Float64() }},
		{"zero", 5, 5, 20, false, func(*problem) float64 { return 0 }},
		{"quarter turns", 4, 4, 20, false, func(p *problem) float64 { return float64(p.random.IntN(4)) * math.Pi / 2 }},
		{"tiny", 4, 4, 20, false, func(p *problem) float64 { return 1e-9 * p.random.Float64() }},
		{"undone", 4, 4, 8, false, func(*problem) float64 { return .7 }},
		{"noisy", 3, 3, 6, true, func(p *problem) float64 { return float64(p.random.IntN(3)) }},
		{"large", 7, 7, 40, false, func(p *problem) float64 { return 6 * p.random.Float64() }},
	} {
		p := newProblem(t, uint64(80+seed), c.qubits, c.width).addGates(3, 2)
		var variables []variable
		for range c.variables {
			angle, axis := c.angle(p), p.axis()
			variables = append(variables, p.addVariable(angle, axis))
			if c.name == "undone" {
				variables = append(variables, p.addVariable(-angle, axis))
			}
			p.addGates(p.random.IntN(2), 2)
		}
		opts := program.Options{NoPrune: c.name == "large", Simplify: true}
		if c.noisy {
			opts.Noise = model
		}
		compiled, want := p.compile(opts), p.shiftRule(variables, c.noisy)
		_, got := open.differentiate(t, 1+seed%3, compiled, propagate.Options{})
		nearAll(t, c.name, got, want, 1e-11)
		if c.name == "large" {
			_, got = open.differentiate(t, 3, compiled, propagate.Options{})
			nearAll(t, "large, on three ranks", got, want, 1e-11)
			continue
		}
		_, got = open.differentiate(t, 2, compiled, propagate.Options{MinAbsCoeff: 1e-7})
		nearAll(t, c.name+", truncated", got, want, 1e-4)
		switch c.name {
		case "generic":
			open.budgetedGradient(t, compiled)
		case "quarter turns":
			opts.MaxWeight = c.qubits // drops nothing, but keeps Clifford gates from being folded
			_, got = open.differentiate(t, 1, p.compile(opts), propagate.Options{MinAbsCoeff: 1e-7})
			nearAll(t, c.name+", under a weight limit", got, want, 1e-4)
		}
	}
}

func (open Open) budgetedGradient(t *testing.T, p *program.Program) {
	opts := propagate.Options{MaxTerms: 300}
	plain, _ := open.run(t, 1, p, opts)
	one, want := open.differentiate(t, 1, p, opts)
	_, got := open.differentiate(t, 3, p, opts)
	nearAll(t, "under a budget, on three ranks", got, want, 1e-12)
	near(t, "the value under a budget", one.Value, plain.Value, 1e-14)
	if one.Threshold == 0 {
		t.Error("the budget was never reached")
	}
}
