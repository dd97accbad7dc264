//go:build fakenccl

// These tests have several groups on one GPU.

package nccl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

func TestAConcurrentGroupRunsBesidePairs(t *testing.T) {
	audit(t)
	cfg := only(Driver{})
	cfg.Concurrent = true
	collectivetest.Run(t, 4, func(ctx context.Context, c *collective.Comm) error {
		dev, err := ownGPU(c.Rank())
		if err != nil {
			return err
		}
		groups, err := devicewire.OpenPairs(ctx, c, dev, [][]int{{2, 3}, {0, 1}}[c.Rank()/2], cfg)
		if err != nil {
			return err
		}
		_, refused := devicewire.Open(ctx, c, dev, only(Driver{}))
		groups[-1], err = devicewire.Open(ctx, c, dev, cfg)
		if err != nil {
			return err
		}
		return errors.Join(mentions(refused, "set it for both"), swapOnAll(ctx, groups), dev.Close())
	})
}

// A pair whose kernel is stuck holds the GPU's order only until it is aborted, and
// one whose peer has not called holds nothing.
func TestAPairThatFailsOrWaitsLetsTheOthersGoOn(t *testing.T) {
	audit(t)
	collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error {
		dev, err := ownGPU(c.Rank())
		if err != nil {
			return err
		}
		groups, err := devicewire.OpenPairs(ctx, c, dev, [][]int{{1, 2}, {0}, {0}}[c.Rank()], only(Driver{}))
		if err != nil {
			return err
		}
		switch c.Rank() {
		case 0:
			waiting := make(chan error)
			go func() { waiting <- swapMany(ctx, groups[2], 1<<30) }()
			err = errors.Join(swapMany(ctx, groups[1], 3), c.Barrier(ctx), swapMany(ctx, groups[1], 20), mentions(<-waiting, "enough"))
		case 1:
			err = errors.Join(swapMany(ctx, groups[0], 3), c.Barrier(ctx), swapMany(ctx, groups[0], 20))
		case 2:
			s, _ := dev.NewStream()
			b, _ := dev.Alloc(512 << 10)
			err = errors.Join(c.Barrier(ctx), member{groups[0], ctx, s, b.Slice(0, 256<<10), b.Slice(256<<10, 256<<10)}.ring())
			groups[0].Abort(errors.New("enough"))
		}
		err = errors.Join(err, dev.Sync())
		for _, g := range groups {
			err = errors.Join(err, g.Close(ctx))
		}
		return errors.Join(err, dev.Close())
	})
}

// withSecond gives body another ordinary group, with a stream and buffers of its own.
func (m member) withSecond(body func(second member) error) error {
	g, err := devicewire.Open(m.ctx, m.Comm(), m.Device(), only(Driver{}))
	if err != nil {
		return err
	}
	s, _ := m.Device().NewStream()
	b, _ := m.Device().Alloc(2 << 20)
	return errors.Join(body(member{g, m.ctx, s, b.Slice(0, 1<<20), b.Slice(1<<20, 1<<20)}), s.Sync(m.ctx), g.Close(m.ctx))
}

func TestOrdinaryGroupsOnTwoStreamsRunInTheOrderOfTheCalls(t *testing.T) {
	audit(t)
	onThree(t, only(Driver{}), func(m member) error {
		p, err := m.Prepare(m.ctx, func(s device.Stream) error { return member{m.Group, m.ctx, s, m.src, m.dst}.sum() })
		if err := cmp.Or(err, m.sum()); err != nil {
			return err
		}
		return m.withSecond(func(second member) (err error) {
			for i := 0; i < 5 && err == nil; i++ {
				err = cmp.Or(second.ring(), m.ring(), second.sum(), p.Start(m.ctx, m.stream), second.sum(), p.Wait(m.ctx, m.stream))
			}
			return cmp.Or(err, m.Sync(m.ctx, m.stream), second.Sync(m.ctx, second.stream))
		})
	})
}

func TestTwoGoroutinesOnOrdinaryGroupsAreRefused(t *testing.T) {
	audit(t)
	collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
		return join(ctx, c, only(Driver{}), func(m member) error {
			return m.withSecond(func(second member) error {
				if m.Rank() == 1 {
					return c.Barrier(ctx)
				}
				// Rank 1 makes neither call, so whichever comes first stays in its group.
				errs := make(chan error, 2)
				go func() { errs <- m.sum() }()
				go func() { errs <- second.sum() }()
				err := mentions(<-errs, "Config.Concurrent")
				m.Abort(nil)
				second.Abort(nil)
				<-errs
				return errors.Join(err, c.Barrier(ctx))
			})
		})
	})
}

func TestAStartIsAReplayThatMakesNoCallOfNCCL(t *testing.T) {
	audit(t)
	var launches atomic.Int64
	onThree(t, only(Driver{}), func(m member) error {
		p, err := m.Prepare(m.ctx, func(s device.Stream) error { return member{m.Group, m.ctx, s, m.src, m.dst}.sum() })
		if err := cmp.Or(err, m.Comm().Barrier(m.ctx)); err != nil {
			return err
		}
		launches.Store(int64(fake("Launches")))
		if err := cmp.Or(m.Comm().Barrier(m.ctx), p.Start(m.ctx, m.stream), p.Wait(m.ctx, m.stream), m.Sync(m.ctx, m.stream)); err != nil {
			return err
		}
		if more := int64(fake("Launches")) - launches.Load(); more != 0 {
			return fmt.Errorf("NCCL got %d launches", more)
		}
		return nil
	})
}

// NCCL's abort waits for the user's graph, so Sync must not wait for the abort.
func TestAFailureReachesTheOwnerOfAGraph(t *testing.T) {
	audit(t)
	onThree(t, only(Driver{}), func(m member) error {
		p, err := m.Prepare(m.ctx, func(s device.Stream) error { return member{m.Group, m.ctx, s, m.src, m.dst}.sum() })
		if err != nil {
			return err
		}
		graph, err := m.stream.Capture(func() error { return errors.Join(p.Start(m.ctx, m.stream), p.Wait(m.ctx, m.stream)) })
		if err := cmp.Or(err, m.Comm().Barrier(m.ctx)); err != nil {
			return err
		}
		if m.Rank() == 0 {
			m.Abort(errors.New("enough"))
		} else {
			err = m.stream.Replay(graph)
		}
		return errors.Join(err, m.stream.Sync(m.ctx), mentions(m.Sync(m.ctx, m.stream), "enough"), graph.Close())
	})
}
