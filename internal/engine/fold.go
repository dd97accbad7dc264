package engine

import (
	"fmt"
	"runtime/debug"
)

// fold reduces a piece of a receive's message, from an offset on, into its buffer.
func (o *op) fold(at int, piece []byte) {
	size := o.parent.elemSize
	if len(piece) == o.size {
		o.foldWhole(0, piece)
		return
	}
	if cut := len(o.carry); cut > 0 {
		n := min(size-cut, len(piece))
		if o.carry = append(o.carry, piece[:n]...); len(o.carry) < size {
			return
		}
		o.foldWhole(at-cut, o.carry)
		at, piece, o.carry = at+n, piece[n:], nil
	}
	n := len(piece) / size * size
	o.foldWhole(at, piece[:n])
	if n < len(piece) {
		o.rare, o.carry = true, append(o.carried[:0], piece[n:]...)
	}
}

func (o *op) foldWhole(at int, piece []byte) {
	a, b := o.with[at:][:len(piece)], piece
	if o.left {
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

// combineGuarded turns a panic into an error: it may come on any goroutine, and
// with the lock held.
func (r *run) combineGuarded(dst, a, b []byte) {
	defer func() {
		if p := recover(); p != nil && r.fault == nil {
			r.fault = fmt.Errorf("the operator of %s panicked: %v\n%s", r.name.Text, p, debug.Stack())
		}
	}()
	r.kernel(dst, a, b)
}
