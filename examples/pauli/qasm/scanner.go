package qasm

import (
	"fmt"
	"strconv"
	"strings"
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

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 || c == '_' }

func (s *scanner) next() {
	s.lastLine = s.line
	s.skipSpace()
	if s.rest == "" {
		s.kind, s.text, s.line = endOfFile, "", s.lastLine
		return
	}
	n := 1
	switch c := s.rest[0]; c {
	case '-':
		if s.kind = symbol; strings.HasPrefix(s.rest, "->") {
			n = 2
		}
	case ';', ',', '(', ')', '[', ']', '{', '}', '+', '*', '/', '^', '=':
		s.kind = symbol
	case '"', '\'':
		s.kind, n = quoted, strings.IndexAny(s.rest[1:], s.rest[:1]+"\n")+2
		if n == 1 || s.rest[n-1] != c {
			s.fail("the quoted name has no closing quote")
			return
		}
	default:
		if isLetter(c) {
			for s.kind = name; n < len(s.rest) && (isLetter(s.rest[n]) || s.rest[n]-'0' < 10); {
				n++
			}
		} else if s.kind, n = number, text.NumberLength(s.rest); n == 0 {
			r, _ := utf8.DecodeRuneInString(s.rest)
			s.fail("unexpected character %q", r)
			return
		}
	}
	s.text, s.rest = s.rest[:n], s.rest[n:]
}

func (s *scanner) skipSpace() {
	for s.rest != "" {
		switch c := s.rest[0]; {
		case c == '\n':
			s.line++
			fallthrough
		case c == ' ' || c == '\t' || c == '\f' || c == '\v':
			s.rest = s.rest[1:]
		case strings.HasPrefix(s.rest, "//"):
			_, s.rest, _ = strings.Cut(s.rest, "\n")
			s.line++
		default:
			return
		}
	}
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

// index reads "N]", which follows a register's name and "[".
func (s *scanner) index() int {
	token := s.take(number, "a whole number")
	n, err := strconv.ParseUint(token, 10, 31)
	if err != nil {
		s.failAt(s.lastLine, "%.40q is not a whole number below 2^31", token)
	}
	s.expect(']')
	return int(n)
}
