package grid

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/internal/engine"
)

// factorings lists every way to write n as count descending factors, in lexical order.
func factorings(n, count, limit int) (all [][]int) {
	if count == 0 && n == 1 {
		return [][]int{{}}
	}
	for f := 1; f <= min(n, limit) && count > 0; f++ {
		if n%f != 0 {
			continue
		}
		for _, rest := range factorings(n/f, count-1, f) {
			all = append(all, append([]int{f}, rest...))
		}
	}
	return all
}

func mostEqual(n, count int) []int {
	all, last := factorings(n, count, n), count-1
	if len(all) == 0 {
		return nil
	}
	return slices.MinFunc(all, func(a, b []int) int {
		ascending := func(list []int) []int { return slices.Sorted(slices.Values(list)) }
		return cmp.Or((a[0]-a[last])-(b[0]-b[last]), slices.Compare(ascending(b), ascending(a)))
	})
}

func TestFillAgreesWithAFullSearch(t *testing.T) {
	for size := 1; size <= 800; size++ {
		for count := range 6 {
			got, want := Fill(size, make([]int, count)), mostEqual(size, count)
			if !slices.Equal(got, want) || (got == nil) != (want == nil) {
				t.Fatalf("%d in %d dimensions: got %v, want %v", size, count, got, want)
			}
		}
	}
}

func TestFill(t *testing.T) {
	for _, c := range []struct {
		size       int
		dims, want []int
	}{
		{24, []int{0, 2, 0}, []int{4, 2, 3}},
		{360, []int{0, 0, 0}, []int{10, 6, 6}},
		{98784, make([]int, 5), []int{14, 14, 9, 8, 7}},
		{math.MaxInt32, []int{0, 0}, []int{math.MaxInt32, 1}},
		{1 << 30, make([]int, 31), append(slices.Repeat([]int{2}, 30), 1)},
		{7, []int{2, 0}, nil},
		{8, []int{2, 2}, nil},
		{8, []int{-2, 0}, nil},
	} {
		if got := Fill(c.size, c.dims); !slices.Equal(got, c.want) {
			t.Errorf("%d as %v: got %v, want %v", c.size, c.dims, got, c.want)
		}
	}
}

func TestShape(t *testing.T) {
	s := Shape{Dims: []int{3, 2, 2}, Periodic: []bool{true, false, true}}
	for rank := range 12 {
		if got := s.RankAt(s.Coords(rank)); got != rank {
			t.Errorf("rank %d is at %v, where rank %d is", rank, s.Coords(rank), got)
		}
	}
	if got, want := s.Faces(1), []int{9, 5, engine.NoRank, 3, 0, 0}; !slices.Equal(got, want) {
		t.Errorf("the faces are %v, want %v", got, want)
	}
	sub, first := s.Sub(7, func(d int) bool { return d != 1 })
	if !slices.Equal(sub.Signed(), []int{-3, -2}) || first != 2 {
		t.Errorf("the part is %v from rank %d", sub, first)
	}
}
