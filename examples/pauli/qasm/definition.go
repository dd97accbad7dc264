package qasm

import (
	"slices"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
)

// A definition is a gate that a statement can name.
type definition struct {
	name           string
	params, qubits int
	standard       bool
	opaque         bool // it, or a gate that it uses, has no body
	body           []call
	cost           int // steps that one use takes, up to just above MaxSteps
	depth          int
}

// A call is one statement of a gate's body.
type call struct {
	gate   *definition
	code   []instruction
	qubits []int // positions among the enclosing gate's qubits
}

// lookup reads a gate's name.
func (p *parser) lookup() *definition {
	word := p.take(name, "a statement")
	if def, ok := p.gates[word]; ok {
		return def
	}
	s, ok := circuit.Standard(word)
	if _, lower := circuit.Standard(strings.ToLower(word)); !ok && lower {
		p.failAt(p.lastLine, "unknown gate %q: names are case-sensitive, so write %q", word, strings.ToLower(word))
	} else if !ok {
		p.failAt(p.lastLine, "unknown gate %.40q", word)
	}
	def := &definition{name: strings.Clone(word), params: s.Params, qubits: s.Qubits, standard: true, cost: max(1, s.Rotations)}
	p.gates[word] = def
	return def
}

func (p *parser) checkArity(line int, def *definition, params, qubits int) {
	if params != def.params {
		p.failAt(line, "gate %.40s takes %d parameters, not %d", def.name, def.params, params)
	} else if qubits != def.qubits {
		p.failAt(line, "gate %.40s acts on %d qubits, not %d", def.name, def.qubits, qubits)
	}
}

// define reads what follows "gate" or "opaque". A file may bring its own version
// of a standard gate, since older copies of qelib1.inc lack many of them.
func (p *parser) define(opaque bool) {
	def := &definition{name: strings.Clone(p.take(name, "a gate's name")), opaque: opaque, cost: 1}
	if old, ok := p.gates[def.name]; ok && !old.standard || def.name == "U" || def.name == "CX" || isKeyword(def.name) {
		p.failAt(p.lastLine, "the name %.40q is already in use", def.name)
	}
	var params map[string]int
	if p.accept('(') && !p.accept(')') {
		params = p.names("a parameter's name")
		p.expect(')')
	}
	qubits := p.names("a qubit's name")
	def.params, def.qubits = len(params), len(qubits)
	if opaque {
		p.expect(';')
	} else {
		p.expect('{')
		p.expressions.params = params
		for p.more() && p.text != "}" {
			p.bodyStatement(def, qubits)
		}
		p.expressions.params = nil
		p.expect('}')
	}
	p.gates[def.name] = def
}

func (p *parser) names(what string) map[string]int {
	index := make(map[string]int)
	for ok := true; ok; ok = p.accept(',') {
		word := p.take(name, what)
		if _, repeated := index[word]; repeated || word == "pi" {
			p.failAt(p.lastLine, "the name %.40q is already in use", word)
		}
		index[word] = len(index)
	}
	return index
}

func (p *parser) bodyStatement(def *definition, qubits map[string]int) {
	line := p.line
	_, standard := circuit.Standard(p.text)
	switch {
	case p.accept(';'):
		return
	case p.text == "barrier":
		p.next()
		p.bodyQubits(def, qubits)
		return
	case isKeyword(p.text):
		p.fail("%s is not allowed in the body of gate %.40s", p.text, def.name)
	case p.text == def.name && !standard:
		p.fail("gate %.40s uses itself", def.name)
	}
	c := call{gate: p.lookup()}
	params := p.expressions.list()
	c.code, c.qubits = slices.Clone(p.expressions.code), p.bodyQubits(def, qubits)
	p.checkArity(line, c.gate, params, len(c.qubits))
	if len(slices.Compact(slices.Sorted(slices.Values(c.qubits)))) < len(c.qubits) {
		p.failAt(line, "gate %.40s uses a qubit twice", c.gate.name)
	}
	def.body = append(def.body, c)
	def.opaque = def.opaque || c.gate.opaque
	def.cost = min(def.cost+c.gate.cost+(len(c.code)+len(c.qubits))/16, MaxSteps+1)
	if def.depth = max(def.depth, c.gate.depth+1); def.depth > MaxNesting {
		p.failAt(line, "gate definitions are nested more than %d deep", MaxNesting)
	}
}

func (p *parser) bodyQubits(def *definition, qubits map[string]int) (list []int) {
	for ok := true; ok; ok = p.accept(',') {
		word := p.take(name, "a qubit's name")
		position, known := qubits[word]
		if !known {
			p.failAt(p.lastLine, "%.40q is not a qubit of gate %.40s", word, def.name)
		}
		list = append(list, position)
	}
	p.expect(';')
	return list
}

// expand adds the standard gates that def stands for to the circuit.
func (p *parser) expand(def *definition, params []float64, qubits []int) error {
	if def.standard {
		return p.circuit.Append(def.name, qubits, params...)
	}
	values, wires := len(p.values), len(p.wires)
	for _, c := range def.body {
		p.values = evaluate(p.values, c.code, params)
		for _, position := range c.qubits {
			p.wires = append(p.wires, qubits[position])
		}
		if err := p.expand(c.gate, p.values[values:], p.wires[wires:]); err != nil {
			return err
		}
		p.values, p.wires = p.values[:values], p.wires[:wires]
	}
	return nil
}
