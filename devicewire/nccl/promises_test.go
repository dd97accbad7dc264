//go:build fakenccl

// These tests hold the wire to what NCCL promises, and no more.

package nccl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/devicewire"
)

// Rank 0's kernel has moved nothing when it is aborted, which ends rank 1's
// kernel normally. Rank 1 is waiting on its device, and makes no host call that
// would bring it the news.
func TestSyncFailsWhenAPeersAbortEndsTheKernel(t *testing.T) {
	audit(t)
	t.Setenv(faultVariable, "kernel-hang:0")
	for range 10 {
		onThree(t, only(Driver{}), func(m member) error {
			if err := errors.Join(m.sum(), m.Comm().Barrier(m.ctx)); err != nil {
				return err
			}
			if m.Rank() == 0 {
				m.Abort(errors.New("enough"))
			}
			return mentions(m.Sync(m.ctx, m.stream), "enough")
		})
	}
}

// swapMany sends numbered buffers round a group, and checks those that arrive.
func swapMany(ctx context.Context, g *devicewire.Group, rounds int) error {
	const n = 256 << 10
	s, streamErr := g.Device().NewStream()
	b, allocErr := g.Device().Alloc(2 * n)
	if err := errors.Join(streamErr, allocErr); err != nil {
		return err
	}
	m, got := member{g, ctx, s, b.Slice(0, n), b.Slice(n, n)}, make([]byte, n)
	previous := (g.Rank() + g.Size() - 1) % g.Size()
	for round := range rounds {
		err := cmp.Or(s.Fill(m.src, byte(round+g.Rank())), m.ring(), s.Download(got, m.dst), m.sum(), g.Sync(ctx, s))
		if err != nil {
			return err
		}
		if bytes.Count(got, []byte{byte(round + previous)}) != n {
			return fmt.Errorf("round %d brought the wrong bytes", round)
		}
	}
	return nil
}

// swapOnAll uses groups at the same time, and closes them.
func swapOnAll(ctx context.Context, groups map[int]*devicewire.Group) error {
	var wg sync.WaitGroup
	errs := make(chan error, len(groups))
	for _, g := range groups {
		wg.Go(func() { errs <- errors.Join(swapMany(ctx, g, 15), g.Close(ctx)) })
	}
	wg.Wait()
	var all error
	for range groups {
		all = errors.Join(all, <-errs)
	}
	return all
}

// Two prefill ranks each serve two decode ranks, so the pairs form a cycle.
func TestPairsUsedAtOnceTakeTurnsOnEachGPU(t *testing.T) {
	audit(t)
	collectivetest.Run(t, 4, func(ctx context.Context, c *collective.Comm) error {
		dev, err := ownGPU(c.Rank())
		if err != nil {
			return err
		}
		groups, err := devicewire.OpenPairs(ctx, c, dev, [][]int{{2, 3}, {0, 1}}[c.Rank()/2], only(Driver{}))
		if err != nil {
			return err
		}
		return errors.Join(swapOnAll(ctx, groups), dev.Close())
	})
}
