package regions

import (
	"hash/fnv"
	"slices"
	"sort"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// A Chunk is one physical allocation, at the addresses where it is mapped.
type Chunk struct {
	device.Buffer
	Handle uintptr // the driver's, on a GPU
	serial uint64  // tells it from other memory that had the same address
}

// Cut divides b into chunks of size bytes, of which the last may be shorter.
func Cut(b device.Buffer, size int) []Chunk {
	var chunks []Chunk
	for off := 0; off < b.Len; off += size {
		chunks = append(chunks, Chunk{Buffer: b.Slice(off, min(size, b.Len-off))})
	}
	return chunks
}

// Extent returns the addresses of one or more chunks that lie end to end.
func Extent(chunks []Chunk) device.Buffer {
	return device.Buffer{Ptr: chunks[0].Ptr, Len: int(chunks[len(chunks)-1].End() - chunks[0].Ptr)}
}

func (r *Region[T]) search(b device.Buffer) (first, end int) {
	first = sort.Search(len(r.chunks), func(i int) bool { return r.chunks[i].End() > b.Ptr })
	end = sort.Search(len(r.chunks), func(i int) bool { return r.chunks[i].Ptr >= b.End() })
	return first, end
}

// Chunks returns the chunks that b touches, in address order. The slice is the
// region's own, and is good until the region changes.
func (r *Region[T]) Chunks(b device.Buffer) []Chunk {
	first, end := r.search(b)
	return r.chunks[first:end]
}

// covers reports whether there is memory behind all of b.
func (r *Region[T]) covers(b device.Buffer) bool {
	at := b.Ptr
	for _, c := range r.Chunks(b) {
		if c.Ptr > at {
			return false
		}
		at = c.End()
	}
	return at >= b.End()
}

// Identity returns a number that changes when the memory behind b does.
func (r *Region[T]) Identity(b device.Buffer) uint64 {
	h := fnv.New64a()
	for _, c := range r.Chunks(b) {
		h.Write(device.Bytes([]uint64{c.serial}))
	}
	return h.Sum64()
}

// Attach enters chunks that lie end to end in an unbacked part of r.
func (t *Table[T]) Attach(r *Region[T], chunks []Chunk) {
	for i := range chunks {
		chunks[i].serial = t.Serial()
	}
	first, _ := r.search(chunks[0].Buffer)
	r.chunks = slices.Insert(r.chunks, first, chunks...)
}

// Detach forgets the chunks that b touches, and returns them.
func (r *Region[T]) Detach(b device.Buffer) []Chunk {
	first, end := r.search(b)
	chunks := slices.Clone(r.chunks[first:end])
	r.chunks = slices.Delete(r.chunks, first, end)
	return chunks
}

func (t *Table[T]) reservation(b device.Buffer) (*Region[T], error) {
	r := t.Find(b)
	if r == nil || r.Origin != Reserve || b.Len == 0 || b.Ptr%device.Granule != 0 || b.Len%device.Granule != 0 {
		return nil, rules.Invalid("%v is not whole granules of one reservation", b)
	}
	return r, nil
}

// Unbacked returns the reservation that holds b, if b is whole granules with no
// memory behind them.
func (t *Table[T]) Unbacked(b device.Buffer) (*Region[T], error) {
	r, err := t.reservation(b)
	if err != nil {
		return nil, err
	}
	if chunks := r.Chunks(b); len(chunks) > 0 {
		return nil, rules.Invalid("%v is already backed", chunks[0].Buffer)
	}
	return r, nil
}

// Backed returns the reservation that holds b, if b is whole chunks that lie
// end to end.
func (t *Table[T]) Backed(b device.Buffer) (*Region[T], error) {
	r, err := t.reservation(b)
	if err != nil {
		return nil, err
	}
	if !r.covers(b) {
		return nil, rules.Invalid("%v is not all backed", b)
	}
	if whole := Extent(r.Chunks(b)); whole != b {
		return nil, rules.Invalid("%v is only part of the chunks at %v", b, whole)
	}
	return r, nil
}

// A Remapping is a checked call of [device.Device.Remap].
type Remapping[T any] struct {
	Target  *Region[T]
	Sources []*Region[T] // one for each buffer of the call
	Chunks  []Chunk      // at their new addresses
}

// PlanRemap checks the arguments of a remapping, and changes nothing.
func (t *Table[T]) PlanRemap(to device.Ptr, from []device.Buffer) (m Remapping[T], err error) {
	sorted := slices.Clone(from)
	sort.Slice(sorted, func(i, j int) bool { return sorted[i].Ptr < sorted[j].Ptr })
	target := device.Buffer{Ptr: to}
	for i, b := range from {
		if i > 0 && sorted[i].Overlaps(sorted[i-1]) {
			return m, rules.Invalid("%v and %v overlap", sorted[i-1], sorted[i])
		}
		source, err := t.Backed(b)
		if err != nil {
			return m, err
		}
		m.Sources = append(m.Sources, source)
		for _, c := range source.Chunks(b) {
			c.Ptr = target.End()
			target.Len += c.Len
			m.Chunks = append(m.Chunks, c)
		}
	}
	m.Target, err = t.Unbacked(target)
	return m, err
}
