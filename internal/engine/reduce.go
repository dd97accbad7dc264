package engine

import (
	"fmt"
	"runtime/debug"

	"github.com/rankwire/rankwire/internal/layout"
)

// combineBytes is how much of a strided operand is packed at a time, to stay in the nearest cache.
const combineBytes = 8 << 10

// reducePiece reduces a piece of a receive's message, from an offset on, into its buffer.
func (o *op) reducePiece(at int, piece []byte) {
	if len(piece) == o.size {
		o.reduceElements(0, piece)
		return
	}
	size := o.parent.elemSize
	if have := len(o.partial); have > 0 {
		n := min(size-have, len(piece))
		o.partial = append(o.partial, piece[:n]...)
		if len(o.partial) < size {
			return
		}
		o.reduceElements(at-have, o.partial)
		o.table.buffers.Put(o.partial)
		at, piece, o.partial = at+n, piece[n:], nil
	}
	n := len(piece) / size * size
	o.reduceElements(at, piece[:n])
	if n < len(piece) {
		o.hasRare, o.partial = true, append(o.table.buffers.Get(size)[:0], piece[n:]...)
	}
}

func (o *op) reduceElements(at int, piece []byte) {
	if o.parent.piecewise {
		o.reduceRegions(at, piece)
		return
	}
	a, b := o.operand[at:][:len(piece)], piece
	if o.messageLeft {
		a, b = b, a
	}
	o.parent.combine(o.buf[at:][:len(piece)], a, b)
}

func (o *op) reduceRegions(at int, piece []byte) {
	to := layout.Plain(o.buf)
	if o.strided() {
		to = o.region
	}
	a, b := o.operands.Slice(at, len(piece)), layout.Plain(piece)
	if o.messageLeft {
		a, b = b, a
	}
	o.parent.combineRegions(to.Slice(at, len(piece)), a, b)
}

// combineRegions is combine for data that may be strided.
func (r *run) combineRegions(dst, a, b layout.Region) {
	half := len(r.pieces) / 2
	for at := 0; at < dst.Len && r.fault == nil; at += half {
		n := min(half, dst.Len-at)
		first, second := r.pieces[:n], r.pieces[half:][:n]
		if dst.Layout == nil {
			r.combine(dst.Memory[at:][:n], packed(&a, at, first), packed(&b, at, second))
		} else {
			r.combine(second, packed(&a, at, first), packed(&b, at, second))
			dst.Unpack(at, second)
		}
	}
}

// packed returns as many bytes of a region as some room has, and uses that only if they are strided.
func packed(data *layout.Region, at int, room []byte) []byte {
	if data.Layout == nil {
		return data.Memory[at:][:len(room)]
	}
	data.Pack(room, at)
	return room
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
