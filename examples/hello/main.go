// Hello is the smallest rankwire program: `rankwire run -n 4 ./examples/hello`.
package main

import (
	"context"
	"fmt"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
)

func main() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		c, sum := r.World, make([]int, 1)
		if err := collective.Allreduce(ctx, c, sum, []int{c.Rank()}, collective.Sum); err != nil {
			return err
		}
		fmt.Printf("hello from rank %d of %d on %s: the ranks sum to %d\n", c.Rank(), c.Size(), r.Host, sum[0])
		return nil
	})
}
