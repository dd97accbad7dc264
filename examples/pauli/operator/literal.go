package operator

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// literalStart tells Python and JSON from a formula, which may also start with a
// bracket: "[Z0 Z1]" or "(0.5+0j) [Z0]".
var literalStart = regexp.MustCompile(`^(\s|#.*)*(\{|[\[(](\s|#.*)*(["'{]|[\[(][\s\[(]*["'])|\[\s*[\[(][-+.\dej()\s]+,|[\w.]*(SparsePauliOp|PauliList|Pauli)[\w.]*\(\s*(["'\[]|data|Pauli))`)

func isLiteral(s string) bool { return literalStart.MatchString(s) }

// literal reads values until the text ends. Each holds terms.
func (p *parser) literal(s string) error {
	line := 1
	r := valueReader{rest: s, line: &line}
	for r.skipSpace(); r.rest != ""; r.skipSpace() {
		v, err := r.value()
		if err != nil {
			p.line = line
			return err
		}
		if err := p.terms(&v); err != nil {
			return err
		}
		r.accept(",")
	}
	return nil
}

var (
	labelKeys = []string{"label", "labels", "pauli", "paulis", "pauli_string", "pauli_strings", "string", "term", "op", "ops", "operator", "data"}
	coeffKeys = []string{"coeff", "coeffs", "coef", "coefs", "coefficient", "coefficients", "weight", "weights", "value"}
	qubitKeys = []string{"qubits", "indices", "wires"}
	sizeKeys  = []string{"num_qubits", "n_qubits"}
	listKeys  = []string{"terms", "paulis", "hamiltonian", "observable", "operator"}
)

// terms adds what a value holds: one term, or a collection of them.
func (p *parser) terms(v *value) error {
	p.line = v.line
	switch {
	case v.kind == stringValue:
		return p.term(v, nil, nil)
	case v.kind == callValue:
		return p.construction(v)
	case v.kind == dictValue:
		return p.dictionary(v)
	case v.kind != listValue:
		return errNoTerm
	case len(v.items) == 2 && isCoeff(&v.items[1]):
		return p.term(&v.items[0], nil, &v.items[1])
	case len(v.items) == 2 && isCoeff(&v.items[0]):
		return p.term(&v.items[1], nil, &v.items[0])
	case len(v.items) == 3 && isCoeff(&v.items[2]):
		return p.term(&v.items[0], &v.items[1], &v.items[2])
	}
	for i := range v.items {
		if err := p.terms(&v.items[i]); err != nil {
			return err
		}
	}
	return nil
}

var errNoTerm = errors.New(`expected a term such as ("XZ", 0.5), ("XZ", [0, 3], 0.5) or {"label": "XZ", "coeff": 0.5}`)

// construction reads one of Qiskit's types, whose name states the qubit order.
func (p *parser) construction(v *value) error {
	if !strings.Contains(v.text, "Pauli") || len(v.items) == 0 {
		return fmt.Errorf("%.40s(...) is not an observable that is read", v.text)
	}
	if p.Order == Left {
		return fmt.Errorf("%.40s has qubit 0 on the right, but the order is given as left (--qubit0)", v.text)
	}
	p.Order = Right
	coeffs := v.field("coeffs")
	if coeffs == nil && len(v.items) > 1 && v.items[1].key == nil && !strings.Contains(v.text, "from_") {
		coeffs = &v.items[1]
	}
	if coeffs == nil {
		return p.terms(&v.items[0])
	}
	return p.columns(&v.items[0], nil, coeffs)
}

