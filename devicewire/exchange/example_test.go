package exchange_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/devicewire/exchange"
)

// Each rank sends six numbers in three buckets to the next rank, which has room
// for only four at a time. Run alone, the program sends them to itself.
func Example() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		c := r.World
		x, err := exchange.NewHost(ctx, c, exchange.Config{Columns: []int{8}, ChunkBytes: 32})
		if err != nil {
			return err
		}
		err = x.Run(ctx, &exchange.Step[[]byte]{
			Sends:   []exchange.Route{{Peer: (c.Rank() + 1) % c.Size()}},
			Recvs:   []exchange.Route{{Peer: (c.Rank() + c.Size() - 1) % c.Size()}},
			Buckets: 3,
			Export: func(out []exchange.Block[[]byte]) error {
				block := &out[0]
				copy(block.Offsets[1:], []int64{3, 1, 2}) // rows in each bucket
				if err := block.Reserve(block.Scan()); err != nil {
					return err
				}
				copy(exchange.View[int64](block.Columns[0]), []int64{10, 11, 12, 20, 30, 31})
				return nil
			},
			Consume: func(chunk *exchange.Chunk[[]byte]) error {
				fmt.Println("buckets", chunk.Lo, "up to", chunk.Hi, exchange.View[int64](chunk.Columns[0]))
				return nil
			},
		})
		return errors.Join(err, x.Close())
	})
	// Output:
	// buckets 0 up to 1 [10 11 12]
	// buckets 1 up to 3 [20 30 31]
}
