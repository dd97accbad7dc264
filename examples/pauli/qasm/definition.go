package qasm

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
)

// A definition is a gate that a statement can name.
type definition struct {
	name           string
	params, qubits int
	standard       bool
	delay, reset   bool // it is that instruction
	barrier        bool // the same
	opaque         bool // it, or a gate that it uses, has no body
	resets         bool // it, or a gate that it uses, is a reset
	body           []call
	used           []bool     // by parameter: the body depends on it
	aliases, parts []string   // see circuit.Type
	namesakes      []namesake // by parameter, if Qiskit wrote it
	library        bool       // a device may run it as one gate
	cost           int        // steps that one use takes, up to just above MaxSteps
	depth          int
}

func (d *definition) uses(param int) bool {
	return d.standard && d.qubits > 0 || d.used != nil && d.used[param]
}

// ignoresParams reports whether the gate has parameters and uses none. Qiskit writes
// such definitions, and passes them anything: complex numbers, labels, or nothing.
func (d *definition) ignoresParams() bool {
	return d.params > 0 && !d.standard && !slices.Contains(d.used, true)
}

// A call is the use of a gate.
type call struct {
	gate      *definition
	modifiers []modifier
	controls  int           // qubits that the modifiers take
	params    int           // the gate's arguments
	code      []instruction // gives the exponent of each power, then the arguments
	qubits    []int         // in a body: positions among the enclosing gate's qubits
}

// A modifier is ctrl or negctrl on some qubits, or else a power. The inverse is a power.
type modifier struct {
	controls int
	onZero   bool
}

// maxControls bounds a modifier. Each control doubles the rotations, so the
// limit on steps comes long before.
const maxControls = 64

func isModifier(word string) bool {
	return word == "inv" || word == "pow" || word == "ctrl" || word == "negctrl"
}

// gateCall reads modifiers, a gate's name and its arguments. The code is valid
// until the next call.
func (p *parser) gateCall() (c call) {
	e := &p.expressions
	e.code = e.code[:0]
	for isModifier(p.text) && p.gates[p.text] == nil {
		word, m := p.text, modifier{}
		p.next()
		switch word {
		case "inv":
			e.emit(instruction{op: pushValue, value: angle{Value: -1}})
		case "pow":
			if e.list() != 1 {
				p.failAt(p.lastLine, "pow takes one exponent")
			}
		default:
			m = modifier{controls: 1, onZero: word == "negctrl"}
			if p.accept('(') {
				m.controls = e.integer()
				p.expect(')')
			}
			if m.controls < 1 || m.controls > maxControls {
				p.failAt(p.lastLine, "%s takes 1 to %d controls", word, maxControls)
			}
		}
		p.expect('@')
		c.modifiers, c.controls = append(c.modifiers, m), c.controls+m.controls
	}
	c.gate = p.lookup()
	if c.gate.ignoresParams() && p.accept('(') {
		p.skipTo("(", ")")
	} else {
		c.params = e.list()
	}
	c.code = e.code
	if c.modifiers != nil && c.gate.resets {
		p.failAt(p.lastLine, "gate %.40s holds a reset, so it takes no modifier", c.gate.name)
	}
	return c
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
	// A variable may share a gate's name, and then each statement needs a closer look.
	if _, shared := p.expressions.variables[word]; ok && !shared && p.registers[word].size == 0 {
		p.gates[word] = def
	}
	return def
}

func (p *parser) checkArity(line int, c call, qubits int) {
	def := c.gate
	if c.params != def.params && !def.ignoresParams() {
		p.failAt(line, "gate %.40s takes %d parameters, not %d", def.name, def.params, c.params)
	} else if want := def.qubits + c.controls; qubits != want && (def.name != "gphase" || qubits < want) {
		p.failAt(line, "gate %.40s acts on %d qubits, not %d", def.name, want, qubits)
	}
}

// copySuffix is what Qiskit adds to tell apart gates of one name: a count or an address.
var copySuffix = regexp.MustCompile(`_[0-9]+$`)

func withoutCopySuffix(name string) string { return copySuffix.ReplaceAllString(name, "") }

// aliasesOf returns the names that a gate may have had before Qiskit exported it.
func aliasesOf(name string) (aliases []string) {
	if stem := withoutCopySuffix(name); stem != name {
		aliases = append(aliasesOf(stem), stem)
	}
	if stem, renamed := strings.CutPrefix(name, "gate_"); renamed {
		aliases = append(aliases, stem)
	}
	return aliases
}

// libraryGates are Qiskit's gates that an export must define, besides those that
// circuit.Standard knows.
var libraryGates = []string{"dcx", "cs", "csdg", "ccz", "xx_plus_yy", "xx_minus_yy", "unitary", "global_phase", "c3sx", "rcccx"}

// isLibraryGate is false for a user's gate that only shares a standard one's name, as a layer called U_1 does.
func (d *definition) isLibraryGate(name string) bool {
	s, standard := circuit.Standard(name)
	return standard && s.Qubits == d.qubits || slices.Contains(libraryGates, name)
}

