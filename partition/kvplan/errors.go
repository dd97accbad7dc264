package kvplan

import (
	"errors"
	"fmt"
)

// Every error from this package wraps one of these.
var (
	// ErrLayout means that a shape, contract or route is malformed, or that the
	// two sides cannot be joined: their element types differ, for example.
	ErrLayout = errors.New("bad cache layout")
	// ErrManifest means that a manifest disagrees with its contract's groups, or
	// in length with its tokens or with the other side.
	ErrManifest = errors.New("manifest mismatch")
	// ErrPosition means that a selection names a position past the manifest.
	ErrPosition = errors.New("position outside the manifest")
	// ErrOwner means that a route has no valid owner for a sharded group.
	ErrOwner = errors.New("no owner decision")
	// ErrUnknownField means that one side lacks a field that is to be copied.
	ErrUnknownField = errors.New("unknown field")
	// ErrStride means that a source row stride is below the row width.
	ErrStride = errors.New("row stride below the row width")
	// ErrAddress means that an address overflows, or leaves its field or buffer.
	ErrAddress = errors.New("address out of range")
	// ErrOverlap means that two copies would write the same byte.
	ErrOverlap = errors.New("overlapping writes")
	// ErrIncomplete means that a request's steps left part of it out.
	ErrIncomplete = errors.New("incomplete transfer")
)

func errorf(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
}
