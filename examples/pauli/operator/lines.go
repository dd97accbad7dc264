package operator

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/internal/text"
)

// heading matches the line that OpenFermion's save_operator writes, and the
// header of a table.
var heading = regexp.MustCompile(`(?i)^(QubitOperator:|("?(label|pauli|string|term|op|operator|word|observable|coef|coeff|coefficient|weight|value)s?"?[\s,;_]*){2,4})$`)

// lineCounts tells a table, in which "Z0 -0.5" is one term, from a formula, in
// which it is two.
type lineCounts struct {
	all       int
	rows      int // a string and then its coefficient
	unclear   int // those of them that could be a difference
	numbers   int // a number alone, with no sign that joins it to another line
	strings   int // the same for a string
	firstOpen int // the line of the first unclear one

	separated bool // there is a header, or a line with a comma or the like between its columns
	firstOdd  int  // the first line that is not one string and one number
}

// lines reads a formula or a table.
func (p *parser) lines(s string) error {
	var counts lineCounts
	var pending complex128 // the sign that ended the line before, or 0
	number := 0
	for line := range strings.Lines(withoutOuterBrackets(s)) {
		number++
		line, _, _ = strings.Cut(line, "#")
		line = strings.Trim(line, ",; \t\n")
		if counts.all == 0 && heading.MatchString(line) {
			counts.separated = !strings.HasSuffix(line, ":")
			continue
		} else if line == "" {
			continue
		}
		p.line = number
		counts.all++
		f := formula{parser: p, rest: line, sign: pending}
		terms, err := f.sum()
		if err == nil && f.rest != "" {
			err = f.unexpected()
		}
		for i := 0; err == nil && i < len(terms); i++ {
			err = p.add(terms[i])
		}
		if err != nil {
			return err
		}
		counts.note(&f, terms, pending != 0 || f.sign != 0 || line[0] == '+')
		pending = f.sign
	}
	switch {
	case pending != 0:
		return errors.New("the observable ends with a sign")
	case counts.separated && counts.firstOdd > 0:
		p.line = counts.firstOdd
		return errors.New("each row of a table holds one string and one plain number")
	case counts.unclear > 0 && (counts.all == 1 || counts.rows < counts.all):
		p.line = counts.firstOpen
		return errors.New("a signed number after a string may be its coefficient or a constant: write -0.5*Z0 for one, and Z0 - 0.5 for the other")
	case counts.numbers > 0 && counts.numbers == counts.strings && 2*counts.numbers == counts.all:
		return errors.New("strings and numbers stand on lines of their own: put a coefficient on its string's line, or + before a constant")
	}
	return nil
}

// withoutOuterBrackets drops the brackets that PennyLane prints around a long sum,
// on lines of their own. The other lines keep their numbers.
func withoutOuterBrackets(s string) string {
	if trimmed := strings.TrimSpace(s); strings.HasPrefix(trimmed, "(\n") && strings.HasSuffix(trimmed, "\n)") {
		return strings.Replace(s[:strings.LastIndexByte(s, ')')], "(", "", 1)
	}
	return s
}

func (c *lineCounts) note(f *formula, terms []product, joined bool) {
	switch {
	case len(terms) != 1:
	case f.trailing:
		c.rows++
	case joined:
	case f.strings == 0:
		c.numbers++
	case f.numbers == 0:
		c.strings++
	}
	c.separated = c.separated || f.separated
	if c.firstOdd == 0 && (len(terms) != 1 || f.numbers != 1 || f.strings == 0 || f.sign != 0 || f.bracketed) {
		c.firstOdd = f.line
	}
	if f.unclear {
		c.unclear++
		if c.firstOpen == 0 {
			c.firstOpen = f.line
		}
	}
}

// A formula reads one line.
type formula struct {
	*parser
	rest  string
	sign  complex128 // of signs that await their term, or 0
	depth int

	numbers, strings  int  // read so far
	trailing, unclear bool // see lineCounts
	separated         bool
	bracketed         bool // a real number stands alone in brackets, which spreadsheets use for a minus
}

const maxDepth = 64

func (f *formula) skipSpace() { f.rest = strings.TrimLeft(f.rest, " \t\f\v") }

func (f *formula) startsWith(set string) bool {
	return f.rest != "" && strings.IndexByte(set, f.rest[0]) >= 0
}

func (f *formula) unexpected() error {
	if f.rest == "" {
		return errors.New("the line ends in the middle of a term")
	}
	return fmt.Errorf("unexpected %.40q", strings.Fields(f.rest + " x")[0])
}

