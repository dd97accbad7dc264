package qasm

import (
	"fmt"
	"math"
	"strconv"

	"github.com/rankwire/rankwire/examples/pauli/internal/text"
)

// An instruction is one step of an expression in postfix order. A list of
// expressions leaves one value each on the stack.
type instruction struct {
	op       byte // an operator's symbol, or one of the constants below
	param    int
	value    float64
	function func(float64) float64
}

const (
	pushValue = iota
	pushParam
	callFunction
)

var functions = map[string]func(float64) float64{
	"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "exp": math.Exp, "ln": math.Log, "sqrt": math.Sqrt,
	"asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
}

func negate(x float64) float64 { return -x }

// An expressionParser turns a gate's parameter list into instructions.
type expressionParser struct {
	*scanner
	params map[string]int // the names in scope
	code   []instruction
	depth  int
}

// list reads an optional parameter list into p.code and returns its length.
func (p *expressionParser) list() (n int) {
	p.code = p.code[:0]
	if !p.accept('(') || p.accept(')') {
		return 0
	}
	for ok := true; ok; ok = p.accept(',') {
		p.sum()
		n++
	}
	p.expect(')')
	return n
}

func (p *expressionParser) sum() {
	for p.product(); p.text == "+" || p.text == "-"; {
		op := p.text[0]
		p.next()
		p.product()
		p.code = append(p.code, instruction{op: op})
	}
}

func (p *expressionParser) product() {
	for p.signed(); p.text == "*" || p.text == "/"; {
		op := p.text[0]
		p.next()
		p.signed()
		p.code = append(p.code, instruction{op: op})
	}
}

// signed reads a power with any signs before it: -a^b is -(a^b), and a^b^c is a^(b^c).
func (p *expressionParser) signed() {
	p.depth++
	switch {
	case p.depth > MaxNesting:
		p.fail("the expression is nested more than %d deep", MaxNesting)
	case p.accept('+'):
		p.signed()
	case p.accept('-'):
		p.signed()
		p.code = append(p.code, instruction{op: callFunction, function: negate})
	default:
		if p.operand(); p.accept('^') {
			p.signed()
			p.code = append(p.code, instruction{op: '^'})
		}
	}
	p.depth--
}

func (p *expressionParser) operand() {
	if p.accept('(') {
		p.sum()
		p.expect(')')
		return
	}
	if p.kind == number {
		value, err := strconv.ParseFloat(p.text, 64)
		if err != nil {
			p.fail("the number %.40s is out of range", p.text)
		}
		p.next()
		p.code = append(p.code, instruction{op: pushValue, value: value})
		return
	}
	word := p.take(name, "a number, a parameter or \"(\"")
	if param, ok := p.params[word]; ok {
		p.code = append(p.code, instruction{op: pushParam, param: param})
	} else if word == "pi" {
		p.code = append(p.code, instruction{op: pushValue, value: math.Pi})
	} else if function, ok := functions[word]; ok {
		p.expect('(')
		p.sum()
		p.expect(')')
		p.code = append(p.code, instruction{op: callFunction, function: function})
	} else {
		p.failAt(p.lastLine, "unknown name %.40q in an expression", word)
	}
}

// evaluate appends the values of a list of expressions to stack.
func evaluate(stack []float64, code []instruction, params []float64) []float64 {
	for _, in := range code {
		top := len(stack) - 1
		switch in.op {
		case pushValue:
			stack = append(stack, in.value)
		case pushParam:
			stack = append(stack, params[in.param])
		case callFunction:
			stack[top] = in.function(stack[top])
		default:
			stack[top-1] = binary(in.op, stack[top-1], stack[top])
			stack = stack[:top]
		}
	}
	return stack
}

func binary(op byte, a, b float64) float64 {
	switch op {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	case '/':
		return a / b
	}
	return math.Pow(a, b)
}

// Evaluate returns the value of a constant expression, such as "7*pi/32".
func Evaluate(expression string) (float64, error) {
	p := expressionParser{scanner: &scanner{rest: text.Decode([]byte(expression))}}
	p.next()
	if p.sum(); p.more() {
		p.fail("unexpected %s", p.found())
	}
	if p.err != nil {
		return 0, fmt.Errorf("in %.40q: %s", expression, p.err.Cause)
	}
	value := evaluate(nil, p.code, nil)[0]
	if !finite(value) {
		return 0, fmt.Errorf("%.40q is not a finite number", expression)
	}
	return value, nil
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
