// Package ledger keeps track of the address ranges that a device has handed
// out, and checks calls against them, so that all devices refuse alike.
package ledger

import (
	"fmt"
	"hash/fnv"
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
	// Serials tell memory apart from other memory that had the same address. A
	// reservation has one per granule, 0 where unbacked; other regions have one.
	Serials []uint64
	Data    T
}

// Granules returns the indices of the granules that b touches.
func (r *Region[T]) Granules(b device.Buffer) (first, end int) {
	if r.Origin != Reserve {
		return 0, 1
	}
	return int(b.Ptr-r.Ptr) / device.Granule, (int(b.End()-r.Ptr) + device.Granule - 1) / device.Granule
}

// Granule returns the addresses of granule i of a reservation.
func (r *Region[T]) Granule(i int) device.Buffer { return r.Slice(i*device.Granule, device.Granule) }

// Identity returns a number that changes when the memory behind b does.
func (r *Region[T]) Identity(b device.Buffer) uint64 {
	first, end := r.Granules(b)
	h := fnv.New64a()
	h.Write(device.Bytes(r.Serials[first:end]))
	return h.Sum64()
}

// A Ledger is a set of disjoint regions. The caller synchronises it.
type Ledger[T any] struct {
	regions []*Region[T] // by address
	serial  uint64
}

// Serial returns a number that it has not returned before, and never 0.
func (l *Ledger[T]) Serial() uint64 {
	l.serial++
	return l.serial
}

// Add enters a new region.
func (l *Ledger[T]) Add(b device.Buffer, origin Origin, data T) *Region[T] {
	r := &Region[T]{Buffer: b, Origin: origin, Data: data}
	if origin == Reserve {
		r.Serials = make([]uint64, b.Len/device.Granule)
	} else {
		r.Serials = []uint64{l.Serial()}
	}
	l.regions = slices.Insert(l.regions, l.search(b.Ptr), r)
	return r
}

// Remove forgets a region.
func (l *Ledger[T]) Remove(r *Region[T]) {
	i := l.search(r.Ptr)
	l.regions = slices.Delete(l.regions, i, i+1)
}

// Regions returns a copy of the list of regions.
func (l *Ledger[T]) Regions() []*Region[T] { return slices.Clone(l.regions) }

func (l *Ledger[T]) search(p device.Ptr) int {
	return sort.Search(len(l.regions), func(i int) bool { return l.regions[i].End() > p })
}

// Find returns the region that holds all of b, or nil.
func (l *Ledger[T]) Find(b device.Buffer) *Region[T] {
	if i := l.search(b.Ptr); i < len(l.regions) && l.regions[i].Contains(b) {
		return l.regions[i]
	}
	return nil
}

// IsPinned reports whether p is part of a pinned region.
func (l *Ledger[T]) IsPinned(p []byte) bool {
	r := l.Find(device.Mapped(p))
	return r != nil && r.Origin == AllocPinned
}

// Exact returns the region that is exactly b.
func (l *Ledger[T]) Exact(b device.Buffer, origin Origin) (*Region[T], error) {
	if r := l.Find(b); r != nil && r.Buffer == b && r.Origin == origin {
		return r, nil
	}
	return nil, fmt.Errorf("%w: %v is not a live result of %s", device.ErrInvalid, b, origin)
}

// Usable returns the region that holds b, if memory is behind all of b.
func (l *Ledger[T]) Usable(b device.Buffer) (*Region[T], error) {
	r := l.Find(b)
	if r == nil {
		return nil, fmt.Errorf("%w: %v is not within one live allocation", device.ErrInvalid, b)
	}
	if first, end := r.Granules(b); slices.Contains(r.Serials[first:end], 0) {
		return nil, fmt.Errorf("%w: %v is reserved, but not all backed", device.ErrInvalid, b)
	}
	return r, nil
}

// Reservation returns the reservation that holds b, if b is whole granules
// that are all backed or all unbacked, as asked.
func (l *Ledger[T]) Reservation(b device.Buffer, backed bool) (*Region[T], error) {
	r := l.Find(b)
	if r == nil || r.Origin != Reserve || b.Ptr%device.Granule != 0 || b.Len%device.Granule != 0 {
		return nil, fmt.Errorf("%w: %v is not whole granules of one reservation", device.ErrInvalid, b)
	}
	first, end := r.Granules(b)
	for i := first; i < end; i++ {
		if is := r.Serials[i] != 0; is != backed {
			state := map[bool]string{true: "already", false: "not"}[is]
			return nil, fmt.Errorf("%w: granule %v is %s backed", device.ErrInvalid, r.Granule(i), state)
		}
	}
	return r, nil
}
