// Package typemap describes MPI's datatypes: where their bytes lie, which basic types those
// hold, how they are reduced, and how they are written in external32. It is pure.
//
// A type costs as much as its description, however much data it describes. Addresses count in
// bytes from a base, and may be negative, or absolute as with MPI_BOTTOM.
package typemap

import (
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/layout"
)

// Type is an immutable type map. Any number of threads may use one.
type Type struct {
	size, extent   int
	trueLB, trueUB int
	dense          bool
	element        datatype.Type
	lb, ub         bound
	align          int
	one            *layout.Layout // of one element
	contents

	name   string // of a predefined type
	scalar scalar // of a predefined type that is no pair

	// The layouts of the counts that were used last.
	recent [8]atomic.Pointer[counted]
	misses atomic.Uint32
}

// counted is where some elements lie: from the base, and from their lowest byte.
type counted struct {
	count         int
	layout, moved *layout.Layout
}

// Size is the bytes of data in one element.
func (t *Type) Size() int { return t.size }

// Extent is the distance from one element to the next.
func (t *Type) Extent() int { return t.extent }

// LB is the lower bound.
func (t *Type) LB() int { return t.lb.at }

// TrueLB is where the lowest byte of data lies.
func (t *Type) TrueLB() int { return t.trueLB }

// TrueExtent is the distance from the lowest byte of data to the end of the highest.
func (t *Type) TrueExtent() int { return t.trueUB - t.trueLB }

// Dense reports whether any count of elements is one run that starts at TrueLB.
func (t *Type) Dense() bool { return t.dense }

// Constant is MPI's name for a predefined type, and empty for any other.
func (t *Type) Constant() string { return t.name }

// Alignment is that of the strictest basic type.
func (t *Type) Alignment() int { return t.align }

// Basic is the one predefined type that t is made of, or nil if there are several. A pair
// type counts as one.
func (t *Type) Basic() *Type { return t.basic }

// Element is the engine's type for Basic if that is a plain scalar, and otherwise bytes.
func (t *Type) Element() datatype.Type { return t.element }

// Fits reports whether the size and the addresses of count elements can be computed. The
// methods that take a count trust that they can.
func (t *Type) Fits(count int) bool {
	const small = 1 << 30
	return uint(count|t.size|t.extent|t.trueLB|t.trueUB) < small || t.fitsLarge(count)
}

func (t *Type) fitsLarge(count int) bool {
	var c checked
	c.mul(count, t.size)
	c.sub(c.spread(t.trueLB, t.trueUB, count, t.extent))
	return count >= 0 && !c.overflow
}

// Layout is where count elements lie, in bytes from their base.
func (t *Type) Layout(count int) *layout.Layout {
	if count == 1 {
		return t.one
	}
	return t.counted(count).layout
}

func (t *Type) counted(count int) *counted {
	for i := range t.recent {
		if c := t.recent[i].Load(); c != nil && c.count == count {
			return c
		}
	}
	c := &counted{count: count, layout: repeat(t.one, 0, count, t.extent)}
	c.moved = c.layout
	if low, _ := c.layout.Bounds(); low != 0 {
		c.moved = repeat(t.one, -low, count, t.extent)
	}
	t.recent[int(t.misses.Add(1)-1)%len(t.recent)].Store(c)
	return c
}

// Run is the memory of count elements of a dense type.
func (t *Type) Run(base unsafe.Pointer, count int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(base, t.trueLB)), count*t.size)
}

// Region is the memory of count elements at an address, with no layout if it is one run. The
// base may be nil, as long as the data does not then start at address zero.
func (t *Type) Region(base unsafe.Pointer, count int) layout.Region {
	return t.region(base, count, (*Type).scattered)
}

// region takes the slow case as a parameter, because the compiler counts a call of one as cheap
// enough to inline.
func (t *Type) region(base unsafe.Pointer, count int, scattered func(*Type, unsafe.Pointer, int) layout.Region) layout.Region {
	if t.dense {
		return layout.Plain(t.Run(base, count))
	}
	return scattered(t, base, count)
}

func (t *Type) scattered(base unsafe.Pointer, count int) layout.Region {
	c := t.counted(count)
	low, high := c.layout.Bounds()
	region, _ := c.moved.Over(unsafe.Slice((*byte)(unsafe.Add(base, low)), high-low), 1)
	return region
}

// Within is the Region of count elements in Go's memory, which starts at an offset from their base
// and holds all their data.
func (t *Type) Within(memory []byte, offset, count int) layout.Region {
	c := t.counted(count)
	low, high := c.layout.Bounds()
	region, _ := c.moved.Over(memory[low-offset:high-offset], 1)
	return region
}

// Footprint is where count elements lie from their lowest byte on, and where that is from their base.
func (t *Type) Footprint(count int) (l *layout.Layout, low int) {
	c := t.counted(count)
	low, _ = c.layout.Bounds()
	return c.moved, low
}

// isRun reports whether one element is one run.
func (t *Type) isRun() bool { return t.one.Ascending() && t.size == t.TrueExtent() }
