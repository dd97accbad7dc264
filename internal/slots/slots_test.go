package slots

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAFewKeysThatAreUsedInTurnSettleInAnyTable(t *testing.T) {
	var table Table[uint64]
	missed := func(key uint64) bool {
		found := slices.ContainsFunc(table.Of(key)[:], func(entry *uint64) bool { return entry != nil && *entry == key })
		if !found {
			*table.Victim(key) = &key
		}
		return !found
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var keys [Ways]uint64
		for i := range keys {
			keys[i] = random.Uint64N(64)
		}
		misses := 0
		for i := range 10 * Ways {
			if missed(keys[i%Ways]) {
				misses++
			}
		}
		if misses > Ways {
			t.Fatalf("the keys %v missed %d times", keys, misses)
		}
	}
}
