package qasm

import (
	"strconv"
)

// A register is a list of qubits or bits.
type register struct {
	quantum     bool
	scalar      bool // it is one element, which a broadcast repeats
	first, size int
	list        []int // the elements, unless they follow one another from first
}

func (r register) element(i int) int {
	if r.list != nil {
		return r.list[i]
	}
	return r.first + i
}

// An operand is a register, or a part of one, in a statement.
type operand struct {
	register
	name string
}

// at returns the element that repetition i of a broadcast uses.
func (o operand) at(i int) int {
	if o.scalar {
		i = 0
	}
	return o.element(i)
}

// declare claims a name until the end of the current block.
func (p *parser) declare(line int, word string) {
	_, isRegister := p.registers[word]
	if _, isVariable := p.expressions.variables[word]; isRegister || isVariable {
		p.failAt(line, "%.40q is declared twice", word)
	}
	if def := p.gates[word]; def != nil && def.standard {
		delete(p.gates, word) // see lookup
	}
	p.declared = append(p.declared, word)
}

// declareRegister reads "qreg q[2];" or "qubit[2] q;", or the same for bits.
func (p *parser) declareRegister() {
	line, keyword := p.line, p.text
	p.next()
	r := register{quantum: keyword[0] == 'q', first: p.circuit.Qubits(), size: 1, scalar: true}
	readSize := func() {
		if r.scalar && p.accept('[') {
			r.size, r.scalar = p.expressions.integer(), false
			p.expect(']')
		}
	}
	readSize()
	word := p.take(name, "a register's name")
	readSize()
	p.declare(line, word)
	p.registers[word] = r
	switch {
	case r.size < 0:
		p.failAt(line, "register %.40q has a negative size", word)
	case !r.quantum && p.accept('='):
		p.bitValue(operand{r, word})
		return
	case !r.quantum:
	case p.blocks > 0:
		p.failAt(line, "qubits cannot be declared inside a block")
	case len(p.physical) > 0:
		p.failAt(line, "the file has both physical qubits, such as $0, and declared ones")
	default:
		p.declaredQubits = p.declaredQubits || r.size > 0
		p.widen(line, r.first+r.size)
	}
	p.expect(';')
}

func (p *parser) widen(line, qubits int) {
	if qubits > MaxQubits {
		p.failAt(line, "the circuit has %d qubits; the limit is %d", qubits, MaxQubits)
	} else if more := qubits - p.circuit.Qubits(); more > 0 {
		p.circuit.AddQubits(more)
		p.measured = append(p.measured, make([]int, more)...)
	}
}

// widenToDevice adds the physical qubits that the rest of the file names, so that
// a statement on all qubits covers them too.
func (p *parser) widenToDevice(line int) {
	if p.wholeDevice || p.declaredQubits {
		return
	}
	p.wholeDevice = true
	for ahead := p.scanner; ahead.more(); {
		if ahead.kind == pragma || ahead.text == "pragma" || ahead.text == "@" && ahead.line > ahead.lastLine {
			ahead.restOfLine()
			continue
		}
		if qubit, err := strconv.ParseUint(ahead.text[1:], 10, 31); err == nil && ahead.kind == physical {
			p.widen(line, int(qubit)+1)
		}
		ahead.next()
	}
}

// alias reads "let NAME = q[0:2] ++ r;".
func (p *parser) alias() {
	line := p.line
	p.next()
	word := p.take(name, "an alias's name")
	p.expect('=')
	r := p.registers[p.text]
	quantum := r.quantum || p.kind == physical
	r = p.operand(quantum).register
	for p.acceptText("++") {
		more := p.operand(quantum)
		if !p.spend(line, float64(r.size+more.size)) {
			return
		}
		joined := register{quantum: quantum, size: r.size + more.size}
		for _, part := range []register{r, more.register} {
			for i := range part.size {
				joined.list = append(joined.list, part.element(i))
			}
		}
		r = joined
	}
	p.expect(';')
	p.declare(line, word)
	p.registers[word] = r
}

