package cpu

import (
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
