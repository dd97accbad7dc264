package devicewire

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/internal/reduce"
)

// awkwardOperands returns random bits mixed with zeros, ties and the special
// values of every float format.
func awkwardOperands(words int) (a, b []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	special := []uint64{
		0, 1, 1 << 63, 0x8000_8000_8000_8000, 0x8000_0000_8000_0000, math.MaxUint64,
		math.Float64bits(math.Inf(-1)), 0x7f80_0000_ff80_0000, 0x7c00_fc00_7bff_0001, 0x7f80_7f7f_03ff_0400, 0x3800_3c00_3e00_1400,
	}
	var sides [2][]uint64
	for i := range 2 * words {
		word := random.Uint64()
		if random.IntN(4) == 0 {
			word = special[random.IntN(len(special))]
		}
		sides[i%2] = append(sides[i%2], word)
	}
	return device.Bytes(sides[0]), device.Bytes(sides[1])
}

func TestTheKernelGivesTheBitsOfTheHostKernels(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		d := open()
		g, s := &Group{site: Site{Device: d}}, devicetest.Stream(t, d)
		a, b := awkwardOperands(1 << 13)
		onA, onB, onDst := devicetest.Put(t, d, s, a), devicetest.Put(t, d, s, b), devicetest.Alloc(t, d, len(a))
		for typ := reduce.Bool; typ <= reduce.Complex128; typ++ {
			for op := reduce.Sum; op <= reduce.MaxLoc; op++ {
				kernel := reduce.Lookup(typ, op)
				if kernel == nil {
					continue
				}
				size := typ.Size()
				if op >= reduce.MinLoc {
					size = 16
				}
				for _, off := range []int{0, 8} { // only the first is aligned for wide sums
					n := len(a) - 16 - size
					want := make([]byte, n)
					kernel(want, a[off:off+n], b[off:off+n])
					dst := onDst.Slice(off, n)
					devicetest.Check(t, g.combine(s, Operation{Type: typ, Op: op}, dst, onA.Slice(off, n), onB.Slice(off, n)))
					got := devicetest.Get[byte](t, s, dst)
					for i := 0; i < n; i += size {
						if !bytes.Equal(got[i:i+size], want[i:i+size]) {
							t.Fatalf("%v of %v on %x and %x is %x, want %x", op, typ, a[off+i:][:size], b[off+i:][:size], got[i:i+size], want[i:i+size])
						}
					}
				}
			}
		}
	})
}
