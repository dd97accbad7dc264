package program

import (
	"cmp"
	"math"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// wiring links each gate to the gates before it, so that finding a light cone
// costs in proportion to the cone and not to the circuit.
type wiring struct {
	circuit  *circuit.Circuit
	previous []int32 // for each qubit of each gate: the gate before it there, or -1
	offsets  []int32 // by gate: where its entries in previous start
	last     []int32 // by qubit: its last gate, or -1

	// acting lists the gates whose noise may act beside their own qubits. They are
	// in every cone, and widen none.
	acting []int32
}

// add links the next gate, unless skip is set.
func (w *wiring) add(qubits []int32, skip bool) {
	g := int32(len(w.offsets))
	w.offsets = append(w.offsets, int32(len(w.previous)))
	for i := 0; i < len(qubits) && !skip; i++ {
		w.previous = append(w.previous, w.last[qubits[i]])
		w.last[qubits[i]] = g
	}
}

// A cone is the part of a circuit that an observable can reach going backwards.
type cone struct {
	*wiring
	gates  String // a bit for each
	index  map[int32]int32
	qubits []int32
	stack  []int32
}

func (w *wiring) newCone() *cone {
	return &cone{wiring: w, gates: make(String, (len(w.offsets)+63)/64), index: make(map[int32]int32)}
}

func (k *cone) has(gate int32) bool { return k.gates[gate/64]>>(gate%64)&1 != 0 }

func (k *cone) addQubit(q int32) {
	if _, ok := k.index[q]; !ok {
		k.index[q], k.qubits = 0, append(k.qubits, q)
	}
}

// extend adds the cone of a term.
func (k *cone) extend(t operator.Term) {
	for _, f := range t.Factors {
		if f.Pauli != operator.I {
			k.addQubit(f.Qubit)
			k.stack = append(k.stack, k.last[f.Qubit])
		}
	}
	for len(k.stack) > 0 {
		g := k.stack[len(k.stack)-1]
		k.stack = k.stack[:len(k.stack)-1]
		if g < 0 || k.has(g) {
			continue
		}
		k.gates[g/64] |= 1 << (g % 64)
		_, qubits := k.circuit.Gate(int(g))
		for i, previous := range k.previous[k.offsets[g]:][:len(qubits)] {
			if previous < 0 { // every qubit's chain of gates ends so
				k.addQubit(qubits[i])
			}
			k.stack = append(k.stack, previous)
		}
	}
}

// number gives the qubits their places in a String, in ascending order.
func (k *cone) number() {
	slices.Sort(k.qubits)
	for i, q := range k.qubits {
		k.index[q] = int32(i)
	}
}

func (w *wiring) coneOf(observable operator.Sum) *cone {
	k := w.newCone()
	for _, t := range observable {
		k.extend(t)
	}
	return k
}

// wideCone is the number of qubits above which Split looks for parts.
const wideCone = 256

// Split cuts an observable on many qubits into parts with narrow light cones,
// whose values add up to its value. Strings, operations and terms all grow with
// the cone, so the parts of a local observable cost far less than the whole.
// They are truncated apart. An observable that would gain little stays whole.
func (c *Compiler) Split(observable operator.Sum) []operator.Sum {
	whole := []operator.Sum{observable}
	if c.circuit.Qubits() <= wideCone || c.checkTerms(observable) != nil {
		return whole
	}
	width := len(c.coneOf(observable).qubits)
	if width <= wideCone {
		return whole
	}
	lowest := func(t operator.Term) int32 {
		low := int32(math.MaxInt32)
		for _, f := range t.Factors {
			low = min(low, f.Qubit)
		}
		return low
	}
	terms := slices.SortedStableFunc(slices.Values(observable), func(a, b operator.Term) int { return cmp.Compare(lowest(a), lowest(b)) })
	var parts []operator.Sum
	work := 0.0 // terms times qubits, since that is how the cost of a part grows
	for len(terms) > 0 {
		k := c.newCone()
		k.extend(terms[0])
		// Twice the first term's cone leaves room for as many qubits as the parts share.
		room, size, n := (2*len(k.qubits)+63)/64*64, len(k.qubits), 1
		for ; n < len(terms); n++ {
			k.extend(terms[n])
			if len(k.qubits) > max(room, 64) {
				break
			}
			size = len(k.qubits)
		}
		parts, terms = append(parts, terms[:n]), terms[n:]
		work += float64(n * size)
	}
	if 2*work > float64(len(observable)*width) && width <= MaxConeQubits {
		return whole
	}
	return parts
}
