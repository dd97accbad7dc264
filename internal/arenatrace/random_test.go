package arenatrace

import (
	"flag"
	"hash/crc32"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/internal/arenatrace/ledger"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// A distribution draws the size of a block. Progress goes from 0 to 1 over a trace.
type distribution func(rng *rand.Rand, progress float64) int

func logUniform(rng *rand.Rand, lo, hi int) int {
	return int(float64(lo) * math.Pow(float64(hi)/float64(lo), rng.Float64()))
}

// distributions make size distributions whose own parameters are random too, for
// blocks of up to largest bytes. Sizes start at 16 KiB, where the padding to 256
// bytes is under 1%.
var distributions = map[string]func(rng *rand.Rand, largest int) distribution{
	"equal": func(rng *rand.Rand, largest int) distribution {
		n := logUniform(rng, largest/2048, largest)
		return func(*rand.Rand, float64) int { return n }
	},
	"uniform": func(rng *rand.Rand, largest int) distribution {
		hi := logUniform(rng, largest/512, largest)
		lo := logUniform(rng, 16*kib, hi)
		return func(rng *rand.Rand, _ float64) int { return lo + rng.IntN(hi-lo+1) }
	},
	"log-uniform": func(rng *rand.Rand, largest int) distribution {
		hi := logUniform(rng, largest/128, largest)
		return func(rng *rand.Rand, _ float64) int { return logUniform(rng, 100, hi) }
	},
	"two-sizes": func(rng *rand.Rand, largest int) distribution {
		small, large := logUniform(rng, 16*kib, largest/32), logUniform(rng, largest/32, largest)
		rarity := logUniform(rng, 2, 300)
		return func(rng *rand.Rand, _ float64) int {
			if rng.IntN(rarity) == 0 {
				return large
			}
			return small
		}
	},
	"just-over-granules": func(rng *rand.Rand, _ int) distribution {
		most := 1 + rng.IntN(8)
		return func(rng *rand.Rand, _ float64) int { return (1+rng.IntN(most))*mib + 1 + rng.IntN(4*kib) }
	},
	"heavy-tail": func(rng *rand.Rand, largest int) distribution {
		least := float64(logUniform(rng, largest/4096, largest/128))
		return func(rng *rand.Rand, _ float64) int { return int(min(least/(1-rng.Float64()), float64(largest))) }
	},
	"growing": func(_ *rand.Rand, largest int) distribution {
		return func(rng *rand.Rand, progress float64) int {
			return int(float64(largest) * math.Pow(2048, progress-1) * (0.9 + rng.Float64()/10))
		}
	},
	"phases": func(rng *rand.Rand, largest int) distribution {
		var most [9]int
		for i := range most {
			most[i] = logUniform(rng, largest/4096, largest)
		}
		return func(rng *rand.Rand, progress float64) int {
			n := most[int(progress*8)]
			return n/2 + rng.IntN(n/2)
		}
	},
}

// churn allocates blocks, and frees random ones to keep at most limit bytes live.
// Now and then it frees a random part of them at once.
func churn(rng *rand.Rand, size distribution, limit, steps int) *Trace {
	s := &script{}
	var slots []int32
	dropOne := func() {
		i := rng.IntN(len(slots))
		s.drop(slots[i])
		slots[i] = slots[len(slots)-1]
		slots = slots[:len(slots)-1]
	}
	for step := range steps {
		n := size(rng, float64(step)/float64(steps))
		for s.live+n > limit {
			dropOne()
		}
		if s.PeakLive > limit/2 && rng.IntN(steps/4) == 0 {
			for range rng.IntN(len(slots) + 1) {
				dropOne()
			}
		}
		slots = append(slots, s.new(n))
	}
	return &s.Trace
}

var seeds = flag.Uint64("seeds", 3, "how many traces to draw from each kind of distribution")

// paddedPeak returns the peak of live bytes with each block rounded up to 256.
func paddedPeak(t *Trace) (peak int) {
	live, sizes := 0, make([]int, t.Slots)
	for _, e := range t.Events {
		live -= sizes[e.Slot]
		sizes[e.Slot] = (max(e.Bytes, 0) + 255) &^ 255
		live += sizes[e.Slot]
		peak = max(peak, live)
	}
	return peak
}

// TestBoundsHoldForAnySizes checks both promises about movable blocks. The tight
// device has one granule to spare for each of the two pools.
func TestBoundsHoldForAnySizes(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(distributions)) {
		worst := 0.0
		for seed := range *seeds {
			rng := rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(name)))))
			limit := logUniform(rng, 260*mib, []int{270 * mib, 1024 * mib, 64 << 30}[seed%3])
			trace := churn(rng, distributions[name](rng, limit/3), limit, 4000+rng.IntN(4000))
			res, err := Replay(t.Context(), trace, ledger.New(4*MaxBytes), arena.Config{}, false)
			if err != nil || res.PeakReserved > max(res.PeakLive, 256*mib)*105/100 {
				t.Errorf("%s, seed %d: %+v, ratio %.3f, error %v", name, seed, res, res.Ratio(), err)
			}
			if res.PeakLive >= 256*mib {
				worst = max(worst, res.Ratio())
			}
			if _, err := Replay(t.Context(), trace, ledger.New(paddedPeak(trace)+2*device.Granule), arena.Config{}, false); err != nil {
				t.Errorf("%s, seed %d, on a tight device: %v", name, seed, err)
			}
		}
		t.Logf("%-20s at most %.3f", name, worst)
	}
}

func TestChurnOf128MiBCompletesOn5PercentMore(t *testing.T) {
	size := func(rng *rand.Rand, _ float64) int { return 70_000 + rng.IntN(2_930_000) }
	trace := churn(rand.New(rand.NewPCG(1, 1)), size, 128*mib, 20_000)
	if _, err := Replay(t.Context(), trace, ledger.New(trace.PeakLive*105/100), arena.Config{}, false); err != nil {
		t.Error(err)
	}
}
