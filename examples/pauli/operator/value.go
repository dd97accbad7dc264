package operator

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/internal/text"
)

// A value is a literal of Python or JSON. One reader serves both, since Python's
// has complex numbers, tuples and calls that no JSON decoder takes.
type value struct {
	kind   valueKind
	line   int
	number complex128
	text   string  // a string, or the name of what is called
	items  []value // of a list, a tuple, a dictionary or a call
	key    *value  // in a dictionary, or of a keyword argument
}

type valueKind uint8

const (
	numberValue valueKind = iota
	stringValue
	listValue
	dictValue
	callValue
	nameValue
)

// field returns the item whose key is one of the names, or nil.
func (v *value) field(names ...string) *value {
	for i := range v.items {
		for _, name := range names {
			if key := v.items[i].key; key != nil && strings.EqualFold(key.text, name) {
				return &v.items[i]
			}
		}
	}
	return nil
}

type valueReader struct {
	rest  string
	line  *int
	depth int
}

func (r *valueReader) skipSpace() {
	for r.rest != "" {
		switch r.rest[0] {
		case '\n':
			*r.line++
		case '#':
			comment, _, _ := strings.Cut(r.rest, "\n")
			r.rest = r.rest[len(comment):]
			continue
		case ' ', '\t':
		default:
			return
		}
		r.rest = r.rest[1:]
	}
}

func (r *valueReader) accept(set string) bool {
	r.skipSpace()
	if r.rest == "" || strings.IndexByte(set, r.rest[0]) < 0 {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *valueReader) unexpected() error {
	switch {
	case r.rest == "":
		return errors.New("the text ends before its brackets close")
	case strings.HasPrefix(r.rest, "..."):
		return errors.New("the printed list leaves out terms (...); write it with to_list()")
	}
	return fmt.Errorf("unexpected %.20q", strings.TrimSpace(r.rest))
}

func (r *valueReader) value() (v value, err error) {
	r.skipSpace()
	v.line = *r.line
	name := r.rest[:len(r.rest)-len(strings.TrimLeftFunc(r.rest, isNamePart))]
	start := r.rest
	switch {
	case r.accept(`"'`):
		end := strings.IndexAny(r.rest, start[:1]+"\n")
		if end < 0 || r.rest[end] == '\n' {
			return v, errors.New("a string has no closing quote")
		}
		v.kind, v.text, r.rest = stringValue, r.rest[:end], r.rest[end+1:]
	case r.accept("["):
		v.kind = listValue
		v.items, _, err = r.items("]")
	case r.accept("{"):
		v.kind = dictValue
		v.items, _, err = r.items("}")
	case r.accept("("):
		var comma bool
		v.kind = listValue
		if v.items, comma, err = r.items(")"); len(v.items) == 1 && !comma {
			return v.items[0], err
		}
	case name != "" && name[0] > '9':
		v.kind, v.text, r.rest = nameValue, name, r.rest[len(name):]
		if r.accept("(") {
			v.kind = callValue
			v.items, _, err = r.items(")")
		}
	default:
		v.number, err = r.number()
	}
	return v, err
}

func isNamePart(r rune) bool {
	return r|0x20 >= 'a' && r|0x20 <= 'z' || r >= '0' && r <= '9' || r == '_' || r == '.'
}

// number reads a real or complex number, with the spaces that NumPy puts in one.
func (r *valueReader) number() (sum complex128, err error) {
	for part := 0; part < 2; part++ {
		r.skipSpace()
		negative := strings.HasPrefix(r.rest, "-")
		if !r.accept("+-") && part > 0 {
			break
		}
		r.skipSpace()
		n := text.NumberLength(r.rest)
		if n == 0 || part > 0 && !strings.HasPrefix(r.rest[n:], "j") {
			return 0, r.unexpected()
		}
		var x complex128
		if x, r.rest, err = readNumber(r.rest, n); err != nil {
			return 0, err
		}
		if negative {
			x = -x
		}
		sum += x
	}
	return sum, nil
}

// items reads up to a closing bracket, and reports whether it saw a comma.
func (r *valueReader) items(closing string) (items []value, comma bool, err error) {
	if r.depth == maxDepth {
		return nil, false, fmt.Errorf("brackets are nested more than %d deep", maxDepth)
	}
	r.depth++
	defer func() { r.depth-- }()
	for !r.accept(closing) {
		item, err := r.value()
		if err == nil && r.accept(":=") {
			key := item
			item, err = r.value()
			item.key = &key
		}
		if err != nil {
			return nil, false, err
		}
		items = append(items, item)
		if r.accept(",") {
			comma = true
		} else if !strings.HasPrefix(r.rest, closing) {
			return nil, false, r.unexpected()
		}
	}
	return items, comma, nil
}
