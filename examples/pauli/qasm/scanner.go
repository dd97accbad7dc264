package qasm

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rankwire/rankwire/examples/pauli/internal/text"
)

type tokenKind uint8

const (
	endOfFile tokenKind = iota
	name
	number
	quoted
	symbol
	physical // a qubit such as $3
	pragma   // #pragma
)

// A scanner holds the current token. The first error sticks and ends the input,
// so that the parser's loops need only watch for the end of the file.
type scanner struct {
	file     string
	rest     string
	kind     tokenKind
	text     string
	line     int // of the current token
	lastLine int // of the one before
	version  int // 2 or 3, or 0 if the file does not say
	err      *Error
}

func (s *scanner) failAt(line int, format string, args ...any) {
	if s.err == nil {
		s.err = &Error{File: s.file, Line: line, Cause: fmt.Sprintf(format, args...)}
	}
	s.rest, s.kind, s.text = "", endOfFile, ""
}

func (s *scanner) fail(format string, args ...any) { s.failAt(s.line, format, args...) }

func (s *scanner) more() bool { return s.kind != endOfFile }

// nameLength returns the length of the identifier that starts s, or 0.
func nameLength(s string) (n int) {
	for n < len(s) {
		if c := s[n]; (c|0x20)-'a' < 26 || c == '_' || n > 0 && c-'0' < 10 {
			n++
			continue
		} else if c < utf8.RuneSelf {
			break
		}
		r, size := utf8.DecodeRuneInString(s[n:])
		if !unicode.IsLetter(r) && !unicode.Is(unicode.Nl, r) {
			break
		}
		n += size
	}
	return n
}

func (s *scanner) next() {
	s.lastLine = s.line
	s.skipSpace()
	if s.rest == "" {
		s.kind, s.text, s.line = endOfFile, "", s.lastLine
		return
	}
	n := 1
	switch c := s.rest[0]; c {
	case '-', '+', '*', '/', '=':
		s.kind, n = symbol, s.operatorLength()
	case ';', ',', '(', ')', '[', ']', '{', '}', '^', '%', ':', '@', '<', '>', '!', '&', '|', '~':
		s.kind = symbol
	case '$':
		s.kind, n = physical, len(s.rest)-len(strings.TrimLeft(s.rest[1:], "0123456789"))
	case '#':
		if !strings.HasPrefix(s.rest, "#pragma") {
			s.fail("unexpected character '#': a comment starts with //")
			return
		}
		s.kind, n = pragma, len("#pragma")
	case '"', '\'':
		s.kind, n = quoted, strings.IndexAny(s.rest[1:], s.rest[:1]+"\n")+2
		if n == 1 || s.rest[n-1] != c {
			s.fail("the quoted name has no closing quote")
			return
		}
	default:
		s.kind, n = name, nameLength(s.rest)
		if n == 0 {
			s.kind, n = number, text.NumberLength(s.rest)
		}
		if n == 0 {
			r, _ := utf8.DecodeRuneInString(s.rest)
			s.fail("unexpected character %q", r)
			return
		}
	}
	s.text, s.rest = s.rest[:n], s.rest[n:]
}

func (s *scanner) operatorLength() int {
	switch s.rest[:min(2, len(s.rest))] {
	case "->", "**", "+=", "-=", "*=", "/=", "==":
		return 2
	case "++":
		if s.version == 3 {
			return 2
		}
	}
	return 1
}

func (s *scanner) skipSpace() {
	for s.rest != "" {
		switch c := s.rest[0]; {
		case c == '\n':
			s.line++
			s.rest = s.rest[1:]
		case c == ' ' || c == '\t' || c == '\f' || c == '\v':
			s.rest = s.rest[1:]
		case c != '/':
			return
		case strings.HasPrefix(s.rest, "//"):
			_, s.rest, _ = strings.Cut(s.rest, "\n")
			s.line++
		case strings.HasPrefix(s.rest, "/*"):
			comment, rest, closed := strings.Cut(s.rest[2:], "*/")
			if !closed {
				s.fail("the comment has no closing */")
				return
			}
			s.line += strings.Count(comment, "\n")
			s.rest = rest
		default:
			return
		}
	}
}

// restOfLine consumes the current token and returns what follows it on its line.
func (s *scanner) restOfLine() string {
	line, _, _ := strings.Cut(s.rest, "\n")
	s.rest = s.rest[len(line):]
	s.next()
	return line
}

// skipTo consumes tokens up to and including the bracket that closes an open one.
func (s *scanner) skipTo(opening, closing string) {
	for depth := 0; s.more() && (depth > 0 || s.text != closing); {
		switch {
		case s.kind == pragma:
			s.restOfLine()
			continue
		case s.text == opening:
			depth++
		case s.text == closing:
			depth--
		}
		s.next()
	}
	s.expect(closing[0])
}

// acceptText consumes the current token if it is the given word or operator.
func (s *scanner) acceptText(token string) bool {
	if s.text != token {
		return false
	}
	s.next()
	return true
}

// accept consumes the current token if it is the given symbol.
func (s *scanner) accept(c byte) bool {
	if s.kind != symbol || len(s.text) != 1 || s.text[0] != c {
		return false
	}
	s.next()
	return true
}

// expect consumes a symbol. A missing one is blamed on the token before it.
func (s *scanner) expect(c byte) {
	if !s.accept(c) {
		s.failAt(s.lastLine, "expected %q, found %s", string(c), s.found())
	}
}

func (s *scanner) found() string {
	if !s.more() {
		return "the end of the file"
	}
	return fmt.Sprintf("%.40q", s.text)
}

// take consumes and returns a token of the given kind.
func (s *scanner) take(kind tokenKind, what string) string {
	if s.kind != kind {
		s.fail("expected %s, found %s", what, s.found())
	}
	token := s.text
	s.next()
	return token
}