// columns reads labels and coefficients that are listed apart. Qubits is nil, the
// size of the register, or a list for each label.
func (p *parser) columns(labels, qubits, coeffs *value) error {
	list := func(v *value) []value {
		if v.kind == callValue && len(v.items) > 0 && v.items[0].kind == listValue { // array([...])
			v = &v.items[0]
		}
		if v.kind == listValue {
			return v.items
		}
		return []value{*v}
	}
	left, right := list(labels), list(coeffs)
	if len(left) != len(right) {
		return fmt.Errorf("there are %d labels and %d coefficients", len(left), len(right))
	}
	placed := qubits != nil && qubits.kind != numberValue
	if placed && len(qubits.items) != len(left) {
		return errors.New("each label needs a list of qubits of its own")
	}
	for i := range left {
		var own *value
		if placed {
			own = &qubits.items[i]
		}
		if err := p.term(&left[i], own, &right[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) dictionary(v *value) error {
	if slices.ContainsFunc(v.items, func(item value) bool { return item.key == nil }) {
		return errNoTerm
	}
	label, coeff, qubits, list := v.field(labelKeys...), v.field(coeffKeys...), v.field(qubitKeys...), v.field(listKeys...)
	switch {
	case label != nil && coeff != nil:
		// An unknown key may be part of the operator, such as a constant offset.
		if err := onlyKeys(v, label, coeff, qubits); err != nil {
			return err
		}
		if label.kind == stringValue {
			return p.term(label, qubits, coeff)
		}
		return p.columns(label, qubits, coeff)
	case list != nil:
		if err := onlyKeys(v, list); err != nil {
			return err
		}
		return p.terms(list)
	}
	for i := range v.items {
		if err := p.term(v.items[i].key, nil, &v.items[i]); err != nil {
			return err
		}
	}
	return nil
}

func onlyKeys(v *value, known ...*value) error {
	for i := range v.items {
		item := &v.items[i]
		if !slices.Contains(known, item) && !slices.Contains(sizeKeys, item.key.text) && item.key.text != "name" {
			return fmt.Errorf("the key %.40q is not understood", item.key.text)
		}
	}
	return nil
}

// term adds one term. Qubits and the coefficient may be nil.
func (p *parser) term(label, qubits, coeff *value) (err error) {
	p.line = label.line
	t := product{coeff: 1}
	switch {
	case qubits != nil:
		t.factors, err = placedFactors(label, qubits)
	case label.kind == listValue:
		t.factors, err = pairedFactors(label)
	case label.kind != stringValue:
		err = errNoTerm
	case strings.TrimSpace(label.text) == "":
		p.blank = true
	default:
		f := formula{parser: p, rest: label.text}
		var terms []product
		if terms, err = f.sum(); err == nil && (len(terms) != 1 || f.rest != "" || f.sign != 0 || f.strings == 0 || f.trailing) {
			err = fmt.Errorf("%.40q is not one Pauli string", label.text)
		} else if err == nil {
			t = terms[0]
		}
	}
	if err != nil {
		return err
	}
	if p.blank && p.dense {
		return errors.New("one label is empty, where the others have a letter for each qubit")
	}
	if coeff != nil {
		number, ok := coeff.asNumber()
		if !ok {
			return fmt.Errorf("the coefficient of %.40q is not a number", label.text)
		}
		t.coeff = times(t.coeff, number)
	}
	return p.add(t)
}

// placedFactors reads Qiskit's sparse form: "XZ" on [0, 3].
func placedFactors(label, qubits *value) (factors []Factor, err error) {
	if label.kind != stringValue || qubits.kind != listValue || len(label.text) != len(qubits.items) {
		return nil, fmt.Errorf("label %.40q needs one qubit for each letter", label.text)
	}
	for i := range qubits.items {
		f, err := factorOn(label.text[i:i+1], &qubits.items[i])
		if err != nil {
			return nil, err
		}
		factors = append(factors, f)
	}
	return factors, nil
}

// pairedFactors reads a key of OpenFermion's terms: ((0, 'X'), (3, 'Z')).
func pairedFactors(pairs *value) (factors []Factor, err error) {
	for _, pair := range pairs.items {
		if len(pair.items) != 2 {
			return nil, errNoTerm
		}
		f, err := factorOn(pair.items[1].text, &pair.items[0])
		if err != nil {
			return nil, err
		}
		factors = append(factors, f)
	}
	return factors, nil
}

func factorOn(letter string, qubit *value) (Factor, error) {
	q, ok := qubit.asNumber()
	if !ok || len(letter) != 1 || !isLabel(letter) || q != complex(math.Trunc(real(q)), 0) || math.Abs(real(q)) > math.MaxInt32 {
		return Factor{}, errors.New("a factor is one of X, Y, Z and I, with a whole number as its qubit")
	}
	pauli, _ := ParsePauli(letter[0])
	return pauli.On(int(real(q))), nil
}

func isCoeff(v *value) bool {
	_, ok := v.asNumber()
	return ok
}

// asNumber reads a number as Python, NumPy or a JSON encoder spells it.
func (v *value) asNumber() (complex128, bool) {
	parts := v.items
	switch v.kind {
	case numberValue:
		return v.number, true
	case stringValue:
		number, err := strconv.ParseComplex(strings.Replace(v.text, "j", "i", 1), 128)
		return number, err == nil
	case callValue:
		if !strings.Contains(v.text, "complex") && !strings.Contains(v.text, "float") && !strings.Contains(v.text, "int") {
			return 0, false
		}
	case listValue:
		if len(parts) != 2 {
			return 0, false
		}
	case dictValue:
		re, im := v.field("real", "re"), v.field("imag", "im")
		if re == nil || im == nil && len(parts) > 1 || len(parts) > 2 {
			return 0, false
		}
		parts = []value{*re}
		if im != nil {
			parts = append(parts, *im)
		}
	}
	if len(parts) == 0 || len(parts) > 2 || slices.ContainsFunc(parts, func(part value) bool { return part.kind != numberValue }) {
		return 0, false
	}
	if len(parts) == 1 {
		return parts[0].number, true
	}
	return parts[0].number + 1i*parts[1].number, true
}
