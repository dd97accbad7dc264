package operator

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// Bloch is the state of one qubit: the expectation values of X, Y and Z.
type Bloch struct{ X, Y, Z float64 }

// Expect returns the expectation value of p.
func (b Bloch) Expect(p Pauli) float64 { return [...]float64{I: 1, X: b.X, Y: b.Y, Z: b.Z}[p] }

// A State is a product state, by qubit. Qubits past its end are in |0⟩.
type State []Bloch

// At returns the state of a qubit.
func (s State) At(qubit int) Bloch {
	if qubit < len(s) {
		return s[qubit]
	}
	return Bloch{Z: 1}
}

var namedStates = map[string]Bloch{
	"0": {Z: 1}, "1": {Z: -1}, "+": {X: 1}, "-": {X: -1}, "r": {Y: 1}, "l": {Y: -1},
}

// ParseState reads a product state. One qubit's state is 0, 1, +, -, r or l
// (the eigenstates of Z, X and Y), or "theta:phi" in radians on the Bloch
// sphere. The text is a dense label such as "01+-", or a list such as
// "+ 3=1 5-9=0.3:1.2", in which an item without qubits sets all of them and
// later items override earlier ones.
func ParseState(s string, qubits int, order Order) (State, error) {
	state := make(State, qubits)
	for q := range state {
		state[q] = Bloch{Z: 1}
	}
	items := strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for i, item := range items {
		span, value, ranged := strings.Cut(item, "=")
		var err error
		switch {
		case ranged:
			err = state.setRange(span, value)
		case i > 0:
			err = fmt.Errorf("%.40q would set every qubit again; name its qubits, as in 3=1", item)
		case len(item) > 1 && strings.Trim(item, "01+-rl") == "":
			err = state.setDense(item, order)
		default:
			err = state.fill(item)
		}
		if err != nil {
			return nil, err
		}
	}
	return state, nil
}

func (s State) setDense(label string, order Order) error {
	label, err := order.arrange(label, len(s))
	for q := range len(label) {
		s[q] = namedStates[label[q:q+1]]
	}
	return err
}

func (s State) setRange(span, value string) error {
	from, to, isRange := strings.Cut(span, "-")
	if !isRange {
		to = from
	}
	first, err1 := strconv.Atoi(from)
	last, err2 := strconv.Atoi(to)
	if err1 != nil || err2 != nil || first > last || last >= len(s) {
		return fmt.Errorf("%.40q is not a qubit or a range within 0-%d", span, len(s)-1)
	}
	return s[first : last+1].fill(value)
}

func (s State) fill(value string) error {
	b, ok := namedStates[value]
	if !ok {
		polar, azimuth, _ := strings.Cut(value, ":")
		theta, err1 := strconv.ParseFloat(polar, 64)
		phi, err2 := strconv.ParseFloat(azimuth, 64)
		b = Bloch{math.Sin(theta) * math.Cos(phi), math.Sin(theta) * math.Sin(phi), math.Cos(theta)}
		if err1 != nil || err2 != nil || math.IsNaN(b.X) {
			return fmt.Errorf("%.40q is not one of 0 1 + - r l, nor theta:phi", value)
		}
	}
	for q := range s {
		s[q] = b
	}
	return nil
}
