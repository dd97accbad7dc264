package collective_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
)

func TestShareErrorFailsAllRanksAlike(t *testing.T) {
	errOwn := errors.New("a sentinel of the user's")
	_, errFile := os.Open("/no/such/file")
	given := []error{collective.ErrRevoked, nil, fmt.Errorf("wrapped: %w", errOwn), errFile}
	texts := make([]string, len(given))
	collectivetest.Run(t, len(given), func(ctx context.Context, c *collective.Comm) error {
		err := collective.ShareError(ctx, c, given[c.Rank()])
		shared, ok := errors.AsType[*collective.SharedError](err)
		if !ok || !errors.Is(err, errOwn) || !errors.Is(err, fs.ErrNotExist) || errors.Is(err, collective.ErrMismatch) {
			return fmt.Errorf("the sentinels are wrong in: %w", err)
		}
		if f := shared.Failures; len(f) != 3 || f[0].Rank != 2 || f[1].Rank != 3 || f[2].Rank != 0 {
			return fmt.Errorf("causes must come before revocations: %w", err)
		}
		if _, original := errors.AsType[*fs.PathError](err); original != (c.Rank() == 3) {
			return fmt.Errorf("rank 3 alone must have its original error: %w", err)
		}
		texts[c.Rank()] = err.Error()
		return collective.ShareError(ctx, c, nil)
	})
	for rank, text := range texts {
		if text != texts[0] || !strings.HasPrefix(text, "rank 2 on ") {
			t.Errorf("rank %d got %q, and rank 0 %q", rank, text, texts[0])
		}
	}
}

func TestShareErrorKeepsItsErrorWhenTheCommFails(t *testing.T) {
	errOwn := errors.New("own")
	collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
		c, err := c.Dup(ctx)
		if err != nil {
			return err
		}
		c.Revoke(errors.New("enough"))
		if err := collective.ShareError(ctx, c, errOwn); !errors.Is(err, errOwn) || !errors.Is(err, collective.ErrRevoked) {
			return fmt.Errorf("got: %w", err)
		}
		return nil
	})
}
