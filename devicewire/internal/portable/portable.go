// Package portable lets an error keep its identity on other ranks.
package portable

import "errors"

// A Set lists up to 64 sentinel errors, alike on all ranks.
type Set []error

// Encode returns a bit for each sentinel that err wraps.
func (s Set) Encode(err error) (wraps uint64) {
	for i, sentinel := range s {
		if errors.Is(err, sentinel) {
			wraps |= 1 << i
		}
	}
	return wraps
}

// Decode returns an error with the given text that wraps the encoded sentinels.
func (s Set) Decode(text string, wraps uint64) error {
	e := &remoteError{text: text}
	for i, sentinel := range s {
		if wraps&(1<<i) != 0 {
			e.wrapped = append(e.wrapped, sentinel)
		}
	}
	return e
}

type remoteError struct {
	text    string
	wrapped []error
}

func (e *remoteError) Error() string   { return e.text }
func (e *remoteError) Unwrap() []error { return e.wrapped }
