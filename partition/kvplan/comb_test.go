package kvplan

import (
	"math/rand/v2"
	"testing"
)

func TestClashesAgainstBitmap(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 7))
	for range 5000 {
		combs := make([]comb, 2+rng.IntN(3))
		bytes := make([]map[[2]int]bool, len(combs))
		stride := 1 + rng.IntN(16)
		for i := range combs {
			if rng.IntN(3) == 0 {
				stride = 1 + rng.IntN(16)
			}
			c := comb{rng.IntN(5) / 4, rng.IntN(40), 1 + rng.IntN(min(stride, 4)), stride, 1 + rng.IntN(9)}
			if c.count == 1 {
				c.stride = rng.IntN(3) - 1
			}
			combs[i], bytes[i] = c, map[[2]int]bool{}
			for k := range c.count * c.width {
				bytes[i][[2]int{c.space, c.start + k/c.width*c.stride + k%c.width}] = true
			}
		}
		got := map[[2]int]bool{}
		for i, j := range clashes(combs) {
			got[[2]int{min(i, j), max(i, j)}] = true
		}
		for j := range combs {
			for i := range j {
				want := false
				for b := range bytes[i] {
					want = want || bytes[j][b]
				}
				if got[[2]int{i, j}] != want {
					t.Fatalf("%+v and %+v: clash is %v, want %v", combs[i], combs[j], !want, want)
				}
			}
		}
	}
}
