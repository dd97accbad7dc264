package exchange

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/ranktest"
)

// Two ranks swap a block of 48-byte rows in 64 buckets over shared memory. The
// callbacks touch no rows, so this is the cost of the exchange alone.
func BenchmarkStep(b *testing.B) {
	const buckets, width = 64, 48
	for _, deferred := range []bool{false, true} {
		for _, rows := range []int{0, 64, 1 << 10, 1 << 15, 1 << 22} {
			b.Run(fmt.Sprintf("deferred=%t/rows=%d", deferred, rows), func(b *testing.B) {
				b.SetBytes(int64(rows * width))
				b.ReportAllocs()
				ranktest.Run(b, 2, func(ctx context.Context, r *rankwire.Rank) error {
					c := r.World
					x, err := NewHost(ctx, c, Config{Columns: []int{width}, DeferOutcome: deferred})
					if err != nil {
						return err
					}
					step := uniform(c, buckets, func(*Chunk[[]byte]) error { return nil })
					step.Export = func(out []Block[[]byte]) error {
						for p := range out[0].Offsets {
							out[0].Offsets[p] = int64(p * rows / buckets)
						}
						return out[0].Reserve(rows)
					}
					for i := -2; i < b.N && err == nil; i++ {
						if i == 0 && c.Rank() == 0 {
							b.ResetTimer()
						}
						err = x.Run(ctx, step)
					}
					if c.Rank() == 0 {
						b.StopTimer()
					}
					return errors.Join(err, x.Close())
				}, ranktest.Transport("shm"))
			})
		}
	}
}