// signs reads any + and -, and returns their product with sign, which may be 0 for none.
func (f *formula) signs(sign complex128) complex128 {
	for f.skipSpace(); f.startsWith("+-"); f.skipSpace() {
		if sign == 0 {
			sign = 1
		}
		if f.rest[0] == '-' {
			sign = -sign
		}
		f.rest = f.rest[1:]
	}
	return sign
}

func (f *formula) sum() (terms []product, err error) {
	for {
		f.sign = f.signs(f.sign)
		if f.rest == "" || f.startsWith(")]") {
			return terms, nil
		}
		if f.sign == 0 && len(terms) > 0 {
			return nil, f.unexpected()
		}
		sign := f.sign
		f.sign = 0
		if sign == 0 {
			sign = 1
		}
		more, err := f.term(sign)
		if err != nil {
			return nil, err
		}
		terms = append(terms, more...)
	}
}

// term reads numbers, strings and sums in brackets that are multiplied together.
func (f *formula) term(sign complex128) ([]product, error) {
	terms := []product{{coeff: sign}}
	numbers, strings := f.numbers, f.strings
	for first := true; ; first = false {
		spaced := f.startsWith(" \t")
		f.skipSpace()
		hasNumber, hasString := f.numbers > numbers, f.strings > strings
		bare := hasString && !hasNumber && numbers == 0 && strings == 0
		var op byte
		var scale complex128
		switch {
		case first:
		case f.startsWith("*@/") || f.startsWith(",;:=") && hasNumber != hasString:
			op, f.rest = f.rest[0], f.rest[1:]
			scale = f.signs(0)
			f.separated = f.separated || op == ',' || op == ';'
		case f.startsWith("+-") && spaced && bare && isNumber(f.rest[1:]):
			f.unclear = true
			scale = f.signs(0)
		case f.rest == "" || f.startsWith("+-)]"):
			return terms, nil
		}
		start, before := f.rest, f.strings
		atom, err := f.atom()
		if err != nil {
			return nil, err
		}
		isConstant, multiplied := f.strings == before, op == '*' || op == '@' || op == '/'
		switch {
		case op == '/' && !isConstant:
			return nil, errors.New("only a number can divide")
		case op == '/':
			atom[0].coeff = 1 / atom[0].coeff
		case multiplied || first:
		case isConstant && hasNumber || f.trailing && hasNumber && hasString || op != 0 && !isConstant && hasString:
			f.rest = start
			return nil, fmt.Errorf("%w: terms are joined by + or -, and a number's decimal mark is a point", f.unexpected())
		case isConstant:
			f.trailing = true
		}
		if scale != 0 {
			terms, _ = multiply(terms, []product{{coeff: scale}})
		}
		if terms, err = multiply(terms, atom); err != nil {
			return nil, err
		}
	}
}

func isNumber(s string) bool { return s != "" && text.NumberLength(s) == len(s) }

// maxShared bounds the factors that a sum in brackets takes over from beside it.
const maxShared = 1 << 22

func multiply(left, right []product) ([]product, error) {
	if len(left) > 1 && len(right) > 1 {
		return nil, errors.New("a product of two sums is not read; multiply it out")
	}
	if len(right) > 1 {
		left, right = right, left
	}
	if len(left)*(1+len(right[0].factors)) > maxShared {
		return nil, errors.New("the sum in brackets is too long; multiply it out")
	}
	for i := range left {
		left[i].coeff = times(left[i].coeff, right[0].coeff)
		left[i].factors = append(left[i].factors, right[0].factors...)
	}
	return left, nil
}

// times keeps the sign of a real zero, and makes no NaN of a real infinity.
func times(a, b complex128) complex128 {
	if imag(a) == 0 && imag(b) == 0 {
		return complex(real(a)*real(b), 0)
	}
	return a * b
}

func (f *formula) atom() ([]product, error) {
	if n := text.NumberLength(f.rest); n > 0 {
		f.numbers++
		value, rest, err := readNumber(f.rest, n)
		f.rest = rest
		return []product{{coeff: value}}, err
	}
	if f.startsWith("([") {
		return f.bracket()
	}
	quoted := f.startsWith(`"'`)
	f.rest = strings.TrimLeft(f.rest, `"'`)
	if quoted && text.NumberLength(strings.TrimLeft(f.rest, "+-")) > 0 {
		return f.quotedNumber()
	}
	factors, err := f.word()
	f.rest = strings.TrimLeft(f.rest, `"'`)
	f.strings++
	return []product{{1, factors}}, err
}

func (f *formula) quotedNumber() ([]product, error) {
	end := strings.IndexAny(f.rest+`"`, `"'`)
	value, err := strconv.ParseFloat(f.rest[:end], 64)
	if err != nil {
		return nil, fmt.Errorf("%.40q is not a number", f.rest[:end])
	}
	f.rest = strings.TrimLeft(f.rest[end:], `"'`)
	f.numbers++
	return []product{{coeff: complex(value, 0)}}, nil
}

