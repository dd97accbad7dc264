package arena

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/internal/arenatrace/ledger"
)

// BenchmarkWarm times one allocation and one free among many live blocks of
// random sizes with gaps between them. "pair" frees the block that it has just
// allocated. "churn" replaces a random live block, and so misses the CPU's
// caches once there are many.
func BenchmarkWarm(b *testing.B) {
	for _, kind := range []struct {
		name     string
		from, to int
	}{{"small", 1, smallLimit}, {"large", smallLimit + 1, 4 * mib}} {
		for _, live := range []int{1000, 10_000, 100_000} {
			d := ledger.New(1 << 50)
			a, err := New(d, Config{})
			check(b, err)
			s, rng := devicetest.Stream(b, d), rand.New(rand.NewPCG(1, 2))
			size := func() int { return kind.from + rng.IntN(kind.to-kind.from) }
			blocks := make([]Block, live*3/2)
			for i := range blocks {
				blocks[i] = alloc(b, a, s, size())
			}
			rng.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
			for _, block := range blocks[live:] {
				check(b, block.Free())
			}
			var sizes [1024]int
			for i := range sizes {
				sizes[i] = size()
			}
			run := func(name string, step func(b *testing.B, i int) error) {
				b.Run(fmt.Sprintf("%s/%s/live=%d", name, kind.name, live), func(b *testing.B) {
					b.ReportAllocs()
					calls := d.Calls()
					for i := range b.N {
						if err := step(b, i); err != nil {
							b.Fatal(err)
						}
					}
					b.ReportMetric(float64(d.Calls()-calls), "driver-calls")
				})
			}
			run("pair", func(b *testing.B, i int) error { return alloc(b, a, s, sizes[i%len(sizes)]).Free() })
			run("churn", func(b *testing.B, i int) error {
				victim := &blocks[rng.IntN(live)]
				err := victim.Free()
				*victim = alloc(b, a, s, sizes[i%len(sizes)])
				return err
			})
		}
	}
}

func alloc(b *testing.B, a *Arena, s device.Stream, n int) Block {
	block, err := a.Alloc(s, n)
	if err != nil {
		b.Fatal(err)
	}
	return block
}
