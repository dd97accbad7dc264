package operator

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/rankwire/rankwire/examples/pauli/internal/text"
)

// Parse reads an observable on a register of the given size. Terms are joined
// by + or -. A term is an optional coefficient, an optional *, and then either
// factors such as "X13 Y9" or one dense label. The identity is "I".
func Parse(s string, qubits int, order Order) (Sum, error) {
	p := parser{qubits: qubits, order: order}
	for line := range strings.Lines(text.Decode([]byte(s))) {
		if err := p.line(line); err != nil {
			return nil, err
		}
	}
	return p.finish()
}

// ParseFile is Parse for the contents of a file. A new line starts a new term,
// # starts a comment, and errors begin with "name:line: ".
func ParseFile(name string, data []byte, qubits int, order Order) (Sum, error) {
	p := parser{qubits: qubits, order: order}
	if err := text.Lines(name, data, p.line); err != nil {
		return nil, err
	}
	sum, err := p.finish()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return sum, nil
}

type parser struct {
	qubits   int
	order    Order
	sum      Sum
	signed   bool // a sign awaits its term, which may be on the next line
	negative bool
}

func (p *parser) finish() (Sum, error) {
	switch {
	case p.signed:
		return nil, errors.New("the observable ends with a sign")
	case len(p.sum) == 0:
		return nil, errors.New("the observable has no terms")
	}
	return p.sum, nil
}

func (p *parser) line(s string) (err error) {
	for s = strings.TrimSpace(s); s != ""; s = strings.TrimLeftFunc(s, unicode.IsSpace) {
		if isSign(rune(s[0])) {
			p.signed, p.negative, s = true, p.negative != (s[0] == '-'), s[1:]
		} else if s, err = p.term(s); err != nil {
			return err
		}
	}
	return nil
}

func isSign(r rune) bool { return r == '+' || r == '-' }

// term reads the term that starts s and returns what follows it.
func (p *parser) term(s string) (rest string, err error) {
	t := Term{Coeff: 1}
	number := s[:text.NumberLength(s)]
	if number != "" {
		if t.Coeff, err = strconv.ParseFloat(number, 64); err != nil {
			return "", fmt.Errorf("coefficient %.40q is out of range", number)
		}
	}
	if p.negative {
		t.Coeff = -t.Coeff
	}
	p.signed, p.negative = false, false
	body := s[len(number):]
	if end := strings.IndexFunc(body, isSign); end >= 0 {
		body, rest = body[:end], body[end:]
	}
	words := strings.FieldsFunc(body, func(r rune) bool { return r == '*' || unicode.IsSpace(r) })
	switch {
	case len(words) == 0:
		return "", fmt.Errorf("term %.40q has no factors; the identity is written I", number+body)
	case len(words) == 1 && strings.Trim(words[0], "IXYZixyz") == "":
		t.Factors, err = p.dense(strings.ToUpper(words[0]))
	default:
		t.Factors, err = p.sparse(words)
	}
	if err == nil {
		err = t.Check(p.qubits)
	}
	p.sum = append(p.sum, t)
	return rest, err
}

func (p *parser) dense(label string) (factors []Factor, err error) {
	if label == "I" {
		return nil, nil
	}
	if label, err = p.order.arrange(label, p.qubits); err != nil {
		return nil, err
	}
	for q := range len(label) {
		if pauli, _ := ParsePauli(label[q]); pauli != I {
			factors = append(factors, pauli.On(q))
		}
	}
	return factors, nil
}

func (p *parser) sparse(words []string) (factors []Factor, err error) {
	for _, word := range words {
		for s := word; s != ""; {
			pauli, ok := ParsePauli(s[0])
			rest := strings.TrimLeft(s[1:], "0123456789")
			qubit, err := strconv.ParseInt(s[1:len(s)-len(rest)], 10, 32)
			if !ok || err != nil {
				return nil, fmt.Errorf("factor %.40q is not X, Y, Z or I followed by a qubit number", word)
			}
			factors, s = append(factors, pauli.On(int(qubit))), rest
		}
	}
	return factors, nil
}