// readNumber reads the number of n bytes that starts s, and Python's j after it.
func readNumber(s string, n int) (value complex128, rest string, err error) {
	x, err := strconv.ParseFloat(s[:n], 64)
	if err != nil {
		return 0, "", fmt.Errorf("coefficient %.40q is out of range", s[:n])
	}
	if rest, imaginary := strings.CutPrefix(s[n:], "j"); imaginary {
		return complex(0, x), rest, nil
	}
	return complex(x, 0), s[n:], nil
}

// bracket reads a sum in round brackets, or OpenFermion's string in square ones.
func (f *formula) bracket() ([]product, error) {
	closing := map[byte]string{'(': ")", '[': "]"}[f.rest[0]]
	if f.depth == maxDepth {
		return nil, fmt.Errorf("brackets are nested more than %d deep", maxDepth)
	}
	// The counts start above 0 so that "(Z0 -1)" is a difference, and no row of a table.
	inner := formula{parser: f.parser, rest: f.rest[1:], depth: f.depth + 1, numbers: 1, strings: 1}
	terms, err := inner.sum()
	if err == nil && (inner.sign != 0 || !inner.startsWith(closing) || len(terms) == 0 && closing == ")") {
		err = inner.unexpected()
	}
	if closing == "]" && inner.numbers > 1 {
		err = errors.New("square brackets hold factors such as X0 Y1; a fermion operator must be mapped to qubits first")
	}
	if err != nil {
		return nil, err
	}
	f.bracketed = f.bracketed || isNumber(f.rest[1:len(f.rest)-len(inner.rest)])
	f.rest = inner.rest[1:]
	if closing == "]" || inner.strings > 1 {
		f.strings++
		if len(terms) == 0 {
			terms = []product{{coeff: 1}}
		}
		return terms, nil
	}
	f.numbers++
	for _, t := range terms[1:] {
		terms[0].coeff += t.coeff
	}
	return terms[:1], nil
}

// namedFactor matches a factor as Cirq, PennyLane and papers write it.
var namedFactor = regexp.MustCompile(`^(?:Pauli)?([IXYZ])(?:\((q\([-\d, ]+\))\)|\((\d+)\)|\(wires=\[(\d+)\]\)|\[(\d+)\]|_\{(\d+)\}|_(\d+))`)

// wideIdentity matches PennyLane's identity on no qubits, or on a list of them.
var wideIdentity = regexp.MustCompile(`^I\((\[[\d, ]*\])?\)`)

// cirqQubit returns the digits of the qubit with a name such as "q(5)", or none for no name.
func (r Register) cirqQubit(name string) (string, error) {
	if q, listed := r.Names[name]; listed {
		return strconv.Itoa(q), nil
	}
	digits := strings.Trim(name, "q()")
	if name != "" && (r.Names != nil || !isNumber(digits)) {
		return "", fmt.Errorf("the circuit's \"// Qubits:\" comment lists no qubit %.40s", name)
	}
	return digits, nil
}

// word reads a dense label, or factors with nothing between them.
func (f *formula) word() (factors []Factor, err error) {
	if strings.HasPrefix(f.rest, "I(") {
		if identity := wideIdentity.FindString(f.rest); identity != "" {
			f.rest = f.rest[len(identity):]
			return nil, nil
		}
	}
	end := strings.IndexFunc(f.rest, func(r rune) bool { return (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') })
	if end < 0 {
		end = len(f.rest)
	}
	word, after := f.rest[:end], f.rest[end:]
	if after != "" && strings.IndexByte("([_", after[0]) >= 0 {
		if m := namedFactor.FindStringSubmatch(f.rest); m != nil {
			if m[2], err = f.cirqQubit(m[2]); err != nil {
				return nil, err
			}
			word, after = strings.Join(m[1:], ""), f.rest[len(m[0]):]
		}
	}
	if word == "" {
		return nil, f.unexpected()
	}
	f.rest = after
	if isLabel(word) {
		return f.label(word)
	}
	for s := word; s != ""; {
		pauli, ok := ParsePauli(s[0])
		rest := strings.TrimLeft(s[1:], "0123456789")
		qubit, err := strconv.ParseInt(s[1:len(s)-len(rest)], 10, 32)
		if !ok || err != nil {
			return nil, fmt.Errorf("factor %.40q is not X, Y, Z or I followed by a qubit number", word)
		}
		factors, s = append(factors, pauli.On(int(qubit))), rest
	}
	return factors, nil
}
