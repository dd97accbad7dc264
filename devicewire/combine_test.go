package devicewire

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/internal/reduce"
)

// awkwardOperands returns random bits mixed with zeros, ties and the special
// values of every float format.
func awkwardOperands(words int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	special := []uint64{
		0, 1, 1 << 63, 0x8000_8000_8000_8000, 0x8000_0000_8000_0000, math.MaxUint64,
		math.Float64bits(math.Inf(-1)), 0x7f80_0000_ff80_0000, 0x7c00_fc00_7bff_0001, 0x7f80_7f7f_03ff_0400, 0x3800_3c00_3e00_1400,
	}
	all := make([]uint64, words)
	for i := range all {
		all[i] = random.Uint64()
		if random.IntN(4) == 0 {
			all[i] = special[random.IntN(len(special))]
		}
	}
	return device.Bytes(all)
}

// The twin is built on the host's kernels, and rounds halves once.
func TestTheKernelGivesTheBitsOfItsTwin(t *testing.T) {
	const stride = 16 << 10
	operands := awkwardOperands(3 * stride / 8)
	combiner := func(d device.Device) func(op *Operation, ranks, off, n int) []byte {
		g, s := &Group{site: Site{Device: d}}, devicetest.Stream(t, d)
		slots, own := devicetest.Alloc(t, d, len(operands)), devicetest.Alloc(t, d, stride)
		return func(op *Operation, ranks, off, n int) []byte {
			self, inPlace := int(op.Op)%ranks, own.Slice(off, n)
			devicetest.Check(t, s.Upload(slots, operands))
			devicetest.Check(t, s.Upload(inPlace, operands[self*stride:][:n]))
			devicetest.Check(t, s.Fill(slots.Slice(self*stride, stride), 0xa5))
			devicetest.Check(t, g.combine(s, op, inPlace, inPlace, slots.Slice(0, ranks*stride), self, ranks))
			return devicetest.Get[byte](t, s, inPlace)
		}
	}
	kernel, twin := combiner(devicetest.CUDA(t)), combiner(devicetest.Host(t, host.Config{}))
	for typ := reduce.Bool; typ <= reduce.Complex128; typ++ {
		for op := reduce.Op(opAverage); op <= reduce.MaxLoc; op++ {
			if reduce.Lookup(typ, op) == nil && (op != opAverage || typ < reduce.Float16Type) {
				continue
			}
			size := typ.Size()
			if op >= reduce.MinLoc {
				size = 16
			}
			// Only an offset of 0 is aligned for wide loads.
			for _, tc := range []struct{ ranks, off int }{{2, 0}, {3, 0}, {3, 8}} {
				o, n := &Operation{Type: typ, Op: op}, stride-16-size
				got, want := kernel(o, tc.ranks, tc.off, n), twin(o, tc.ranks, tc.off, n)
				for i := 0; i < n; i += size {
					if !bytes.Equal(got[i:i+size], want[i:i+size]) {
						t.Fatalf("operator %d on %v, %+v: byte %d is %x, want %x", op, typ, tc, i, got[i:i+size], want[i:i+size])
					}
				}
			}
		}
	}
}
