package exactsum

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
)

func reference[T Float](values []T) *big.Float {
	sum := new(big.Float).SetPrec(2300)
	for _, v := range values {
		sum.Add(sum, big.NewFloat(float64(v)))
	}
	return sum
}

// shared adds values in the given number of parts, combined as ranks would.
func shared[T Float](values []T, ranks int) *Accumulator {
	var total Accumulator
	for rank := range ranks {
		var part Accumulator
		Add(&part, values[len(values)*rank/ranks:len(values)*(rank+1)/ranks])
		for i, word := range part {
			total[i] += word
		}
	}
	return &total
}

func check[T Float](t *testing.T, values []T) {
	t.Helper()
	exact := reference(values)
	want64, _ := exact.Float64()
	want32, _ := exact.Float32()
	for _, ranks := range []int{1, 2, 3, 5, 8} {
		a := shared(values, ranks)
		if got := Round[float64](a); math.Float64bits(got) != math.Float64bits(want64) {
			t.Fatalf("%d values on %d ranks: got %x, want %x", len(values), ranks, got, want64)
		}
		if got := Round[float32](a); math.Float32bits(got) != math.Float32bits(want32) {
			t.Fatalf("%d values on %d ranks: got float32 %x, want %x", len(values), ranks, got, want32)
		}
	}
}

func TestAgainstBigFloat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 400 {
		spread := []int{1, 60, 300, 2090}[trial%4]
		lowest := -1074 + random.IntN(2095-spread)
		var values []float64
		var narrow []float32
		for range 1 + random.IntN(1<<random.IntN(13)) {
			v := math.Ldexp(random.Float64()-0.5, lowest+random.IntN(spread))
			values = append(values, v)
			narrow = append(narrow, math.Float32frombits(random.Uint32()&^(1<<(23+trial%8))))
			if trial%3 == 0 && random.IntN(50) > 0 {
				values = append(values, -v) // heavy cancellation
			}
		}
		random.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
		check(t, append(values, 0))
		check(t, narrow)
	}
}

func TestEdges(t *testing.T) {
	const huge, tiny = math.MaxFloat64, math.SmallestNonzeroFloat64
	for _, values := range [][]float64{
		{1, 0x1p-53}, {1, 0x1p-53, tiny}, {1 + 0x1p-52, 0x1p-53}, {1 + 0x1p-52, 0x1p-53, -tiny},
		{1, 0x1p-24}, {1, 0x1p-24, tiny}, {0x1p-150}, {0x1p-150, tiny}, {0x1p-1022, -tiny},
		{huge, huge, -huge}, {huge, 0x1p970}, {huge, 0x1p970, -tiny}, {huge, tiny, -huge},
		{math.MaxFloat32, 0x1p103}, {math.MaxFloat32, 0x1p103, -tiny}, {1, -1},
		slices.Repeat([]float64{huge}, 10000),
		slices.Concat(slices.Repeat([]float64{huge}, 10000), slices.Repeat([]float64{-huge}, 9999)),
		slices.Repeat([]float64{2 - 0x1p-52, 0x1p-1022 - tiny}, 50000),
	} {
		check(t, values)
		for i := range values {
			values[i] = -values[i]
		}
		check(t, values)
	}
}

func TestSpecialValues(t *testing.T) {
	inf, nan, negZero := math.Inf(1), math.NaN(), math.Copysign(0, -1)
	for _, c := range []struct {
		values []float64
		want   float64
	}{
		{nil, 0}, {[]float64{negZero}, negZero}, {[]float64{negZero, 0}, 0},
		{[]float64{inf, -1}, inf}, {[]float64{-inf, 1}, -inf},
		{[]float64{inf, -inf}, nan}, {[]float64{1, nan}, nan}, {[]float64{inf, -nan}, nan},
	} {
		for _, copies := range []int{1, 2000, 4096} { // 4096 infinities wrap a bin to zero
			for _, ranks := range []int{1, 3} {
				got := Round[float64](shared(slices.Repeat(c.values, copies), ranks))
				if math.Float64bits(got) != math.Float64bits(c.want) {
					t.Errorf("%d copies of %v on %d ranks: got %v, want %v", copies, c.values, ranks, got, c.want)
				}
			}
		}
	}
}

func TestAMillionRanks(t *testing.T) {
	const ranks = 1 << 20
	var a Accumulator
	values := slices.Repeat([]float64{0x1p34 - 0x1p-19}, maxLoad-1) // as full as digits get
	Add(&a, values)
	want := Round[float64](&a) * ranks
	for i := range a {
		a[i] *= ranks
	}
	if got := Round[float64](&a); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNoAllocation(t *testing.T) {
	values := make([]float64, 2*binnedFrom)
	var a Accumulator
	if testing.AllocsPerRun(10, func() { Add(&a, values); Add(&a, values[:5]); Round[float64](&a) }) > 0 {
		t.Error("it allocates")
	}
}

func BenchmarkAdd(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, binnedFrom - 1, binnedFrom, 1 << 20} {
		values := make([]float64, n)
		for i := range values {
			values[i] = random.NormFloat64()
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var a Accumulator
			for b.Loop() {
				Add(&a, values)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/value")
		})
	}
}
