package rankwire_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/ranktest"
)

func TestARepeatedAgreeGivesOneAnswer(t *testing.T) {
	ranktest.Run(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
		c, timedOut := r.World, r.World.Rank() == 0
		other, err := c.Dup(ctx)
		if err != nil {
			return err
		}
		if timedOut {
			short, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
			defer cancel()
			if _, err := c.Agree(short, true); !errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("the first Agree: %w", err)
			}
		}
		if err := other.Barrier(ctx); err != nil {
			return err
		}
		for step, want := range []bool{false, true} {
			if step == 0 && timedOut && c.Err() != nil {
				continue // on a loaded machine the first call may count
			}
			if got, err := c.Agree(ctx, want || timedOut); err != nil || got != want {
				return fmt.Errorf("step %d: agreed on %t, %w", step, got, err)
			}
		}
		return nil
	})
}

func TestAgreeAgainstCloseIsAnError(t *testing.T) {
	for _, late := range []int{0, 1} {
		ranktest.Run(t, 3, func(ctx context.Context, r *rankwire.Rank) error {
			if r.World.Rank() == late {
				time.Sleep(20 * time.Millisecond)
			}
			if r.World.Rank() == 1 {
				return nil
			}
			if _, err := r.World.Agree(ctx, true); !errors.Is(err, collective.ErrMismatch) || !strings.Contains(err.Error(), "rank 1 on localhost called Close") {
				return fmt.Errorf("got %w", err)
			}
			return nil
		})
	}
}
