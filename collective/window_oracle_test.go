package collective_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/windowtest"
)

type window = *collective.Window[int64]

// everyWindow runs body on n ranks over each wiring, with each kind of memory.
func everyWindow(t *testing.T, n, length int, body func(ctx context.Context, c comm, w window) error) {
	everywhere(t, n, func(ctx context.Context, c comm) error {
		for _, memory := range windowtest.Memories {
			w, err := windowtest.Open(ctx, c, memory, length)
			if err != nil {
				return err
			}
			if err := body(ctx, c, w); err != nil {
				return fmt.Errorf("%s memory: %w", memory, err)
			}
			if err := w.Free(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestWindowsAgreeWithASerialOracle(t *testing.T) {
	for n := 1; n <= 7 && (n <= 3 || !testing.Short()); n++ {
		everywhere(t, n, func(ctx context.Context, c comm) error { return windowtest.Check(ctx, c, uint64(n), 3) })
	}
}

func TestAWindowCounterGivesEachValueOnce(t *testing.T) {
	const each = 200
	everyWindow(t, 5, 2, func(ctx context.Context, c comm, w window) error {
		mine, random := make([]int64, each), rand.New(rand.NewPCG(1, uint64(c.Rank())))
		for i := range mine {
			var err error
			if random.IntN(2) == 0 {
				mine[i], err = w.FetchAndOp(ctx, 1, 2, 1, collective.Sum)
			} else {
				mine[i], err = windowtest.AddBySwapping(ctx, w, 1, 2, 1)
			}
			if err != nil {
				return err
			}
		}
		all := make([]int64, each*c.Size())
		err := collective.Allgather(ctx, c, all, mine)
		slices.Sort(all)
		return errors.Join(err, same("values", all, fill(len(all), func(i int) int64 { return int64(i) })))
	})
}
