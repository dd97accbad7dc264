package qasm

import (
	"math"
	"strconv"
	"strings"
)

var constants = map[string]float64{
	"pi": math.Pi, "π": math.Pi, "tau": 2 * math.Pi, "τ": 2 * math.Pi, "euler": math.E, "ℇ": math.E,
}

// A numeric is the type of an expression, as far as division cares. The type of
// a sum or product is the larger of its parts'.
type numeric uint8

const (
	integer numeric = iota
	floating
)

// A variable is a classical value that is known while the file is read.
type variable struct {
	value    angle
	typ      numeric
	size     int // in bits, or 0 if not given
	unsigned bool
	constant bool
	input    bool
	unknown  string // why it has no value, if it has none
}

// An expressionParser turns expressions into instructions.
type expressionParser struct {
	*scanner
	variables map[string]*variable
	params    map[string]int // of the gate that is being defined
	code      []instruction
	depth     int
	whole     bool // an index or a bound is being read, so division rounds
}

func (p *expressionParser) emit(in instruction) { p.code = append(p.code, in) }

// list appends an optional parameter list to p.code and returns its length.
func (p *expressionParser) list() (n int) {
	if !p.accept('(') {
		return 0
	}
	for ok := true; ok && p.text != ")"; ok = p.accept(',') {
		p.sum()
		n++
	}
	p.expect(')')
	return n
}

func (p *expressionParser) sum() numeric {
	typ := p.product()
	for p.text == "+" || p.text == "-" {
		op := p.text[0]
		p.next()
		typ = max(typ, p.product())
		p.emit(instruction{op: op})
	}
	return typ
}

func (p *expressionParser) product() numeric {
	typ := p.signed()
	for p.text == "*" || p.text == "/" || p.text == "%" {
		op := p.text[0]
		p.next()
		typ = max(typ, p.signed())
		// In an angle, Qiskit and Braket both mean i/2 as a fraction.
		if op == '/' && typ == integer && p.whole {
			op = divideDown
		}
		p.emit(instruction{op: op})
	}
	return typ
}

// signed reads a power with any signs before it: -a^b is -(a^b), and a^b^c is a^(b^c).
func (p *expressionParser) signed() (typ numeric) {
	p.depth++
	switch {
	case p.depth > MaxNesting:
		p.fail("the expression is nested more than %d deep", MaxNesting)
	case p.accept('+'):
		typ = p.signed()
	case p.accept('-'):
		typ = p.signed()
		p.emit(instruction{op: callFunction, function: &negate})
	default:
		typ = p.operand()
		if p.text == "^" && p.version == 3 {
			p.fail("in OpenQASM 3, ^ is exclusive or, which is not supported; a power is written **")
		}
		if p.text == "^" || p.text == "**" {
			p.next()
			typ = max(typ, p.signed())
			p.emit(instruction{op: '^'})
		}
	}
	p.depth--
	return typ
}

func (p *expressionParser) operand() numeric {
	if p.accept('(') {
		typ := p.sum()
		p.expect(')')
		return typ
	}
	if p.kind == number {
		return p.literal()
	}
	word := p.take(name, "a number, a parameter or \"(\"")
	if param, ok := p.params[word]; ok {
		p.emit(instruction{op: pushParam, param: param})
		return floating
	}
	if v, ok := p.variables[word]; ok {
		if v.unknown != "" {
			p.failAt(p.lastLine, "%s", v.unknown)
		}
		p.emit(instruction{op: pushValue, value: v.value})
		return v.typ
	}
	if value, ok := constants[word]; ok {
		p.emit(instruction{op: pushValue, value: angle{Value: value}})
		return floating
	}
	return p.call(word)
}

func (p *expressionParser) literal() numeric {
	token := p.text
	value, err := strconv.ParseFloat(token, 64)
	if err != nil {
		p.fail("the number %.40s is out of range", token)
	}
	p.next()
	p.emit(instruction{op: pushValue, value: angle{Value: value}})
	if strings.ContainsAny(token, ".eE") {
		return floating
	}
	return integer
}

// call reads the arguments of a function or a cast.
func (p *expressionParser) call(word string) numeric {
	f, unary := functions[word]
	op, binary := map[string]byte{"pow": '^', "mod": '%'}[word]
	if !unary && !binary {
		p.failAt(p.lastLine, "unknown name %.40q in an expression", word)
		return floating
	}
	if (word == "float" || word == "int") && p.accept('[') {
		p.skipTo("[", "]")
	}
	p.expect('(')
	typ := p.sum()
	if binary {
		p.expect(',')
		typ = max(typ, p.sum())
		p.emit(instruction{op: op})
	} else {
		typ = floating
		p.emit(instruction{op: callFunction, function: f})
	}
	p.expect(')')
	if word == "int" {
		return integer
	}
	return typ
}

// constant reads an expression and returns its value. If whole is set, a
// division of integers rounds towards zero.
func (p *expressionParser) constant(whole bool) angle {
	start, params, outer := len(p.code), p.params, p.whole
	p.params, p.whole = nil, whole
	p.sum()
	p.params, p.whole = params, outer
	code := p.code[start:]
	p.code = p.code[:start]
	if p.err != nil {
		return angle{}
	}
	var room [4]angle
	return evaluate(room[:0], code, nil)[0]
}

// maxInteger keeps integers exact as float64, and their differences within int.
const maxInteger = 1 << 53

// integer reads an index, a size or a bound.
func (p *expressionParser) integer() int {
	if p.kind == number && strings.HasPrefix(p.rest, "]") { // nearly every index of an export
		if n, err := strconv.Atoi(p.text); err == nil && n <= maxInteger {
			p.next()
			return n
		}
	}
	line := p.line
	value := p.constant(true).Value
	if value != math.Trunc(value) || math.Abs(value) > maxInteger {
		p.failAt(line, "%v is not a whole number of at most 53 bits", value)
		return 0
	}
	return int(value)
}
