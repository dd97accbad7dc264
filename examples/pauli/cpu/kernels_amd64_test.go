package cpu

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/examples/pauli/propagate/backendtest"
)

// TestOlderProcessors runs the kernels that this processor would not choose.
func TestOlderProcessors(t *testing.T) {
	avx2, avx512, gfni := useAVX2, useAVX512, useGFNI
	t.Cleanup(func() { useAVX2, useAVX512, useGFNI = avx2, avx512, gfni })
	useAVX512, useGFNI = false, false
	if avx512 && !testing.Short() {
		t.Run("AVX2", func(t *testing.T) { backendtest.Run(t, openTiny) })
	}
	useAVX2 = false
	t.Run("Go", func(t *testing.T) { backendtest.Run(t, openTiny) })
}

// TestLabelPlanes covers the edges of groups, blocks and windows, with maps from sparse to dense.
func TestLabelPlanes(t *testing.T) {
	if !useAVX2 {
		t.Skip("the processor has no AVX2")
	}
	random := rand.New(rand.NewPCG(1, 2))
	m := labeler{scratch: new([]plane)}
	for range 200 {
		words, n := 1+random.IntN(5), groupRows+random.IntN(3*planeRows)
		columns := make([]uint64, 128*words)
		for range random.IntN(1 << random.IntN(10)) {
			columns[random.IntN(len(columns))] = random.Uint64() >> random.IntN(64) << random.IntN(64)
		}
		m.reset(columns)
		stride := keyWord + 2*words
		rows := make([]uint64, n*stride)
		for i := range rows {
			rows[i] = random.Uint64()
		}
		wantRows, got, want := slices.Clone(rows), make([]uint32, n), make([]uint32, n)
		if labelPlanes(got, rows, nil, stride, &m) != labelGo(want, wantRows, stride, &m) || !slices.Equal(got, want) || !slices.Equal(rows, wantRows) {
			t.Fatalf("%d rows of %d words differ under the columns %x", n, words, columns)
		}
	}
}
