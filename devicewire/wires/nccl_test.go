//go:build gpu

// These tests need NCCL and one GPU, or stand-ins for both.

package wires_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/nccl"
	"github.com/rankwire/rankwire/devicewire/wires"
	"github.com/rankwire/rankwire/devicewire/wiretest"
)

// asOwnHost opens the first GPU, and has NCCL take each rank for another host.
// It then accepts ranks that share the GPU, and connects them over loopback.
func asOwnHost(rank int) (device.Device, error) {
	err := errors.Join(os.Setenv("NCCL_HOSTID", fmt.Sprint("rankwire-test-", rank)), os.Setenv("NCCL_SOCKET_IFNAME", "lo"),
		os.Setenv("NCCL_IB_DISABLE", "1"), os.Setenv("NCCL_RAS_ENABLE", "0"))
	if err != nil {
		return nil, err
	}
	return firstGPU(rank)
}

func TestNCCLConformsOnOneGPU(t *testing.T) {
	devicetest.CUDA(t)
	wiretest.Run(t, wiretest.Fixture{Driver: nccl.Driver{}, Device: asOwnHost, Launch: inProcesses(), Ranks: []int{2, 4}})
}

func TestNCCLConformsWhenConcurrent(t *testing.T) {
	devicetest.CUDA(t)
	wiretest.Run(t, wiretest.Fixture{Driver: nccl.Driver{}, Device: asOwnHost, Launch: inProcesses(), Ranks: []int{2}, Concurrent: true})
}

// swap sends src to a pair's other rank, and checks what arrives in dst.
func swap(ctx context.Context, g *devicewire.Group, s device.Stream, dst, src device.Buffer, round int) error {
	peer, got := 1-g.Rank(), make([]byte, dst.Len)
	err := cmp.Or(s.Fill(src, byte(2*round+g.Rank())),
		g.Transfer(ctx, s, []devicewire.Message{{Peer: peer, Buffer: src}}, []devicewire.Message{{Peer: peer, Buffer: dst}}),
		s.Download(got, dst), g.Sync(ctx, s))
	if err == nil && bytes.Count(got, []byte{byte(2*round + peer)}) != len(got) {
		return fmt.Errorf("round %d brought the wrong bytes", round)
	}
	return err
}

// Two prefill ranks each serve two decode ranks, so the pairs form a cycle.
func TestNCCLPairsRunSideBySide(t *testing.T) {
	const n = 1 << 20
	devicetest.CUDA(t)
	inProcesses()(t, 4, func(ctx context.Context, c *collective.Comm) error {
		dev, err := asOwnHost(c.Rank())
		if err != nil {
			return err
		}
		groups, err := devicewire.OpenPairs(ctx, c, dev, [][]int{{2, 3}, {0, 1}}[c.Rank()/2], devicewire.Config{Drivers: []devicewire.Driver{nccl.Driver{}}})
		if err != nil {
			return err
		}
		var wg sync.WaitGroup
		errs := make([]error, c.Size())
		for peer, g := range groups {
			s, b := devicetest.Stream(t, dev), devicetest.Alloc(t, dev, 2*n)
			wg.Go(func() {
				for round := 0; round < 20 && errs[peer] == nil; round++ {
					errs[peer] = swap(ctx, g, s, b.Slice(0, n), b.Slice(n, n), round)
				}
				errs[peer] = errors.Join(errs[peer], g.Close(ctx))
			})
		}
		wg.Wait()
		return errors.Join(append(errs, dev.Close())...)
	})
}

// An arena's memory is mapped, not allocated, and is unmapped between the sizes.
func TestNCCLMovesArenaMemory(t *testing.T) {
	devicetest.CUDA(t)
	inProcesses()(t, 2, func(ctx context.Context, c *collective.Comm) error {
		dev, err := asOwnHost(c.Rank())
		if err != nil {
			return err
		}
		g, err := wires.Open(ctx, c, dev, "nccl")
		if err != nil {
			return err
		}
		s := devicetest.Stream(t, dev)
		a, err := arena.New(dev, arena.Config{Budget: g.MemoryShare()})
		if err != nil {
			return err
		}
		for round, n := range []int{1000, 1<<20 + 7, 9 << 20} {
			block, b, err := a.AllocHeld(s, 2*n)
			if err != nil {
				return err
			}
			if err := cmp.Or(swap(ctx, g, s, b.Slice(0, n), b.Slice(n, n), round), block.Free(), a.Cleanup()); err != nil {
				return err
			}
		}
		return errors.Join(a.Close(), g.Close(ctx), dev.Close())
	})
}

func TestNCCLOutlivesAKilledPeer(t *testing.T) {
	devicetest.CUDA(t)
	testKilledPeer(t, 4, nccl.Driver{}, asOwnHost)
}

func TestRanksOnOneGPUChooseIPC(t *testing.T) {
	devicetest.CUDA(t)
	inProcesses()(t, 2, func(ctx context.Context, c *collective.Comm) error {
		dev, err := firstGPU(c.Rank())
		if err != nil {
			return err
		}
		g, err := wires.Open(ctx, c, dev, "auto")
		if err != nil {
			return err
		}
		if g.Choice().Wire != "ipc" {
			return fmt.Errorf("the choice is %v", g.Choice())
		}
		return errors.Join(g.Close(ctx), dev.Close())
	})
}
