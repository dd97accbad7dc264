package arena

import (
	"iter"
	"math/bits"
)

const (
	stepBits = 5 // each power of two is cut into 32 bins
	steps    = 1 << stepBits
	levels   = 64 - 8 - stepBits // lengths are counted in units of the alignment
	probes   = 4
)

// An index finds a span of at least some length in constant time. Spans are
// kept in bins by length, and two levels of bitmaps say which bins hold any.
type index struct {
	levelMap uint64
	stepMap  [levels]uint32
	bins     [levels * steps]*span
}

func binOf(n int) uint {
	units := uint(n) / alignment
	if units < steps {
		return units
	}
	shift := uint(bits.Len(units)) - stepBits - 1
	return shift*steps + units>>shift
}

func (x *index) insert(s *span) {
	bin := binOf(s.len)
	head := x.bins[bin]
	s.index, s.bin, s.binPrev, s.binNext = x, uint16(bin), nil, head
	x.bins[bin] = s
	if head != nil {
		head.binPrev = s
		return
	}
	x.stepMap[bin/steps] |= 1 << (bin % steps)
	x.levelMap |= 1 << (bin / steps % 64)
}

// unfile takes s out of the index that holds it.
func (s *span) unfile() {
	if s.binNext != nil {
		s.binNext.binPrev = s.binPrev
	}
	if s.binPrev != nil {
		s.binPrev.binNext = s.binNext
		return
	}
	x, bin := s.index, uint(s.bin)
	x.bins[bin] = s.binNext
	if s.binNext != nil {
		return
	}
	x.stepMap[bin/steps] &^= 1 << (bin % steps)
	if x.stepMap[bin/steps] == 0 {
		x.levelMap &^= 1 << (bin / steps % 64)
	}
}

// first returns the first span in the lowest occupied bin from bin on, or nil.
func (x *index) first(bin uint) *span {
	level := bin / steps
	if m := x.stepMap[level] >> (bin % steps); m != 0 {
		return x.bins[bin+uint(bits.TrailingZeros32(m))]
	}
	m := x.levelMap >> level >> 1
	if m == 0 {
		return nil
	}
	level += 1 + uint(bits.TrailingZeros64(m))
	return x.bins[level*steps+uint(bits.TrailingZeros32(x.stepMap[level]))]
}

// find returns a span of at least n bytes that is about the smallest, or nil.
// Of the spans in n's own bin, which may be too short, it tries only a few.
func (x *index) find(n int) *span {
	bin := binOf(n)
	for s, i := x.bins[bin], 0; s != nil && i < probes; s, i = s.binNext, i+1 {
		if s.len >= n {
			return s
		}
	}
	return x.first(bin + 1)
}

// from yields every span of at least n bytes, roughly from short to long. The
// index must not change meanwhile.
func (x *index) from(n int) iter.Seq[*span] {
	return func(yield func(*span) bool) {
		for head := x.first(binOf(n)); head != nil; head = x.first(uint(head.bin) + 1) {
			for s := head; s != nil; s = s.binNext {
				if s.len >= n && !yield(s) {
					return
				}
			}
		}
	}
}

// longest yields the spans roughly from long to short. The index must not change
// meanwhile.
func (x *index) longest() iter.Seq[*span] {
	return func(yield func(*span) bool) {
		for bin := bits.Len64(x.levelMap)*steps - 1; bin >= 0; bin-- {
			for s := x.bins[bin]; s != nil; s = s.binNext {
				if !yield(s) {
					return
				}
			}
		}
	}
}
