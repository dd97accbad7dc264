package collective

import (
	"cmp"
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/layout"
)

// Layout picks elements of a slice by their indices, in some order. It does not depend on
// the slice or its type, never changes, and is safe to share. Make one once and use it in
// every step. The zero Layout picks nothing.
//
// A Layout that was made from bad arguments fails every call that uses it with [ErrArgument].
type Layout struct {
	runs  *layout.Layout
	parts []int // the length of each, if it was made of parts
	err   error
}

// maxIndex keeps all arithmetic on indices from overflowing.
const maxIndex = 1 << 56

var noRuns = layout.Run(0, 0)

func badLayout(format string, args ...any) Layout {
	return Layout{err: fault.Argumentf(format, args...)}
}

// Range picks n elements from start on.
func Range(start, n int) Layout {
	if start < 0 || n < 0 || start > maxIndex || n > maxIndex-start {
		return badLayout("Range(%d, %d) is negative or too large", start, n)
	}
	return Layout{runs: layout.Run(start, n)}
}

// Strided picks count runs of length elements each. The first begins at start, and each
// further one stride later, or earlier if that is negative. Column j of a matrix is
// Strided(j, rows, 1, columns).
func Strided(start, count, length, stride int) Layout {
	if count == 0 {
		return Layout{}
	}
	limit := maxIndex / max(count, 1)
	if start < 0 || count < 0 || length < 0 || start > maxIndex || length > limit || stride > limit || stride < -limit || start+(count-1)*stride < 0 {
		return badLayout("Strided(%d, %d, %d, %d) has a negative count or index, or is too large", start, count, length, stride)
	}
	return Layout{runs: layout.Repeat(layout.Run(0, length), start, count, stride)}
}

// Block picks a block of an array of some shape whose last index varies fastest: count[d]
// elements from start[d] on, in each dimension d. A face is a block with one count of 1.
func Block(shape, start, count []int) Layout {
	if len(start) != len(shape) || len(count) != len(shape) {
		return badLayout("a block at %v of %v has other dimensions than its array of %v", start, count, shape)
	}
	size := 1
	for d, n := range shape {
		if n < 0 || n > maxIndex/size {
			return badLayout("an array of %v has a negative extent, or is too large", shape)
		}
		if start[d] < 0 || count[d] < 0 || count[d] > n-start[d] {
			return badLayout("a block at %v of %v does not lie in an array of %v", start, count, shape)
		}
		size *= max(n, 1)
	}
	return Layout{runs: layout.Block(shape, start, count)}
}

// Indexed picks the elements with the given indices, which it copies.
func Indexed(indices []int) Layout {
	for i, index := range indices {
		if index < 0 || index >= maxIndex {
			return badLayout("entry %d of an indexed list is %d", i, index)
		}
	}
	return Layout{runs: layout.Place(layout.Run(0, 1), indices)}
}

// Parts picks the elements of some layouts, one layout after another. Where a call needs a
// block for each rank or neighbour, those are its blocks.
func Parts(parts ...Layout) Layout {
	runs, lengths, total := make([]*layout.Layout, len(parts)), make([]int, len(parts)), 0
	for i, part := range parts {
		if part.err != nil {
			return part
		}
		runs[i], lengths[i] = part.orEmpty(), part.Len()
		total += part.Len()
		if total > maxIndex {
			return badLayout("the parts of a layout are too large")
		}
	}
	return Layout{runs: layout.Concat(runs...), parts: lengths}
}

// Displaced is the [Parts] whose part i is counts[i] elements from displacements[i] on.
func Displaced(counts, displacements []int) Layout {
	if len(counts) != len(displacements) {
		return badLayout("%d counts have %d displacements", len(counts), len(displacements))
	}
	parts := make([]Layout, len(counts))
	for i, n := range counts {
		parts[i] = Range(displacements[i], n)
	}
	return Parts(parts...)
}

func (l Layout) orEmpty() *layout.Layout { return cmp.Or(l.runs, noRuns) }

// Len returns how many elements the layout picks.
func (l Layout) Len() int { return l.orEmpty().Size() }

// Err says what was wrong with the arguments that the layout was made from, or is nil.
func (l Layout) Err() error { return l.err }

// View is the elements of a slice that a [Layout] picks. A call treats it as a slice of just
// those elements, in that order, and touches no other. So the other side of a call may have
// another layout. A View that is written to must not pick an element twice.
type View[T any] struct {
	data   []T
	layout Layout
	whole  bool
}

// ViewOf returns the elements of data that l picks. It copies and allocates nothing.
func ViewOf[T any](data []T, l Layout) View[T] { return View[T]{data: data, layout: l} }

// Whole returns the View of all of data.
func Whole[T any](data []T) View[T] { return View[T]{data: data, whole: true} }

// Len returns the number of elements.
func (v View[T]) Len() int {
	if v.whole {
		return len(v.data)
	}
	return v.layout.Len()
}

// length stands for the view in package call, until [call.Spread].
func (v View[T]) length() call.Buffer { return call.Buffer{Len: v.Len()} }

// source checks a view that is read.
func (v View[T]) source() (layout.Region, error) {
	t := typeOf[T]()
	switch {
	case !t.Valid():
		return layout.Region{}, engine.Unfit(t)
	case v.whole || v.layout.err != nil:
		return layout.Plain(bytesOf(v.data)), v.layout.err
	}
	runs, size := v.layout.orEmpty(), int(unsafe.Sizeof(v.data[0]))
	if runs.Size() > maxIndex/size {
		return layout.Region{}, fault.Argumentf("a layout of %d elements is too large", runs.Size())
	}
	region, fits := runs.Over(bytesOf(v.data), size)
	if !fits {
		_, high := runs.Bounds()
		return region, fault.Argumentf("a layout picks index %d of a slice of length %d", high-1, len(v.data))
	}
	return region, nil
}

// destination checks a view that is written.
func (v View[T]) destination() (layout.Region, error) {
	region, err := v.source()
	if err == nil && region.Layout != nil && !region.Layout.Distinct() {
		err = fault.Argumentf("the layout of a destination picks an element twice")
	}
	return region, err
}

// regionsOf checks the two views of a call.
func regionsOf[T any](dst, src View[T]) (to, from layout.Region, err error) {
	to, dstErr := dst.destination()
	from, srcErr := src.source()
	return to, from, cmp.Or(dstErr, srcErr)
}

// CopyView copies src to dst within this rank. They have the same length, and may overlap.
// With [Whole] on one side, it packs or unpacks.
func CopyView[T any](dst, src View[T]) error {
	to, from, err := regionsOf(dst, src)
	if err == nil && to.Len != from.Len {
		err = fault.Argumentf("dst has %d elements, and src %d", dst.Len(), src.Len())
	}
	if err != nil {
		return &OpError{Op: "CopyView", Peer: -1, Err: err}
	}
	if layout.Overlap(to, from) {
		packed := make([]byte, from.Len)
		from.Pack(packed, 0)
		from = layout.Plain(packed)
	}
	layout.Copy(to, from)
	return nil
}