func (p *parser) operand(quantum bool) operand {
	if p.kind == physical && quantum {
		return p.physicalQubit()
	}
	o := operand{name: p.take(name, "a register's name")}
	line := p.lastLine
	var declared bool
	o.register, declared = p.registers[o.name]
	if !declared {
		p.failAt(line, "register %.40q is not declared", o.name)
	} else if quantum && !o.quantum {
		p.failAt(line, "%.40q is a classical register, where qubits are needed", o.name)
	} else if !quantum && o.quantum {
		p.failAt(line, "%.40q is a quantum register, where classical bits are needed", o.name)
	}
	for p.accept('[') {
		o.register = p.subscript(line, o)
		p.expect(']')
	}
	return o
}

func (p *parser) physicalQubit() operand {
	o := operand{register{quantum: true, scalar: true, size: 1}, p.text}
	qubit, err := strconv.ParseUint(p.text[1:], 10, 31)
	if err != nil {
		p.fail("%.40q is not a physical qubit such as $0", p.text)
	} else if p.declaredQubits {
		p.fail("the file has both physical qubits, such as $0, and declared ones")
	}
	o.first = int(qubit)
	p.widen(p.line, o.first+1)
	p.physical[o.first] = true
	p.next()
	return o
}

// subscript reads what selects a part of o: an index, a range or a set.
func (p *parser) subscript(line int, o operand) register {
	element := func(index int) int {
		i := index
		if i < 0 && p.version != 2 {
			i += o.size
		}
		if i < 0 || i >= o.size {
			p.failAt(line, "index %d is outside %.40s[%d]", index, o.name, o.size)
			return 0
		}
		return o.element(i)
	}
	part := register{quantum: o.quantum}
	if p.accept('{') {
		for ok := true; ok; ok = p.accept(',') {
			part.list = append(part.list, element(p.expressions.integer()))
		}
		p.expect('}')
		part.size = len(part.list)
		return part
	}
	s, isRange := p.span(o.size)
	if !isRange {
		part.first, part.size, part.scalar = element(s.start), 1, true
		return part
	}
	if s.start < 0 {
		s.start += o.size
	}
	if s.stop < 0 {
		s.stop += o.size
	}
	p.spend(line, float64(s.len()))
	for i := 0; i < s.len() && p.err == nil; i++ {
		part.list = append(part.list, element(s.start+i*s.step))
	}
	part.size = len(part.list)
	return part
}

// A span is a range of integers that includes its stop.
type span struct{ start, step, stop int }

func (s span) len() int {
	if s.step > 0 && s.stop < s.start || s.step < 0 && s.stop > s.start {
		return 0
	}
	return (s.stop-s.start)/s.step + 1
}

// span reads "A", "A:B" or "A:STEP:B". Unless size is negative, a missing end
// is that of a register of this size.
func (p *parser) span(size int) (s span, isRange bool) {
	var values [3]int
	var given [3]bool
	n := 0
	for ok := true; ok; ok = n < 3 && p.accept(':') {
		if size < 0 || p.text != ":" && (n == 0 || p.text != "]") {
			values[n], given[n] = p.expressions.integer(), true
		}
		n++
	}
	s = span{start: values[0], step: 1, stop: values[n-1]}
	if n == 3 && given[1] {
		s.step = values[1]
	}
	first, last := 0, size-1
	if s.step < 0 {
		first, last = last, first
	} else if s.step == 0 {
		p.failAt(p.lastLine, "the step of a range cannot be 0")
		s.step = 1
	}
	if !given[0] {
		s.start = first
	}
	if !given[n-1] {
		s.stop = last
	}
	return s, n > 1
}

// qubitOperands reads the rest of a statement into p.operands.
func (p *parser) qubitOperands() {
	p.operands = p.operands[:0]
	for ok := true; ok && p.text != ";"; ok = p.accept(',') {
		p.operands = append(p.operands, p.operand(true))
	}
	p.expect(';')
}

// repetitions returns how often a statement that takes the given number of steps
// is broadcast over its operands, or 0 after an error.
func (p *parser) repetitions(line, steps int) int {
	n := -1
	for _, o := range p.operands {
		if !o.scalar {
			if n >= 0 && n != o.size {
				p.failAt(line, "registers of %d and %d elements cannot be broadcast together", n, o.size)
			}
			n = o.size
		}
	}
	if n < 0 {
		n = 1
	}
	if !p.spend(line, float64(n)*float64(steps)) {
		return 0
	}
	return n
}
