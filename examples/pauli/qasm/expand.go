package qasm

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
)

// An expander holds the state of turning one statement into gates.
type expander struct {
	blamed   int     // the statement's line
	values   []angle // a stack of parameter lists
	wires    []int   // a stack of qubit lists
	numbers  []float64
	grouping bool              // the gates so far are parts of one gate
	captured *circuit.Sequence // unless nil, takes the rotations in place of the circuit
}

// A context is what the modifiers of enclosing calls ask of a gate.
type context struct {
	controls []control
	inverse  bool
}

type control struct {
	qubit  int
	onZero bool
}

// extend returns the name and the qubits of a gate with its controls, as in "ccx".
func (c context) extend(name string, qubits []int) (string, []int) {
	if c.controls == nil {
		return name, qubits
	}
	var all []int
	for _, control := range c.controls {
		all = append(all, control.qubit)
	}
	return strings.Repeat("c", len(c.controls)) + name, append(all, qubits...)
}

// errStopped ends an expansion whose fault the scanner already holds.
var errStopped = errors.New("stopped")

// invoke applies a call's modifiers and its gate. Controls commute with powers,
// so only the order of the powers matters.
func (p *parser) invoke(c call, values []angle, qubits []int, ctx context) error {
	if c.modifiers == nil {
		return p.expand(c.gate, values, qubits[:c.gate.qubits], ctx)
	}
	for _, m := range c.modifiers {
		for range m.controls {
			ctx.controls, qubits = append(slices.Clip(ctx.controls), control{qubits[0], m.onZero}), qubits[1:]
		}
	}
	qubits = qubits[:c.gate.qubits]
	exponents, params := values[:len(values)-c.params], values[len(values)-c.params:]
	times := 1.0
	for _, e := range exponents {
		if e.Slopes != nil || !finite(e.Value) {
			return fmt.Errorf("the exponent of gate %.40s must be finite, and has no gradient", c.gate.name)
		}
		times *= e.Value
	}
	if slices.ContainsFunc(exponents, func(e angle) bool { return e.Value != math.Trunc(e.Value) }) {
		return p.fractionalPower(c.gate, params, qubits, exponents, ctx)
	}
	ctx.inverse = ctx.inverse != (times < 0)
	if !p.spend(p.blamed, max(0, math.Abs(times)-1)*float64(c.gate.cost)) {
		return errStopped
	}
	for range int(math.Abs(times)) {
		if err := p.expand(c.gate, params, qubits, ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) fractionalPower(def *definition, params []angle, qubits []int, exponents []angle, ctx context) error {
	var s circuit.Sequence
	outer := p.captured
	p.captured = &s
	err := p.expand(def, params, qubits, context{})
	p.captured = outer
	for _, e := range slices.Backward(exponents) {
		if err != nil {
			return err
		}
		if !p.spend(p.blamed, 64) {
			return errStopped
		}
		if e.Value == -1 {
			s = s.Inverse()
		} else if s, err = s.Power(e.Value); err != nil {
			return fmt.Errorf("gate %.40s: %w", def.name, err)
		}
	}
	return p.emit(def.name, qubits, s, ctx)
}

// narrow is the most qubits of a defined gate that stays one gate. No term can
// turn into more than 4^narrow within it.
const narrow = 3

// isWhole reports whether a use of def is one gate of the circuit.
func (p *parser) isWhole(def *definition) bool {
	_, standard := circuit.Standard(def.name)
	switch {
	case p.Flatten || def.resets:
		return false
	case p.Whole:
		return true
	case p.Noisy && !def.library:
		return false
	}
	return def.qubits <= narrow || standard && def.qubits <= 5
}

// expand adds the standard gates that def stands for to the circuit.
func (p *parser) expand(def *definition, params []angle, qubits []int, ctx context) error {
	if err := p.checkNamesakes(def, params); err != nil {
		return err
	}
	inside := p.grouping || p.captured != nil
	switch {
	case def.standard:
		return p.standard(def.name, params, qubits, ctx)
	case def.reset:
		return p.circuit.Reset(qubits[0])
	case def.delay && p.Noisy && !inside:
		return p.circuit.Mark("delay", nil, qubits)
	case def.barrier && !inside:
		return p.circuit.Mark("barrier", nil, qubits)
	case def.delay, def.barrier:
		return nil
	case inside:
		return p.expandBody(def, params, qubits, ctx)
	}
	t := circuit.Type{}
	var all []int
	t.Name, all = ctx.extend(def.name, qubits)
	if p.Noisy && ctx.controls == nil {
		t.Aliases, t.Parts = def.aliases, def.parts
	}
	if p.isWhole(def) {
		p.grouping = true
		err := p.circuit.GroupAs(t, all, func() error { return p.expandBody(def, params, qubits, ctx) })
		p.grouping = false
		return err
	}
	if err := p.expandBody(def, params, qubits, ctx); err != nil || !p.Noisy {
		return err
	}
	return p.circuit.Mark(t.Name, t.Aliases, all)
}

func (p *parser) expandBody(def *definition, params []angle, qubits []int, ctx context) error {
	values, wires := len(p.values), len(p.wires)
	for i := range def.body {
		c := &def.body[i]
		if ctx.inverse {
			c = &def.body[len(def.body)-1-i]
		}
		p.values = evaluate(p.values, c.code, params)
		for _, position := range c.qubits {
			p.wires = append(p.wires, qubits[position])
		}
		if err := p.invoke(*c, p.values[values:], p.wires[wires:], ctx); err != nil {
			return err
		}
		p.values, p.wires = p.values[:values], p.wires[:wires]
	}
	return nil
}

func (p *parser) standard(name string, params []angle, qubits []int, ctx context) error {
	plain := ctx.controls == nil && !ctx.inverse && p.captured == nil && len(qubits) > 0
	p.numbers = p.numbers[:0]
	for _, param := range params {
		plain = plain && param.Slopes == nil
		p.numbers = append(p.numbers, param.Value)
	}
	if plain {
		return p.appended(p.circuit.Append(name, qubits, p.numbers...))
	}
	s, err := circuit.Expand(name, qubits, params...)
	if err != nil {
		return err
	}
	return p.emit(name, qubits, s, ctx)
}

// emit adds s, with the modifiers of its context, as one gate.
func (p *parser) emit(name string, qubits []int, s circuit.Sequence, ctx context) error {
	// A sequence takes several times the memory of the rotations that it becomes.
	const stepsPerRotation = 8
	if (ctx.controls != nil || p.captured != nil) && !p.spend(p.blamed, math.Ldexp(stepsPerRotation*float64(len(s)), len(ctx.controls))) {
		return errStopped
	}
	if ctx.inverse {
		s = s.Inverse()
	}
	for _, c := range ctx.controls {
		s = s.Controlled(c.qubit, c.onZero)
	}
	if p.captured != nil {
		*p.captured = append(*p.captured, s...)
		return nil
	}
	name, qubits = ctx.extend(name, qubits)
	if len(qubits) == 0 {
		return nil
	}
	return p.appended(p.circuit.AppendSequence(name, qubits, s))
}

// appended keeps the circuit within bounds after an attempt to add to it.
func (p *parser) appended(err error) error {
	if p.grouping && !p.Whole {
		p.circuit.Condense()
	}
	if err == nil && !p.spend(p.blamed, 0) {
		return errStopped
	}
	return err
}
