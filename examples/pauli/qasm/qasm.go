// Package qasm reads unitary circuits written in OpenQASM 2.0.
//
// It knows the gates of Qiskit's qelib1.inc, gate definitions, several registers
// (numbered in order of declaration), broadcast over registers and expressions.
// Barriers are ignored, and so is a measurement that no gate on its qubit
// follows. What is not unitary (reset, if, a gate after a measurement) is refused.
package qasm

import (
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/internal/text"
)

// Limits on what Parse accepts. A statement that passes one is refused before
// any of it is expanded.
const (
	MaxQubits  = 1 << 20    // in all quantum registers together
	MaxNesting = 256        // of gate definitions, and of one expression
	MaxSteps   = 20_000_000 // about one per rotation, and per use of a defined gate
)

// An Error is a fault in a circuit file.
type Error struct {
	File  string
	Line  int
	Cause string
}

// Error returns "file:line: cause".
func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause) }

// Options adjust Parse.
type Options struct {
	// Flatten makes each standard gate within a defined gate a gate of the
	// circuit. Otherwise each use of a defined gate is one gate.
	Flatten bool
}

// Parse reads a circuit. The file's name is used only in errors, which have type *Error.
func Parse(file string, data []byte, opts Options) (*circuit.Circuit, error) {
	p := &parser{
		scanner: scanner{file: file, rest: text.Decode(data), line: 1}, Options: opts,
		circuit: circuit.New(0), gates: map[string]*definition{}, registers: map[string]register{},
	}
	p.expressions.scanner = &p.scanner
	if p.next(); p.text == "OPENQASM" {
		p.next()
		if version := p.take(number, "a version"); version != "2.0" && version != "2" {
			p.failAt(p.lastLine, "this is OpenQASM %.40s; only 2.0 is read", version)
		}
		p.expect(';')
	}
	for p.more() {
		p.statement()
	}
	if p.circuit.Qubits() == 0 {
		p.fail("the file declares no qubits")
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.circuit, nil
}

type parser struct {
	scanner
	Options
	expressions expressionParser
	circuit     *circuit.Circuit
	gates       map[string]*definition
	registers   map[string]register
	measured    []int // by qubit: the line of its measurement, or 0
	steps       int

	operands []operand
	values   []float64 // a stack of parameter lists
	wires    []int     // a stack of qubit lists
}

type register struct {
	quantum     bool
	first, size int
}

// An operand is a whole register or one element of it.
type operand struct {
	register
	name  string
	index int // -1 for the whole register
}

// at returns the element that repetition i of a broadcast uses.
func (o operand) at(i int) int {
	if o.index >= 0 {
		return o.index
	}
	return i
}

func isKeyword(word string) bool {
	switch word {
	case "OPENQASM", "include", "qreg", "creg", "gate", "opaque", "measure", "reset", "barrier", "if":
		return true
	}
	return false
}

func (p *parser) statement() {
	line, word := p.line, p.text
	if p.accept(';') {
		return
	}
	if !isKeyword(word) {
		p.application()
		return
	}
	switch p.next(); word {
	case "include":
		if file := p.take(quoted, "a file name in quotes"); file != "" && file[1:len(file)-1] != "qelib1.inc" {
			p.failAt(line, "cannot include %.80s: only qelib1.inc is known, so paste other definitions into the file", file)
		}
		p.expect(';')
	case "qreg", "creg":
		p.declare(word == "qreg")
	case "gate", "opaque":
		p.define(word == "opaque")
	case "barrier":
		p.qubitOperands()
	case "measure":
		p.measure(line)
	case "OPENQASM":
		p.failAt(line, "OPENQASM must be the first statement")
	default:
		p.failAt(line, "%q is not unitary, so this circuit cannot be simulated", word)
	}
}

func (p *parser) declare(quantum bool) {
	line := p.line
	word := p.take(name, "a register's name")
	p.expect('[')
	r := register{quantum: quantum, first: p.circuit.Qubits(), size: p.index()}
	p.expect(';')
	if _, ok := p.registers[word]; ok {
		p.failAt(line, "register %.40q is declared twice", word)
	} else if quantum && r.first+r.size > MaxQubits {
		p.failAt(line, "the circuit has %d qubits; the limit is %d", r.first+r.size, MaxQubits)
	} else if quantum {
		p.circuit.AddQubits(r.size)
		p.measured = append(p.measured, make([]int, r.size)...)
	}
	p.registers[word] = r
}

func (p *parser) operand(quantum bool) operand {
	o := operand{name: p.take(name, "a register's name"), index: -1}
	line := p.lastLine
	var declared bool
	if o.register, declared = p.registers[o.name]; !declared {
		p.failAt(line, "register %.40q is not declared", o.name)
	} else if quantum && !o.quantum {
		p.failAt(line, "%.40q is a classical register, where qubits are needed", o.name)
	} else if !quantum && o.quantum {
		p.failAt(line, "%.40q is a quantum register, where classical bits are needed", o.name)
	}
	if p.accept('[') {
		if o.index = p.index(); o.index >= o.size {
			p.failAt(line, "index %d is outside %.40s[%d]", o.index, o.name, o.size)
		}
	}
	return o
}

func (p *parser) qubitOperands() {
	p.operands = p.operands[:0]
	for ok := true; ok; ok = p.accept(',') {
		p.operands = append(p.operands, p.operand(true))
	}
	p.expect(';')
}

// repetitions returns how often a statement that takes the given number of steps
// is broadcast over its operands, or 0 after an error.
func (p *parser) repetitions(line, steps int) int {
	n := -1
	for _, o := range p.operands {
		if o.index < 0 {
			if n >= 0 && n != o.size {
				p.failAt(line, "registers of %d and %d elements cannot be broadcast together", n, o.size)
			}
			n = o.size
		}
	}
	if n < 0 {
		n = 1
	}
	if p.steps += n * steps; p.steps > MaxSteps {
		p.failAt(line, "the circuit expands to more than the limit of %d steps", MaxSteps)
	}
	if p.err != nil {
		return 0
	}
	return n
}

func (p *parser) measure(line int) {
	from := p.operand(true)
	if p.text != "->" {
		p.fail("expected \"->\", found %s", p.found())
	}
	p.next()
	to := p.operand(false)
	p.expect(';')
	if (from.index < 0) != (to.index < 0) && (from.index < 0 && from.size != 1 || to.index < 0 && to.size != 1) {
		p.failAt(line, "measure takes two whole registers or two single elements")
	}
	p.operands = append(p.operands[:0], from, to)
	for i := range p.repetitions(line, 1) {
		p.measured[from.first+from.at(i)] = line
	}
}

func (p *parser) application() {
	line := p.line
	def := p.lookup()
	params := p.expressions.list()
	p.qubitOperands()
	p.checkArity(line, def, params, len(p.operands))
	if def.opaque {
		p.failAt(line, "gate %.40s is or uses an opaque gate, whose action is unknown", def.name)
	}
	n := p.repetitions(line, def.cost+len(p.operands)/4)
	if n == 0 {
		return
	}
	p.values = evaluate(p.values[:0], p.expressions.code, nil)
	if slices.ContainsFunc(p.values, func(v float64) bool { return !finite(v) }) {
		p.failAt(line, "a parameter of gate %.40s is not a finite number", def.name)
	}
	for i := 0; i < n && p.err == nil; i++ {
		p.wires = p.wires[:0]
		for _, o := range p.operands {
			qubit := o.first + o.at(i)
			if at := p.measured[qubit]; at != 0 {
				p.failAt(line, "gate %.40s acts on %.40s[%d], which was measured on line %d", def.name, o.name, o.at(i), at)
			}
			p.wires = append(p.wires, qubit)
		}
		if err := p.add(def, p.values, p.wires); err != nil {
			p.failAt(line, "%v", err)
		}
	}
}

func (p *parser) add(def *definition, params []float64, qubits []int) error {
	if def.standard {
		return p.circuit.Append(def.name, qubits, params...)
	}
	if !p.Flatten {
		return p.circuit.Group(def.name, qubits, func() error { return p.expand(def, params, qubits) })
	}
	if len(slices.Compact(slices.Sorted(slices.Values(qubits)))) < len(qubits) {
		return fmt.Errorf("gate %.40s uses a qubit twice", def.name)
	}
	return p.expand(def, params, qubits)
}
