package qasm

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
)

// variableType reads a type such as "float[64]".
func (p *parser) variableType(word string) *variable {
	v := &variable{typ: floating, unsigned: word == "uint"}
	switch word {
	case "int", "uint":
		v.typ = integer
	case "float", "angle":
	case "bool", "complex", "duration", "stretch", "bit":
		v.unknown = fmt.Sprintf("a value of type %s cannot be used here", word)
	default:
		p.failAt(p.lastLine, "%.40q is not a type that is supported here", word)
	}
	if p.accept('[') {
		if v.typ == integer {
			v.size = p.expressions.integer()
		}
		p.skipTo("[", "]")
	}
	return v
}

// declareVariable reads a declaration such as "input float[64] theta;" or "const int n = 4;".
func (p *parser) declareVariable() {
	line, isInput, isConstant := p.line, p.text == "input", p.text == "const"
	if isInput || isConstant || p.text == "output" {
		p.next()
	}
	if p.text == "bit" && !isInput {
		p.declareRegister()
		return
	}
	typeName := p.take(name, "a type")
	v := p.variableType(typeName)
	word := p.take(name, "a variable's name")
	switch {
	case v.unknown != "":
		p.skipStatement()
		p.declare(line, word)
		p.expressions.variables[word] = v
		return
	case isInput:
		p.bind(line, word, v)
	case p.accept('='):
		p.set(line, v, p.expressions.constant(v.typ == integer))
		if typeName == "angle" {
			v.value.Value -= 2 * math.Pi * math.Floor(v.value.Value/(2*math.Pi))
		}
	default:
		v.unknown = fmt.Sprintf("%.40q is used before it has a value", word)
	}
	p.expect(';')
	v.constant = isConstant
	p.declare(line, word)
	p.expressions.variables[word] = v
}

// skipStatement passes over classical work that cannot reach the circuit.
func (p *parser) skipStatement() {
	for p.more() && p.text != ";" {
		if p.text == "measure" {
			p.fail("the outcome of a measurement can be stored only in bits")
		}
		p.next()
	}
	p.expect(';')
}

// bind gives an input its value.
func (p *parser) bind(line int, word string, v *variable) {
	value, ok := p.Inputs[word]
	key := word
	if !ok {
		key, value, ok = p.vectorElement(word)
	}
	if !ok {
		p.failAt(line, "input %.40q has no value; give one with --param %[1]s=VALUE", word)
		return
	}
	delete(p.unbound, key)
	stem := withoutCopySuffix(word)
	v.input, p.inputs[stem] = true, append(p.inputs[stem], v)
	if v.typ == integer && value != math.Trunc(value) {
		p.failAt(line, "input %.40q is an integer, so it cannot be %v", word, value)
	}
	p.set(line, v, angle{Value: value})
	if p.Differentiate == InputParameters && v.typ == floating && (p.Only == nil || slices.Contains(p.Only, key)) {
		v.value.Slopes = p.newParameter(key)
	}
}

// vectorElement finds the value of "θ[3]", which Qiskit exports as _θ_3_.
func (p *parser) vectorElement(word string) (key string, value float64, ok bool) {
	inner, closed := strings.CutSuffix(word, "_")
	stem := strings.TrimRightFunc(inner, unicode.IsDigit)
	if !closed || len(stem) < 3 || stem[0] != '_' || stem[len(stem)-1] != '_' {
		return "", 0, false
	}
	key = stem[1:len(stem)-1] + "[" + inner[len(stem):] + "]"
	value, ok = p.Inputs[key]
	return key, value, ok
}

func (p *parser) newParameter(name string) []circuit.Slope {
	p.circuit.Params = append(p.circuit.Params, strings.Clone(name))
	return []circuit.Slope{{Param: len(p.circuit.Params) - 1, Rate: 1}}
}

func (p *parser) set(line int, v *variable, value angle) {
	if v.typ == integer {
		value = angle{Value: math.Trunc(value.Value)}
		low, high := -float64(maxInteger), float64(maxInteger)
		if v.size > 0 && v.size < 53 {
			low, high = -math.Ldexp(.5, v.size), math.Ldexp(.5, v.size)-1
		}
		if v.unsigned {
			low, high = 0, high-low
		}
		if !(value.Value >= low && value.Value <= high) {
			p.failAt(line, "%v does not fit the variable's type", value.Value)
		}
	}
	v.value, v.unknown = value, ""
}

