package qasm

import (
	"fmt"
	"slices"
)

// application reads the use of a gate outside a definition.
func (p *parser) application() {
	line := p.line
	c := p.gateCall()
	p.qubitOperands()
	p.checkArity(line, c, len(p.operands))
	if p.err == nil && c.gate.opaque {
		p.failAt(line, "gate %.40s is or uses an opaque gate, whose action is unknown", c.gate.name)
	}
	n := p.repetitions(line, c.gate.cost+len(p.operands)/4)
	if n == 0 {
		return
	}
	values := evaluate(p.values[:0], c.code, nil)
	if slices.ContainsFunc(values, func(v angle) bool { return !finite(v.Value) }) {
		p.failAt(line, "a parameter of gate %.40s is not a finite number", c.gate.name)
	}
	p.values, p.blamed = values, line
	for i := 0; i < n && p.spend(line, 0); i++ {
		if p.Differentiate == AngleParameters {
			p.parameterize(line, c)
		}
		p.wires = p.wires[:0]
		for _, o := range p.operands {
			p.wires = append(p.wires, o.at(i))
		}
		if (!c.gate.standard || c.modifiers != nil) && hasDuplicate(p.wires) {
			p.failAt(line, "gate %.40s uses a qubit twice", c.gate.name)
			return
		}
		if !c.gate.delay {
			p.collapse(line, p.wires...)
		}
		p.check(line, p.invoke(c, p.values, p.wires, context{}))
	}
}

func hasDuplicate(qubits []int) bool {
	return len(qubits) > 1 && len(distinct(slices.Clone(qubits))) < len(qubits)
}

// distinct sorts qubits in place, and returns each once.
func distinct(qubits []int) []int {
	slices.Sort(qubits)
	return slices.Compact(qubits)
}

// parameterize makes a new parameter of each argument that the gate uses. Qiskit
// exports definitions that ignore theirs, and a derivative of 0 would mislead.
func (p *parser) parameterize(line int, c call) {
	args := p.values[len(p.values)-c.params:]
	for k := range args {
		if c.gate.uses(k) {
			args[k].Slopes = p.newParameter(fmt.Sprintf("line%d.%d", line, p.anglesOnLine[line]))
		}
		p.anglesOnLine[line]++
	}
}

// collapse adds the measurements that turn out not to be the last thing on their qubits.
func (p *parser) collapse(line int, qubits ...int) {
	for _, q := range qubits {
		if p.measured[q] != 0 {
			p.measured[q] = 0
			p.check(line, p.circuit.Measure(q))
		}
	}
}

// measure reads "measure q;" or "measure q -> c;". The target of an assignment is passed in.
func (p *parser) measure(target *operand) {
	line := p.line
	p.next()
	from := p.operand(true)
	if target == nil && p.acceptText("->") {
		target = new(p.operand(false))
	}
	p.expect(';')
	if target != nil && target.size != from.size {
		p.failAt(line, "measure takes two whole registers of one size, or two single elements")
	}
	p.operands = append(p.operands[:0], from)
	for i := range p.repetitions(line, 1) {
		p.measured[from.at(i)] = line
	}
}

// operandQubits reads the rest of a statement that takes any number of qubits.
// No operands stand for all qubits.
func (p *parser) operandQubits(line int) (qubits []int) {
	p.qubitOperands()
	if len(p.operands) == 0 {
		p.widenToDevice(line)
		p.operands = append(p.operands, operand{register: register{size: p.circuit.Qubits()}})
	}
	for _, o := range p.operands {
		if !p.spend(line, float64(o.size/4)) {
			return nil
		}
		for i := range o.size {
			qubits = append(qubits, o.element(i))
		}
	}
	return distinct(qubits)
}

func (p *parser) reset() {
	line := p.line
	p.next()
	if p.text == ";" {
		p.fail("reset needs a qubit")
	}
	for _, q := range p.operandQubits(line) {
		p.measured[q] = 0
		p.check(line, p.circuit.Reset(q))
	}
	p.spend(line, 1)
}

func (p *parser) barrier() {
	line := p.line
	p.next()
	if !p.Noisy {
		p.qubitOperands()
		return
	}
	p.check(line, p.circuit.Mark("barrier", nil, p.operandQubits(line)))
}

// delay reads "delay[100dt] q;", or "delay(100) q;" as Qiskit writes it in version 2.
func (p *parser) delay() {
	line := p.line
	p.next()
	if p.accept('(') {
		p.skipTo("(", ")")
	} else {
		p.expect('[')
		p.skipTo("[", "]")
	}
	if !p.Noisy {
		p.qubitOperands()
		return
	}
	for _, q := range p.operandQubits(line) {
		p.check(line, p.circuit.Mark("delay", nil, []int{q}))
	}
}