// define reads a statement that starts with "gate" or "opaque". A file may bring
// its own version of a standard gate, since the include files lack many of them.
func (p *parser) define() {
	opaque := p.text == "opaque"
	p.next()
	def := &definition{name: strings.Clone(p.take(name, "a gate's name")), opaque: opaque, cost: 1}
	if old, ok := p.gates[def.name]; ok && !old.standard || def.name == "U" || def.name == "CX" || isReserved(def.name) {
		p.failAt(p.lastLine, "the name %.40q is already in use", def.name)
	} else if p.blocks > 0 {
		p.failAt(p.lastLine, "a gate cannot be defined inside a block")
	}
	var params, qubits map[string]int
	if p.accept('(') && !p.accept(')') {
		params = p.names("a parameter's name")
		p.expect(')')
	}
	if p.text != "{" {
		qubits = p.names("a qubit's name")
	}
	def.params, def.qubits, def.used = len(params), len(qubits), make([]bool, len(params))
	def.namesakes = p.namesakes(params, qubits)
	if len(def.name) <= maxAliasedName {
		def.aliases = aliasesOf(def.name)
	}
	def.library = def.isLibraryGate(def.name) || slices.ContainsFunc(def.aliases, def.isLibraryGate)
	if opaque {
		def.delay = def.name == "delay" || slices.Contains(def.aliases, "delay")
		def.opaque = !def.delay
		p.expect(';')
	} else {
		if p.text != "{" {
			p.expect('{')
		}
		p.expressions.params = params
		var statement func()
		statement = func() { p.bodyStatement(def, qubits, statement) }
		p.block(statement)
		p.expressions.params = nil
	}
	if p.Noisy {
		def.findParts()
	}
	p.gates[def.name] = def
}

// maxAliasedName keeps the aliases of a name few.
const maxAliasedName = 256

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

var (
	resetGate = &definition{name: "reset", qubits: 1, reset: true, resets: true, cost: 1}
	delayGate = &definition{name: "delay", qubits: 1, delay: true, cost: 1}
)

func (p *parser) bodyStatement(def *definition, qubits map[string]int, again func()) {
	line, word := p.line, p.text
	_, standard := circuit.Standard(word)
	var c call
	switch {
	case p.accept(';'):
		return
	case p.acceptText("barrier"):
		p.bodyBarrier(def, qubits)
		return
	case word == "for" && p.gates[word] == nil:
		p.loop(again)
		return
	case p.acceptText("reset"): // Qiskit's initialize has them
		c.gate = resetGate
	case word == "delay" && p.peek() == "[":
		p.next()
		p.next()
		p.skipTo("[", "]")
		c.gate = delayGate
	case isReserved(word):
		p.fail("%s is not allowed in the body of gate %.40s", word, def.name)
		return
	case word == def.name && !standard:
		p.fail("gate %.40s uses itself", def.name)
		return
	default:
		c = p.gateCall()
	}
	c.code, c.qubits = slices.Clone(c.code), p.bodyQubits(def, qubits)
	p.checkArity(line, c, len(c.qubits))
	if hasDuplicate(c.qubits) {
		p.failAt(line, "gate %.40s uses a qubit twice", c.gate.name)
	}
	if p.blocks > 1 { // a loop makes the body longer than its text
		p.spend(line, float64(32+8*len(c.code)))
	}
	def.add(c)
	if def.depth > MaxNesting {
		p.failAt(line, "gate definitions are nested more than %d deep", MaxNesting)
	}
}

// bodyBarrier keeps a barrier only where a noise rule could name it.
func (p *parser) bodyBarrier(def *definition, qubits map[string]int) {
	line := p.line
	list := p.bodyQubits(def, qubits)
	if !p.Noisy {
		return
	}
	if list == nil {
		list = slices.Collect(maps.Values(qubits))
	}
	list = distinct(list)
	if p.spend(line, float64(32+len(list))) {
		def.add(call{gate: &definition{name: "barrier", qubits: len(list), barrier: true, cost: 1}, qubits: list})
	}
}

func (d *definition) add(c call) {
	d.body = append(d.body, c)
	d.opaque = d.opaque || c.gate.opaque
	d.resets = d.resets || c.gate.resets
	d.cost = min(d.cost+c.gate.cost+(len(c.code)+len(c.qubits))/16, MaxSteps+1)
	d.depth = max(d.depth, c.gate.depth+1)
	for _, in := range c.code {
		if in.op == pushParam {
			d.used[in.param] = true
		}
	}
}

// findParts lists the names by which a noise rule could mean a gate inside d, at any depth.
func (d *definition) findParts() {
	seen := make(map[*definition]bool)
	for _, c := range d.body {
		// A device may run a library gate on two qubits whole, but hardly a wider one.
		if d.qubits > 2 && len(c.qubits) == 2 && !c.gate.barrier {
			d.addParts("2q")
		}
		if !seen[c.gate] {
			seen[c.gate] = true
			d.addParts(c.gate.name)
			d.addParts(c.gate.aliases...)
			d.addParts(c.gate.parts...)
		}
	}
}

func (d *definition) addParts(names ...string) {
	for _, part := range names {
		_, standard := circuit.Standard(part)
		if (len(d.parts) < maxParts || standard || part == "2q") && !slices.Contains(d.parts, part) {
			d.parts = append(d.parts, part)
		}
	}
}

// maxParts bounds the parts that are not standard gates.
const maxParts = 64

func (p *parser) bodyQubits(def *definition, qubits map[string]int) (list []int) {
	for ok := true; ok && p.text != ";"; ok = p.accept(',') {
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
