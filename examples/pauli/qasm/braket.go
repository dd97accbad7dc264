package qasm

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/noise"
)

// pragma reads what follows "#pragma" on a line. Braket's add noise and gates to
// the circuit, so they are read or refused; those of other tools are ignored.
func (p *parser) pragma(line int, directive string) {
	outer := p.scanner
	directive, _, _ = strings.Cut(directive, "//")
	if words := strings.Fields(directive); len(words) == 0 || words[0] != "braket" || p.err != nil {
		return
	}
	p.rest, p.line = strings.TrimRight(directive, "; \t")+";", line
	p.next()
	p.next()
	switch word := p.take(name, "a Braket directive"); word {
	case "result", "verbatim":
	case "noise":
		p.braketNoise(line)
	case "unitary":
		p.braketUnitary(line)
	default:
		p.failAt(line, "#pragma braket %.40s is not supported", word)
	}
	if p.err == nil {
		p.scanner = outer
	}
}

// targets reads the single qubits that end a directive.
func (p *parser) targets(line int) (qubits []int) {
	p.qubitOperands()
	for _, o := range p.operands {
		if o.size != 1 {
			p.failAt(line, "a Braket directive takes single qubits, not register %.40q", o.name)
		}
		if p.err != nil {
			return nil
		}
		qubits = append(qubits, o.element(0))
	}
	p.collapse(line, qubits...)
	return qubits
}

// uniformPauli shares a probability among the errors made of the given letters.
func uniformPauli(p float64, letters string, qubits int) noise.Channel {
	errs := make(map[string]float64)
	count := math.Pow(float64(len(letters)), float64(qubits)) - 1
	for _, a := range letters {
		for _, b := range letters {
			if label := string([]rune{a, b}[:qubits]); strings.Trim(label, "I") != "" {
				errs[label] = p / count
			}
		}
	}
	return noise.Pauli(errs)
}

var braketChannels = map[string]struct {
	params, qubits int
	build          func(p []float64) noise.Channel
}{
	"bit_flip":               {1, 1, func(p []float64) noise.Channel { return uniformPauli(p[0], "IX", 1) }},
	"phase_flip":             {1, 1, func(p []float64) noise.Channel { return noise.Dephasing(p[0]) }},
	"depolarizing":           {1, 1, func(p []float64) noise.Channel { return uniformPauli(p[0], "IXYZ", 1) }},
	"two_qubit_depolarizing": {1, 2, func(p []float64) noise.Channel { return uniformPauli(p[0], "IXYZ", 2) }},
	"two_qubit_dephasing":    {1, 2, func(p []float64) noise.Channel { return uniformPauli(p[0], "IZ", 2) }},
	"amplitude_damping":      {1, 1, func(p []float64) noise.Channel { return noise.AmplitudeDamping(p[0]) }},
	"phase_damping":          {1, 1, func(p []float64) noise.Channel { return noise.Dephasing((1 - math.Sqrt(1-p[0])) / 2) }},
	"generalized_amplitude_damping": {2, 1, func(p []float64) noise.Channel {
		return noise.GeneralizedAmplitudeDamping(p[0], p[1])
	}},
	"pauli_channel": {3, 1, func(p []float64) noise.Channel {
		return noise.Pauli(map[string]float64{"X": p[0], "Y": p[1], "Z": p[2]})
	}},
}

func (p *parser) braketNoise(line int) {
	word := p.take(name, "a noise channel")
	channel, ok := braketChannels[word]
	if !ok {
		p.failAt(line, "Braket's noise channel %.40q is not supported", word)
	}
	var params []float64
	p.expect('(')
	for ok := true; ok; ok = p.accept(',') {
		param := p.expressions.constant(false)
		if param.Slopes != nil {
			p.failAt(line, "the rate of a noise channel has no gradient")
		}
		params = append(params, param.Value)
	}
	p.expect(')')
	qubits := p.targets(line)
	if len(params) != channel.params || len(qubits) != channel.qubits {
		p.failAt(line, "%s takes %d parameters and %d qubits", word, channel.params, channel.qubits)
	}
	if p.spend(line, 16) {
		p.check(line, p.circuit.Channel(word, channel.build(params), qubits...))
	}
}

// braketUnitary reads "([[0, -1im], [1im, 0]]) q[0]".
func (p *parser) braketUnitary(line int) {
	if p.text != "(" {
		p.expect('(')
		return
	}
	entries, rest, _ := strings.Cut(p.rest, ")")
	p.rest = rest
	p.next()
	matrix, err := parseMatrix(entries)
	p.check(line, err)
	if qubits := p.targets(line); p.spend(line, 64) {
		p.check(line, p.circuit.Unitary(matrix, qubits...))
	}
}

func parseMatrix(s string) (matrix []complex128, err error) {
	if strings.Count(s, ",") >= 16 {
		return nil, errors.New("a unitary is read on one or two qubits only; have it decomposed before the export")
	}
	for entry := range strings.SplitSeq(strings.NewReplacer("[", "", "]", "", " ", "", "\t", "", "im", "i").Replace(s), ",") {
		value, err := strconv.ParseComplex(entry, 128)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a complex number", entry)
		}
		matrix = append(matrix, value)
	}
	return matrix, nil
}
