package engine

import (
	"fmt"
	"runtime/debug"
)

// partialElement is the start of an element that the end of a piece has cut.
type partialElement struct {
	bytes []byte
	room  [16]byte // enough for all built-in operators
}

// reducePiece reduces a piece of a receive's message, from an offset on, into its buffer.
func (o *op) reducePiece(at int, piece []byte) {
	if len(piece) == o.size {
		o.reduceElements(0, piece)
		return
	}
	size, partial := o.parent.elemSize, &o.partial
	if have := len(partial.bytes); have > 0 {
		n := min(size-have, len(piece))
		partial.bytes = append(partial.bytes, piece[:n]...)
		if len(partial.bytes) < size {
			return
		}
		o.reduceElements(at-have, partial.bytes)
		at, piece, partial.bytes = at+n, piece[n:], nil
	}
	n := len(piece) / size * size
	o.reduceElements(at, piece[:n])
	if n < len(piece) {
		o.hasRare, partial.bytes = true, append(partial.room[:0], piece[n:]...)
	}
}

func (o *op) reduceElements(at int, piece []byte) {
	a, b := o.operand[at:][:len(piece)], piece
	if o.messageLeft {
		a, b = b, a
	}
	o.parent.combine(o.buf[at:][:len(piece)], a, b)
}

func (r *run) combine(dst, a, b []byte) {
	switch {
	case len(dst) == 0:
	case r.foreign:
		r.combineGuarded(dst, a, b)
	default:
		r.kernel(dst, a, b)
	}
}

// combineGuarded turns a panic into an error: it may come on any goroutine, and with the
// lock held.
func (r *run) combineGuarded(dst, a, b []byte) {
	defer func() {
		if p := recover(); p != nil && r.fault == nil {
			r.fault = fmt.Errorf("the operator of %s panicked: %v\n%s", r.name.Text, p, debug.Stack())
		}
	}()
	r.kernel(dst, a, b)
}
