package collective_test

import (
	"context"
	"fmt"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
)

// Run alone, as here, a program is a world of one. Under `rankwire run -n 4` the
// same code counts 4 ranks.
func Example() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		count := []int{1}
		if err := collective.Allreduce(ctx, r.World, count, count, collective.Sum); err != nil {
			return err
		}
		fmt.Println("ranks:", count[0])
		return nil
	})
	// Output: ranks: 1
}

// Each rank passes a message to the next, and computes while it travels.
func ExampleIsend() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		c, got := r.World, make([]int32, 8)
		sending := collective.Isend(c, []int32{1, 2, 3}, (c.Rank()+1)%c.Size(), 0)
		status, err := collective.Recv(ctx, c, got, collective.AnySource, 0)
		if err != nil {
			return err
		}
		fmt.Println(got[:status.Count], "from rank", status.Source)
		_, err = sending.Wait(ctx)
		return err
	})
	// Output: [1 2 3] from rank 0
}

func ExampleExactSum() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		sum, err := collective.ExactSum(ctx, r.World, []float64{1e100, 1, -1e100})
		fmt.Println(sum)
		return err
	})
	// Output: 1
}

func ExampleFunc() {
	type span struct{ Low, High float64 }
	hull := collective.Func("hull", true, func(a, b span) span { return span{min(a.Low, b.Low), max(a.High, b.High)} })
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		bounds := []span{{-1, float64(r.World.Rank())}}
		err := collective.Allreduce(ctx, r.World, bounds, bounds, hull)
		fmt.Println(bounds)
		return err
	})
	// Output: [{-1 0}]
}
