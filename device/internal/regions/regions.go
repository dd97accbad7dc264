// Package regions keeps track of the address ranges that a device has handed
// out, and checks calls against them, so that all devices refuse alike.
package regions

import (
	"fmt"
	"slices"
	"sort"

	"github.com/rankwire/rankwire/device"
)

// Origin is the name of the call that made a region.
type Origin string

// The origins of regions.
const (
	Alloc       Origin = "Alloc"
	Reserve     Origin = "Reserve"
	AllocPinned Origin = "AllocPinned"
)

// A Region is the result of one call.
type Region[T any] struct {
	device.Buffer
	Origin Origin
	Data   T
	chunks []Chunk // by address; any region but a reservation is one chunk
}

// A Table is a set of disjoint regions. The caller synchronises it.
type Table[T any] struct {
	regions []*Region[T] // by address
	serial  uint64
}

// Serial returns a number that it has not returned before, and never 0.
func (t *Table[T]) Serial() uint64 {
	t.serial++
	return t.serial
}

// Add enters a new region.
func (t *Table[T]) Add(b device.Buffer, origin Origin, data T) *Region[T] {
	r := &Region[T]{Buffer: b, Origin: origin, Data: data}
	if origin != Reserve {
		t.Attach(r, []Chunk{{Buffer: b}})
	}
	t.regions = slices.Insert(t.regions, t.search(b.Ptr), r)
	return r
}

// Remove forgets a region.
func (t *Table[T]) Remove(r *Region[T]) {
	i := t.search(r.Ptr)
	t.regions = slices.Delete(t.regions, i, i+1)
}

// Regions returns a copy of the list of regions.
func (t *Table[T]) Regions() []*Region[T] { return slices.Clone(t.regions) }

func (t *Table[T]) search(p device.Ptr) int {
	return sort.Search(len(t.regions), func(i int) bool { return t.regions[i].End() > p })
}

// Find returns the region that holds all of b, or nil.
func (t *Table[T]) Find(b device.Buffer) *Region[T] {
	if i := t.search(b.Ptr); i < len(t.regions) && t.regions[i].Contains(b) {
		return t.regions[i]
	}
	return nil
}

// IsPinned reports whether p is part of a pinned region.
func (t *Table[T]) IsPinned(p []byte) bool {
	r := t.Find(device.Mapped(p))
	return r != nil && r.Origin == AllocPinned
}

// Exact returns the region that is exactly b.
func (t *Table[T]) Exact(b device.Buffer, origin Origin) (*Region[T], error) {
	if r := t.Find(b); r != nil && r.Buffer == b && r.Origin == origin {
		return r, nil
	}
	return nil, fmt.Errorf("%w: %v is not a live result of %s", device.ErrInvalid, b, origin)
}

// Usable returns the region that holds b, if memory is behind all of b.
func (t *Table[T]) Usable(b device.Buffer) (*Region[T], error) {
	r := t.Find(b)
	if r == nil {
		return nil, fmt.Errorf("%w: %v is not within one live allocation", device.ErrInvalid, b)
	}
	if !r.covers(b) {
		return nil, fmt.Errorf("%w: %v is reserved, but not all backed", device.ErrInvalid, b)
	}
	return r, nil
}
