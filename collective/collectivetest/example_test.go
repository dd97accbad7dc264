package collectivetest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
)

func Example() {
	var t testing.TB = new(testing.B) // stands in for a test's own
	collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error {
		ranks := make([]int, c.Size())
		err := collective.Gather(ctx, c, ranks, []int{c.Rank()}, 0)
		if c.Rank() == 0 {
			fmt.Println(ranks)
		}
		return err
	})
	// Output: [0 1 2]
}

func ExampleWorld_Kill() {
	var t testing.TB = new(testing.B) // stands in for a test's own
	w := collectivetest.NewWorld(t, 2, nil)
	w.Run(func(ctx context.Context, c *collective.Comm) error {
		if c.Rank() == 1 {
			w.Kill(1)
			return nil
		}
		fmt.Println(errors.Is(c.Barrier(ctx), collective.ErrRankFailed), c.Failed())
		return nil
	})
	// Output: true [1]
}
