package ranktest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/ranktest"
)

func Example() {
	var t testing.TB = new(testing.B) // stands in for a test's own
	ranktest.Run(t, 3, func(ctx context.Context, r *rankwire.Rank) error {
		sum := []int{r.World.Rank()}
		err := collective.Allreduce(ctx, r.World, sum, sum, collective.Sum)
		if r.World.Rank() == 0 {
			fmt.Println(sum[0])
		}
		return err
	})
	// Output: 3
}

// Four ranks on two pretend hosts lose one of their number, and count who is left.
func ExampleKill() {
	var t testing.TB = new(testing.B) // stands in for a test's own
	ranktest.Run(t, 4, func(ctx context.Context, r *rankwire.Rank) error {
		if r.World.Rank() == 3 {
			ranktest.Kill(ctx)
		}
		survivors, err := r.World.Shrink(ctx)
		if err != nil {
			return err
		}
		count := []int{1}
		if err = collective.Allreduce(ctx, survivors, count, count, collective.Sum); survivors.Rank() == 0 {
			fmt.Println(count[0], "ranks are left")
		}
		return err
	}, ranktest.Hosts(2), ranktest.Continue())
	// Output: 3 ranks are left
}

func ExampleTry() {
	var t testing.TB = new(testing.B) // stands in for a test's own
	err := ranktest.Try(t, 3, func(ctx context.Context, r *rankwire.Rank) error {
		if r.World.Rank() == 1 {
			return fmt.Errorf("no input for rank %d", r.World.Rank())
		}
		return r.World.Barrier(ctx)
	})
	fmt.Println(err)
	// Output: rank 1 on localhost: no input for rank 1
}
