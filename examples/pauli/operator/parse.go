package operator

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"regexp"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/internal/text"
)

// A Register is what an observable's qubit numbers and labels refer to.
type Register struct {
	Qubits int
	Order  Order

	// Most, if above Qubits, is how many qubits the observable may have. A circuit
	// on physical qubits does not say how large its device is.
	Most int

	// Names, unless nil, gives the number of each qubit that Cirq prints as "q(5)"
	// or "q(0, 1)". Without it, q(5) is qubit 5.
	Names map[string]int
}

// Parse reads an observable on a register of the given size. See Register.Parse.
func Parse(s string, qubits int, order Order) (Sum, error) {
	sum, _, err := Register{Qubits: qubits, Order: order}.Parse("", []byte(s))
	return sum, err
}

// ParseFile is Parse for the contents of a file. Errors begin with "name:line: ".
func ParseFile(name string, data []byte, qubits int, order Order) (Sum, error) {
	sum, _, err := Register{Qubits: qubits, Order: order}.Parse(name, data)
	return sum, err
}

// Parse reads an observable, and returns the size of the register that it needs.
// Unless name is empty, errors begin with "name:line: ".
//
// The text is a formula such as "0.5*X13 Y9 - Z2 + 0.25", with OpenFermion's
// brackets if wanted, in which a new line starts a new term and # a comment; or
// a table of labels and coefficients; or a list or dictionary as Python or JSON
// writes it, such as the repr of a SparsePauliOp.
func (r Register) Parse(name string, data []byte) (sum Sum, qubits int, err error) {
	p := &parser{Register: r}
	s := text.Decode(data)
	s = s[len(assignment.FindString(s)):]
	if isLiteral(s) {
		err = p.literal(s)
	} else {
		err = p.lines(s)
	}
	if err == nil && len(p.sum) == 0 {
		err = errors.New("the observable has no terms")
	}
	switch {
	case err == nil:
		return p.sum, p.Qubits, nil
	case name != "":
		err = fmt.Errorf("%s:%d: %w", name, max(p.line, 1), err)
	}
	return nil, 0, err
}

// assignment matches the "H = " before an observable that was copied from a program.
var assignment = regexp.MustCompile(`^[ \t]*[A-HJ-Wa-hj-w_]\w*[ \t]*=`)

type parser struct {
	Register
	sum   Sum
	line  int
	dense bool // a label has fixed the register's size
	blank bool // an empty label has stood for the identity
}

// A product is a term whose coefficient is not yet known to be real.
type product struct {
	coeff   complex128
	factors []Factor
}

// imaginaryNoise is how large an imaginary part can be and still be taken as a
// rounding error, relative to the real part or to 1.
const imaginaryNoise = 1e-12

func (p *parser) add(t product) error {
	if !(math.Abs(imag(t.coeff)) <= imaginaryNoise*max(1, math.Abs(real(t.coeff)))) && !cmplx.IsNaN(t.coeff) ||
		real(t.coeff) == 0 && math.Abs(imag(t.coeff)) > 1e-15 {
		return fmt.Errorf("coefficient %v is not real, so the observable is not Hermitian", t.coeff)
	}
	term := Term{real(t.coeff), t.factors}
	for _, f := range t.factors {
		if int(f.Qubit) < p.Most && !p.dense {
			p.Qubits = max(p.Qubits, int(f.Qubit)+1)
		}
	}
	p.sum = append(p.sum, term)
	return term.Check(p.Qubits)
}

// label reads a dense label, one letter for each qubit.
func (p *parser) label(label string) (factors []Factor, err error) {
	if label == "i" {
		return nil, errors.New("i may be the imaginary unit or the identity: write 0.5j for one, and I for the other")
	}
	if label[0] == 'i' && label != strings.ToLower(label) {
		return nil, fmt.Errorf("%.40q starts with the phase i, so the observable is not Hermitian; the identity is I", label)
	}
	label = strings.ToUpper(label)
	if label == "I" {
		return nil, nil
	}
	if len(label) > p.Qubits && len(label) <= p.Most && !p.dense {
		p.Qubits = len(label)
	}
	p.dense = true
	if label, err = p.Order.arrange(label, p.Qubits); err != nil {
		return nil, err
	}
	for q := range len(label) {
		if pauli, _ := ParsePauli(label[q]); pauli != I {
			factors = append(factors, pauli.On(q))
		}
	}
	return factors, nil
}

func isLabel(word string) bool { return word != "" && strings.Trim(word, "IXYZixyz") == "" }
