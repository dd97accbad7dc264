// Package qasm reads circuits in OpenQASM 2 and 3, as Qiskit, Cirq and Amazon
// Braket write them.
//
// Everything classical must be known while the file is read: constants, inputs
// and the bounds of loops are, and the outcome of a measurement is not. So
// statements such as if and while are refused. A reset is a channel, and so is a
// measurement that a gate on its qubit follows. Other measurements are ignored.
package qasm

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/internal/text"
)

// Limits on what Parse accepts.
const (
	MaxQubits  = 1 << 20    // in all quantum registers together
	MaxNesting = 256        // of gate definitions, of blocks, and of one expression
	MaxSteps   = 20_000_000 // about one per rotation, use of a defined gate and pass of a loop

	// A circuit's Size is at most MaxSize, and SizePerByte for each byte of its
	// file, so that a small file cannot fill the memory.
	MaxSize     = 4_000_000
	SizePerByte = 4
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
//
// By default a use of a defined gate on up to three qubits is one gate of the
// circuit. A wider one is replaced by the gates of its body.
type Options struct {
	// Flatten replaces every defined gate by the gates of its body.
	Flatten bool

	// Noisy prepares for a noise model. It replaces every defined gate but those
	// of Qiskit's library, such as ecr, and adds the markers that rules can name.
	Noisy bool

	// Whole makes each use of a defined gate one gate, exactly as it is written.
	// Checkpoints of format 1 hold runs of circuits that were read so.
	Whole bool

	// Inputs gives a value to each input that the file declares, and to no other.
	Inputs map[string]float64

	// Differentiate chooses the circuit's Params.
	Differentiate Parameters

	// Only, unless nil, limits InputParameters to the inputs that it names.
	Only []string
}

// Parameters says what the parameters of a circuit are.
type Parameters uint8

const (
	// NoParameters makes every angle a constant.
	NoParameters Parameters = iota

	// InputParameters are the file's real inputs, in order of declaration.
	InputParameters

	// AngleParameters are the arguments of each gate that is applied outside a
	// definition. "line7.2" is the third of them on line 7.
	AngleParameters
)

// A File is a circuit and what else its file says.
type File struct {
	*circuit.Circuit

	// Physical lists the qubits that the file names as $0, $1 and so on, in
	// ascending order. It does not say how many more the device has.
	Physical []int

	// Names gives the number of each qubit that Cirq lists in its comment, such as
	// "q(5)" or "q(0, 1)". Cirq numbers the qubits that a circuit uses from 0. It is
	// nil in other files.
	Names map[string]int

	// MeasuredAt is the line of a measurement that was ignored, or 0.
	MeasuredAt int
}

// Parse reads a circuit. The file's name is used only in errors, which have type *Error.
func Parse(file string, data []byte, opts Options) (*circuit.Circuit, error) {
	f, err := Read(file, data, opts)
	return f.Circuit, err
}

// Read is Parse for a caller that wants the whole File.
func Read(file string, data []byte, opts Options) (File, error) {
	source := text.Decode(data)
	p := &parser{
		scanner: scanner{file: file, rest: source, line: 1}, Options: opts,
		circuit: circuit.New(0), gates: map[string]*definition{}, registers: map[string]register{},
		physical: map[int]bool{}, unbound: maps.Clone(opts.Inputs), anglesOnLine: map[int]int{},
		inputs: map[string][]*variable{}, maxSize: MaxSize + SizePerByte*len(data),
	}
	p.expressions = expressionParser{scanner: &p.scanner, variables: map[string]*variable{}}
	p.next()
	p.header()
	for p.more() {
		p.statement()
	}
	if p.circuit.Qubits() == 0 {
		p.fail("the file declares no qubits")
	}
	if len(p.unbound) > 0 {
		p.failAt(1, "a value is given for %.40q, but the file declares no such input", slices.Min(slices.Collect(maps.Keys(p.unbound))))
	}
	if p.err != nil {
		return File{}, p.err
	}
	return File{p.circuit, slices.Sorted(maps.Keys(p.physical)), cirqNames(source), slices.Max(p.measured)}, nil
}

var cirqName = regexp.MustCompile(`q\([^()]*\)|[^,\s][^,]*`)

// cirqNames reads the comment "// Qubits: [q(1), q(2)]".
func cirqNames(source string) map[string]int {
	_, list, found := strings.Cut(source, "\n// Qubits: [")
	if !found {
		return nil
	}
	list, _, _ = strings.Cut(list, "\n")
	names := make(map[string]int)
	for q, name := range cirqName.FindAllString(strings.TrimRight(list, "] \t"), MaxQubits) {
		names[name] = q
	}
	return names
}

type parser struct {
	scanner
	Options
	expressions expressionParser
	circuit     *circuit.Circuit
	gates       map[string]*definition
	registers   map[string]register
	physical    map[int]bool
	measured    []int                  // by qubit: the line of a measurement that no gate has followed, or 0
	unbound     map[string]float64     // the inputs that no declaration has asked for
	inputs      map[string][]*variable // by name, without a copySuffix
	declared    []string               // the names of registers and variables, so that a block can end its own

	declaredQubits bool // the file has registers, and so no physical qubits
	wholeDevice    bool // widenToDevice has run

	anglesOnLine   map[int]int
	steps, maxSize int
	blocks         int // how many enclose the current statement

	operands []operand
	expander
}

func (p *parser) header() {
	if !p.acceptText("OPENQASM") {
		return
	}
	switch version := p.take(number, "a version"); version {
	case "2", "2.0":
		p.version = 2
	case "3", "3.0", "3.1":
		p.version = 3
	default:
		p.failAt(p.lastLine, "this is OpenQASM %.40s; versions 2.0, 3.0 and 3.1 are read", version)
	}
	p.expect(';')
}

// isReserved reports whether a word is a keyword of both versions. A file of
// version 2 may name its gates after the keywords of version 3.
func isReserved(word string) bool {
	switch word {
	case "OPENQASM", "include", "qreg", "creg", "gate", "opaque", "measure", "reset", "barrier", "if":
		return true
	}
	return false
}

func (p *parser) statement() {
	line, word := p.line, p.text
	switch {
	case p.gates[word] != nil && (word != "delay" || p.version != 3):
		p.application()
	case p.accept(';'):
	case p.kind == pragma || word == "pragma":
		p.pragma(line, p.restOfLine())
	case word == "@":
		p.restOfLine() // an annotation has no meaning of its own
	case word == "{":
		p.block(p.statement)
	default:
		p.keywordStatement(line, word)
	}
}

func (p *parser) keywordStatement(line int, word string) {
	switch word {
	case "include":
		p.include()
	case "qreg", "creg", "qubit", "bit":
		p.declareRegister()
	case "input", "output", "const", "int", "uint", "float", "angle", "bool", "complex", "duration", "stretch":
		p.declareVariable()
	case "let":
		p.alias()
	case "gate", "opaque":
		p.define()
	case "for":
		p.loop(p.statement)
	case "box":
		p.box()
	case "barrier":
		p.barrier()
	case "delay":
		p.delay()
	case "reset":
		p.reset()
	case "measure":
		p.measure(nil)
	case "OPENQASM":
		p.failAt(line, "OPENQASM must be the first statement")
	case "if", "else", "while", "switch", "break", "continue", "end":
		p.failAt(line, "%q is classical control, which cannot be simulated", word)
	case "def", "extern", "return", "array":
		p.failAt(line, "%q is not supported: write a subroutine as a gate, and an array as single values", word)
	case "cal", "defcal", "defcalgrammar":
		p.failAt(line, "%q describes pulses, which cannot be simulated", word)
	default:
		p.namedStatement(word)
	}
}

// namedStatement reads an assignment or the use of a gate.
func (p *parser) namedStatement(word string) {
	_, isGate := circuit.Standard(word)
	if isGate && !strings.ContainsAny(p.peek(), "=[") {
		p.application()
	} else if v, ok := p.expressions.variables[word]; ok {
		p.assign(v)
	} else if r, ok := p.registers[word]; ok && !r.quantum {
		p.assignBits()
	} else {
		p.application()
	}
}

// peek returns the token after the current one.
func (p *parser) peek() string {
	ahead := p.scanner
	ahead.next()
	return ahead.text
}

func (p *parser) include() {
	line := p.line
	p.next()
	file := p.take(quoted, "a file name in quotes")
	if file != "" && !slices.Contains([]string{"qelib1.inc", "stdgates.inc", "braket_gates.inc"}, file[1:len(file)-1]) {
		p.failAt(line, "cannot include %.80s: only qelib1.inc, stdgates.inc and braket_gates.inc are known, so paste other definitions into the file", file)
	}
	p.expect(';')
}

// spend counts work against MaxSteps, and reports whether the file is still sound.
func (p *parser) spend(line int, steps float64) bool {
	if total := float64(p.steps) + steps; total <= MaxSteps {
		p.steps = int(total)
	} else {
		p.failAt(line, "the circuit expands to more than the limit of %d steps", MaxSteps)
	}
	if p.circuit.Size() > p.maxSize && !p.Whole {
		p.failAt(line, "the circuit expands to more than the limit of %d gates and rotations for a file of its size", p.maxSize)
	}
	return p.err == nil
}

// check blames an error on a line.
func (p *parser) check(line int, err error) {
	if err != nil {
		p.failAt(line, "%v", err)
	}
}
