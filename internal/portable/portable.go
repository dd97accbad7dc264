// Package portable lets an error keep its identity on other ranks, so that
// errors.Is finds there the sentinels that the original wraps.
//
// A sentinel's address means nothing in another process, so it is identified by
// a hash of its type and its text. No list of sentinels is needed, and those of
// users and of the standard library work too.
package portable

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"slices"
	"strings"
)

// These bound an encoded error, which may go to every rank.
const (
	maxText    = 16 << 10
	maxWrapped = 256
)

// indirect lists the sentinels that errors of the standard library match
// through an Is method, without wrapping them.
var indirect = []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, errors.ErrUnsupported, context.Canceled, context.DeadlineExceeded}

// An Error stands for an error on another rank. It travels as msgpack.
type Error struct {
	Text  string   `msgpack:"text"`
	Wraps []uint64 `msgpack:"wraps"` // the identity of each error in the original's tree
}

// Encode returns the form of err that travels, or nil for nil.
func Encode(err error) *Error {
	if err == nil {
		return nil
	}
	e := &Error{Text: err.Error()}
	switch {
	case e.Text == "":
		e.Text = fmt.Sprintf("%T", err)
	case len(e.Text) > maxText:
		e.Text = strings.ToValidUTF8(e.Text[:maxText], "") + "..."
	}
	for _, sentinel := range indirect {
		if errors.Is(err, sentinel) {
			e.add(identity(sentinel))
		}
	}
	e.addTree(err)
	return e
}

// addTree adds the innermost errors first: they are the sentinels, and must not
// be the ones that the limit leaves out.
func (e *Error) addTree(err error) {
	if err == nil || len(e.Wraps) == maxWrapped {
		return
	}
	switch err := err.(type) { //nolint:errorlint // this is the walk that errors.As makes
	case *Error:
		for _, id := range err.Wraps {
			e.add(id)
		}
	case interface{ Unwrap() error }:
		e.addTree(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			e.addTree(inner)
		}
	}
	e.add(identity(err))
}

func (e *Error) add(id uint64) {
	if len(e.Wraps) < maxWrapped && !slices.Contains(e.Wraps, id) {
		e.Wraps = append(e.Wraps, id)
	}
}

func identity(err error) uint64 {
	h := fnv.New64a()
	fmt.Fprintf(h, "%T %s", err, err.Error())
	return h.Sum64()
}

func (e *Error) Error() string { return e.Text }

// Is reports whether the original matched target.
func (e *Error) Is(target error) bool { return slices.Contains(e.Wraps, identity(target)) }
