package qasm

import (
	"fmt"
	"math"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/internal/text"
)

type angle = circuit.Angle

// An instruction is one step of an expression in postfix order. A list of
// expressions leaves one value each on the stack.
type instruction struct {
	op       byte // an operator's symbol, or one of the constants below
	param    int
	value    angle
	function *function
}

const (
	pushValue = iota
	pushParam
	callFunction
	divideDown // of integers, rounding towards zero
)

type function struct{ at, derivative func(float64) float64 }

func always(y float64) func(float64) float64 { return func(float64) float64 { return y } }

var (
	negate = function{func(x float64) float64 { return -x }, always(-1)}
	log    = function{math.Log, func(x float64) float64 { return 1 / x }}
	arcsin = function{math.Asin, func(x float64) float64 { return 1 / math.Sqrt(1-x*x) }}
	arccos = function{math.Acos, func(x float64) float64 { return -1 / math.Sqrt(1-x*x) }}
	arctan = function{math.Atan, func(x float64) float64 { return 1 / (1 + x*x) }}
)

var functions = map[string]*function{
	"sin":  {math.Sin, math.Cos},
	"cos":  {math.Cos, func(x float64) float64 { return -math.Sin(x) }},
	"tan":  {math.Tan, func(x float64) float64 { return 1 + math.Tan(x)*math.Tan(x) }},
	"exp":  {math.Exp, math.Exp},
	"sqrt": {math.Sqrt, func(x float64) float64 { return .5 / math.Sqrt(x) }},
	"abs":  {math.Abs, func(x float64) float64 { return x / math.Abs(x) }},

	"ln": &log, "log": &log,
	"asin": &arcsin, "acos": &arccos, "atan": &arctan,
	"arcsin": &arcsin, "arccos": &arccos, "arctan": &arctan,

	"floor":   {math.Floor, always(0)},
	"ceiling": {math.Ceil, always(0)},
	"int":     {math.Trunc, always(0)},
	"float":   {func(x float64) float64 { return x }, always(1)},
}

// evaluate appends the values of a list of expressions to stack.
func evaluate(stack []angle, code []instruction, params []angle) []angle {
	for i := range code {
		in, top := &code[i], len(stack)-1
		switch in.op {
		case pushValue:
			stack = append(stack, in.value)
		case pushParam:
			stack = append(stack, params[in.param])
		case callFunction:
			x := &stack[top]
			if x.Slopes != nil {
				x.Slopes = circuit.CombineSlopes(in.function.derivative(x.Value), x.Slopes, 0, nil)
			}
			x.Value = in.function.at(x.Value)
		default:
			stack[top-1] = binary(in.op, stack[top-1], stack[top])
			stack = stack[:top]
		}
	}
	return stack
}

func binary(op byte, left, right angle) angle {
	a, b := left.Value, right.Value
	var value, byLeft, byRight float64
	switch op {
	case '+':
		value, byLeft, byRight = a+b, 1, 1
	case '-':
		value, byLeft, byRight = a-b, 1, -1
	case '*':
		value, byLeft, byRight = a*b, b, a
	case '/':
		value, byLeft, byRight = a/b, 1/b, -a/b/b
	case divideDown:
		value = math.Trunc(a / b)
	case '%':
		value, byLeft, byRight = math.Mod(a, b), 1, -math.Trunc(a/b)
	default:
		value = math.Pow(a, b)
		byLeft, byRight = b*math.Pow(a, b-1), value*math.Log(a)
	}
	return angle{Value: value, Slopes: circuit.CombineSlopes(byLeft, left.Slopes, byRight, right.Slopes)}
}

// Evaluate returns the value of a constant expression, such as "7*pi/32".
func Evaluate(expression string) (float64, error) {
	p := expressionParser{scanner: &scanner{rest: text.Decode([]byte(expression))}}
	p.next()
	value := p.constant(false).Value
	if p.more() {
		p.fail("unexpected %s", p.found())
	}
	if p.err != nil {
		return 0, fmt.Errorf("in %.40q: %s", expression, p.err.Cause)
	}
	if !finite(value) {
		return 0, fmt.Errorf("%.40q is not a finite number", expression)
	}
	return value, nil
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
