package qasm

import (
	"fmt"
	"slices"
	"strconv"
)

// Qiskit writes the body of a gate in terms of the circuit's inputs, and names the
// gate's parameters after them. But it calls the gate with the parameters of the
// Python object, which may be expressions, or come in another order. Such a file
// is valid, and is not the circuit that was exported.

// A namesake is a parameter of a definition that is named after an input.
type namesake struct {
	name   string
	inputs []*variable // those that it may be named after
}

// namesakes returns one for each parameter of a gate that Qiskit wrote, or else nil.
func (p *parser) namesakes(params, qubits map[string]int) []namesake {
	if _, exported := qubits["_gate_q_0"]; !exported || len(p.inputs) == 0 {
		return nil
	}
	list := make([]namesake, len(params))
	for word, k := range params {
		// The gates of the library are written with true parameters, p0, p1 and so on.
		if word == "p"+strconv.Itoa(k) || k >= len(list) {
			continue
		}
		// A name that is taken, such as t, gets another suffix in each place.
		list[k] = namesake{word, p.inputs[withoutCopySuffix(word)]}
		if v := p.expressions.variables[word]; v != nil && v.input {
			list[k].inputs = []*variable{v}
		}
	}
	return list
}

// checkNamesakes refuses a use in which a parameter differs from the input that it is named after.
func (p *parser) checkNamesakes(def *definition, params []angle) error {
	for k, n := range def.namesakes {
		passed := func(v *variable) bool {
			return v.value.Value == params[k].Value && (p.Differentiate != InputParameters || slices.Equal(v.value.Slopes, params[k].Slopes))
		}
		if n.inputs != nil && def.uses(k) && !slices.ContainsFunc(n.inputs, passed) {
			return fmt.Errorf("gate %.40s is written in terms of the input %.40s but is passed something else, which is a fault of Qiskit's export; "+
				"export circuit.decompose() or a transpiled circuit, or rename the gate's parameter if this is meant", def.name, n.name)
		}
	}
	return nil
}
