package collective_test

import (
	"context"
	"errors"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
)

func TestAShrunkenTolerantCommOutlivesTheNextDeath(t *testing.T) {
	w := collectivetest.NewWorld(t, 3, nil)
	killed := make(chan struct{})
	w.Run(func(ctx context.Context, world comm) error {
		c, err := world.DupTolerant(ctx)
		if err != nil {
			return err
		}
		if c, err = c.Shrink(ctx); err != nil {
			return err
		}
		if c.Rank() == 2 {
			w.Kill(2)
			close(killed)
			return nil
		}
		<-killed
		got, other := []int{-1}, 1-c.Rank()
		return errors.Join(same("failed", c.Failed(), []int{2}),
			drop(collective.Sendrecv(ctx, c, got, other, 0, []int{c.Rank()}, other, 0)), same("message", got, []int{other}))
	})
}
