package layout

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

// random returns a layout, and the offset of each of its units.
func random(rng *rand.Rand, depth int) (*Layout, []int) {
	if depth == 0 {
		offset, units := rng.IntN(9), make([]int, rng.IntN(5))
		for i := range units {
			units[i] = offset + i
		}
		return Run(offset, len(units)), units
	}
	item, inner := random(rng, rng.IntN(depth))
	var units []int
	add := func(shift int) {
		for _, u := range inner {
			units = append(units, u+shift)
		}
	}
	switch rng.IntN(4) {
	case 3:
		offsets, lengths := rng.Perm(30)[:rng.IntN(6)], rng.Perm(6)
		for i, offset := range offsets {
			for u := range lengths[i] {
				units = append(units, offset+u)
			}
		}
		return List(offsets, lengths), units
	case 0:
		count, stride := rng.IntN(6), rng.IntN(40)-8
		if depth > 2 && rng.IntN(4) == 0 {
			count, stride = minRecords+rng.IntN(2)*recordBatch, rng.IntN(100)
		}
		for i := range count {
			add(40 + i*stride)
		}
		return Repeat(item, 40, count, stride), units
	case 1:
		offsets := rng.Perm(30)[:rng.IntN(6)]
		for _, offset := range offsets {
			add(offset)
		}
		return Place(item, offsets), units
	}
	other, more := random(rng, depth-1)
	return Concat(item, other), slices.Concat(inner, more)
}

func unitsOf(l *Layout) (units []int) {
	for offset, n := range l.Runs {
		for i := range n {
			units = append(units, offset+i)
		}
	}
	return units
}

func TestAgainstAListOfUnits(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		l, units := random(rng, 3+rng.IntN(2))
		sorted := slices.Sorted(slices.Values(units))
		distinct := len(slices.Compact(slices.Clone(sorted))) == len(units)
		if !slices.Equal(unitsOf(l), units) || l.Size() != len(units) || l.Distinct() != distinct || l.Ascending() != (distinct && slices.IsSorted(units)) {
			t.Fatalf("units %v: got %v, distinct %v, ascending %v", units, unitsOf(l), l.Distinct(), l.Ascending())
		}
		if len(units) == 0 {
			continue
		}
		if low, high := l.Bounds(); low != sorted[0] || high != slices.Max(units)+1 {
			t.Fatalf("units %v: bounds %d, %d", units, low, high)
		}
		if offset := rng.IntN(200); l.Ascending() {
			if want, _ := slices.BinarySearch(units, offset); l.Before(offset) != want {
				t.Fatalf("units %v: %d before %d", units, l.Before(offset), offset)
			}
		}
		union, picks := l.Union()
		once, picked := unitsOf(union), unitsOf(picks)
		if !union.Ascending() || !slices.Equal(once, slices.Compact(slices.Clone(sorted))) || !slices.EqualFunc(picked, units, func(at, unit int) bool { return once[at] == unit }) {
			t.Fatalf("units %v: picked as %v from %v", units, picked, once)
		}
		checkCopies(t, rng, l, units)
		checkSlice(t, rng, l, units)
	}
}

func checkSlice(t *testing.T, rng *rand.Rand, l *Layout, units []int) {
	at := rng.IntN(len(units))
	want := units[at:][:1+rng.IntN(len(units)-at)]
	slice := l.Slice(at, len(want))
	low, high := slice.Bounds()
	if !slices.Equal(unitsOf(slice), want) || low != slices.Min(want) || high != slices.Max(want)+1 || l.Ascending() && !slice.Ascending() {
		t.Fatalf("units %v: the slice %v is %v, between %d and %d", units, want, unitsOf(slice), low, high)
	}
}

// checkCopies packs and unpacks a range that may cut units.
func checkCopies(t *testing.T, rng *rand.Rand, l *Layout, units []int) {
	unit := []int{1, 3, 4, 8}[rng.IntN(4)]
	memory := make([]byte, (slices.Max(units)+1)*unit)
	for i := range memory {
		memory[i] = byte(1 + rng.IntN(255))
	}
	if _, ok := l.Over(memory[1:], unit); ok {
		t.Fatalf("units %v fit too little memory", units)
	}
	src, _ := l.Over(memory, unit)
	at := rng.IntN(src.Len)
	n := rng.IntN(src.Len - at + 1)
	packed, spread := make([]byte, n), make([]byte, len(memory))
	for i := range n {
		place := units[(at+i)/unit]*unit + (at+i)%unit
		packed[i], spread[place] = memory[place], memory[place]
	}
	gotPacked, gotSpread := make([]byte, n), make([]byte, len(memory))
	dst, _ := l.Over(gotSpread, unit)
	Copy(Plain(gotPacked), src.Slice(at, n))
	Copy(dst.Slice(at, n), src.Slice(at, n))
	if !bytes.Equal(gotPacked, packed) || !bytes.Equal(gotSpread, spread) {
		t.Fatalf("units %v of %d bytes: wrong copy of %d bytes at %d", units, unit, n, at)
	}
}

func TestOverlap(t *testing.T) {
	rng, memory := rand.New(rand.NewPCG(3, 4)), make([]byte, 1<<14)
	for range 5000 {
		a, first := random(rng, 2)
		b, second := random(rng, 2)
		for shift := range 3 {
			x, _ := a.Over(memory, 4)
			y, _ := b.Over(memory[4*shift:], 4)
			want := slices.ContainsFunc(second, func(u int) bool { return slices.Contains(first, u+shift) })
			if got := Overlap(x, y); got != want && (want || x.Layout != nil && y.Layout != nil) {
				t.Fatalf("%v and %v moved by %d: overlap is %v", first, second, shift, got)
			}
		}
	}
}

func TestBlock(t *testing.T) {
	if got := unitsOf(Block([]int{3, 4, 5}, []int{1, 2, 3}, []int{2, 1, 2})); !slices.Equal(got, []int{33, 34, 53, 54}) {
		t.Errorf("got %v", got)
	}
	if l := Block([]int{3, 4, 5}, []int{1, 0, 0}, []int{2, 4, 5}); !l.isRun() {
		t.Error("whole planes are not one run")
	}
}

func TestAFaceWhoseRowsFollowEvenlyIsOneStrip(t *testing.T) {
	face := Block([]int{3, 4, 5, 6}, []int{1, 0, 0, 2}, []int{2, 4, 5, 1})
	var strips []Strip
	face.Strips(0, face.Size(), func(s Strip) bool {
		strips = append(strips, s)
		return true
	})
	if want := []Strip{{Offset: 122, Length: 1, Count: 40, Stride: 6}}; !slices.Equal(strips, want) {
		t.Errorf("its strips are %v, want %v", strips, want)
	}
}