// assign reads "NAME = VALUE;", or the same with +=, -=, *= or /=.
func (p *parser) assign(v *variable) {
	line, word := p.line, p.text
	p.next()
	op := p.text
	switch {
	case v.constant:
		p.failAt(line, "%.40q is a constant", word)
	case op != "=" && v.unknown != "":
		p.failAt(line, "%s", v.unknown)
	case op != "=" && op != "+=" && op != "-=" && op != "*=" && op != "/=":
		p.fail("expected \"=\", found %s", p.found())
	}
	p.next()
	value := p.expressions.constant(v.typ == integer)
	p.expect(';')
	if p.err != nil {
		return
	}
	if op != "=" {
		value = binary(op[0], v.value, value)
	}
	p.set(line, v, value)
}

// assignBits reads "c[0] = measure q[0];".
func (p *parser) assignBits() {
	target := p.operand(false)
	p.expect('=')
	p.bitValue(target)
}

func (p *parser) bitValue(target operand) {
	if p.text == "measure" {
		p.measure(&target)
	} else {
		p.skipStatement()
	}
}

// block reads one statement, or several in braces, in a scope of their own.
func (p *parser) block(statement func()) {
	p.blocks++
	if p.blocks > MaxNesting {
		p.fail("blocks are nested more than %d deep", MaxNesting)
	}
	outer := len(p.declared)
	if p.accept('{') {
		for p.more() && p.text != "}" {
			statement()
		}
		p.expect('}')
	} else if p.err == nil {
		statement()
	}
	for _, word := range p.declared[outer:] {
		delete(p.registers, word)
		delete(p.expressions.variables, word)
	}
	p.declared = p.declared[:outer]
	p.blocks--
}

// bytesPerStep turns the text that a loop reads again into steps.
const bytesPerStep = 8

// loop reads "for int i in [0:3] BODY" by reading its body once for each value.
func (p *parser) loop(statement func()) {
	line := p.line
	p.next()
	v := &variable{typ: integer}
	word := p.take(name, "a loop's variable")
	typed := p.text != "in"
	if typed {
		v = p.variableType(word)
		word = p.take(name, "a loop's variable")
	}
	if !p.acceptText("in") {
		p.fail("expected \"in\", found %s", p.found())
	}
	count, value := p.loopValues(typed && v.typ == integer)
	if !p.spend(line, float64(count)) {
		return
	}
	shadowed := p.expressions.variables[word]
	p.expressions.variables[word] = v
	body := p.scanner
	for i := 0; i < count && p.err == nil; i++ {
		p.scanner = body
		if !typed && value(i).Value != math.Trunc(value(i).Value) {
			v.typ = floating
		}
		p.set(line, v, value(i))
		p.block(statement)
		p.spend(line, float64((len(body.rest)-len(p.rest))/bytesPerStep))
	}
	if count == 0 {
		p.skipBody()
	}
	delete(p.expressions.variables, word)
	if shadowed != nil {
		p.expressions.variables[word] = shadowed
	}
}

func (p *parser) loopValues(whole bool) (count int, value func(int) angle) {
	if p.accept('{') {
		var values []angle
		for ok := true; ok && p.text != "}"; ok = p.accept(',') {
			values = append(values, p.expressions.constant(whole))
		}
		p.expect('}')
		return len(values), func(i int) angle { return values[i] }
	}
	if !p.accept('[') {
		p.fail("a loop runs over a range such as [0:3] or a set such as {1, 4}, not %s", p.found())
	}
	s, isRange := p.span(-1)
	if !isRange {
		p.failAt(p.lastLine, "a range is [FIRST:LAST] or [FIRST:STEP:LAST]")
	}
	p.expect(']')
	return s.len(), func(i int) angle { return angle{Value: float64(s.start + i*s.step)} }
}

// skipBody passes over the body of a loop that runs no times.
func (p *parser) skipBody() {
	line, length := p.line, len(p.rest)
	defer func() { p.spend(line, float64((length-len(p.rest))/bytesPerStep)) }()
	for previous := ""; p.more(); {
		token := p.text
		p.next()
		switch token {
		case ";":
			return
		case "[":
			p.skipTo("[", "]")
		case "{":
			p.skipTo("{", "}")
			if previous != "in" { // that is the set of an inner loop
				return
			}
		}
		previous = token
	}
	p.expect(';')
}

// box reads "box[DURATION] { ... }", which only groups statements. Noise on it
// acts on the qubits that they use.
func (p *parser) box() {
	line := p.line
	p.next()
	if p.accept('[') {
		p.skipTo("[", "]")
	}
	if p.text != "{" {
		p.fail("expected \"{\", found %s", p.found())
	}
	first := p.circuit.Len()
	p.block(p.statement)
	if !p.Noisy {
		return
	}
	var used []int
	for g := first; g < p.circuit.Len(); g++ {
		_, qubits := p.circuit.Gate(g)
		for _, q := range qubits {
			used = append(used, int(q))
		}
	}
	if p.spend(line, float64(len(used)/4)) {
		p.check(line, p.circuit.Mark("box", nil, distinct(used)))
	}
}
