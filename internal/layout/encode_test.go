package layout

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEncodedRunsDecodeToTheSameUnits(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		l, units := random(rng, 3+rng.IntN(2))
		low, high := l.Bounds()
		if len(units) == 0 || low < 0 {
			continue
		}
		at := rng.IntN(len(units))
		want := units[at:][:1+rng.IntN(len(units)-at)]
		encoded := l.AppendRuns(nil, at, len(want))
		if got, err := DecodeRuns(encoded, len(want), high); err != nil || !slices.Equal(unitsOf(got), want) {
			t.Fatalf("units %v: decoded as %v, %v", want, got, err)
		}
		if _, err := DecodeRuns(encoded, len(want), slices.Max(want)); err == nil {
			t.Fatalf("units %v: the highest passed for being below itself", want)
		}
	}
}

func FuzzDecodeRuns(f *testing.F) {
	const size, limit = 24, 1000
	f.Add(Repeat(Run(0, 2), 500, 12, -7).AppendRuns(nil, 0, size))
	f.Add(List([]int{90, 3}, []int{20, 4}).AppendRuns(nil, 0, size))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		l, err := DecodeRuns(encoded, size, limit)
		if err != nil {
			return
		}
		if units := unitsOf(l); len(units) != size || slices.Min(units) < 0 || slices.Max(units) >= limit {
			t.Errorf("decoded the units %v", units)
		}
	})
}
