package wires_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/ipc"
	"github.com/rankwire/rankwire/devicewire/wires"
	"github.com/rankwire/rankwire/devicewire/wiretest"
	"github.com/rankwire/rankwire/ranktest"
)

func inProcesses(options ...ranktest.Option) func(*testing.T, int, func(context.Context, *collective.Comm) error) {
	return func(t *testing.T, n int, body func(context.Context, *collective.Comm) error) {
		ranktest.Run(t, n, func(ctx context.Context, r *rankwire.Rank) error { return body(ctx, r.World) },
			append(options, ranktest.Processes())...)
	}
}

func hostDevice(int) (device.Device, error) { return host.New(host.Config{UUID: "shared"}), nil }
func firstGPU(int) (device.Device, error)   { return cuda.Open(0) }

func TestStagedConformsAcrossHosts(t *testing.T) {
	wiretest.Run(t, wiretest.Fixture{
		Driver: devicewire.Staged{PieceBytes: 100_000}, Device: hostDevice, Launch: inProcesses(ranktest.Hosts(2)), Ranks: []int{3},
	})
}

func TestConformsBetweenProcessesOnOneGPU(t *testing.T) {
	devicetest.CUDA(t)
	for _, d := range []devicewire.Driver{ipc.Driver{}, devicewire.Staged{}} {
		t.Run(d.Name(), func(t *testing.T) {
			wiretest.Run(t, wiretest.Fixture{Driver: d, Device: firstGPU, Launch: inProcesses(), Ranks: []int{2, 4}})
		})
	}
}

// Host devices in different processes cannot map each other's memory, whatever their UUIDs say.
func TestSharingIsProvedBeforeItIsChosen(t *testing.T) {
	inProcesses()(t, 2, func(ctx context.Context, c *collective.Comm) error {
		dev := host.New(host.Config{UUID: "shared"})
		g, err := wires.Open(ctx, c, dev, "auto")
		if err != nil {
			return err
		}
		if choice := g.Choice(); choice.Wire != "staged" || !strings.Contains(choice.Refusals[0].Reason, "another process") {
			return fmt.Errorf("the choice is %v", choice)
		}
		if err = g.Close(ctx); dev.Stats().DeviceBytes != 0 {
			return errors.New("the refused wire kept its memory")
		}
		return errors.Join(err, dev.Close())
	})
}

// dying is a driver whose last rank dies in Open, or in its third transfer.
type dying struct {
	devicewire.Driver
	ctx    context.Context
	inOpen bool
}

type dyingWire struct {
	devicewire.Wire
	ctx  context.Context
	left int
}

func (d dying) Open(ctx context.Context, site devicewire.Site) (devicewire.Wire, error) {
	last := site.Link.Rank() == site.Link.Size()-1
	if last && d.inOpen {
		ranktest.Kill(d.ctx)
	}
	w, err := d.Driver.Open(ctx, site)
	if last {
		return &dyingWire{w, d.ctx, 3}, err
	}
	return struct{ devicewire.Wire }{w}, err
}

func (w *dyingWire) Transfer(ctx context.Context, s device.Stream, sends, recvs []devicewire.Message) error {
	if w.left--; w.left == 0 {
		ranktest.Kill(w.ctx)
	}
	return w.Wire.Transfer(ctx, s, sends, recvs)
}

// testKilledPeer kills a rank after its peers have committed to waiting for it.
func testKilledPeer(t *testing.T, n int, d devicewire.Driver, open func(rank int) (device.Device, error)) {
	for _, inOpen := range []bool{true, false} {
		inProcesses(ranktest.Continue())(t, n, func(ctx context.Context, c *collective.Comm) error {
			dev, err := open(c.Rank())
			if err != nil {
				return err
			}
			s, _ := dev.NewStream()
			b, _ := dev.Alloc(n << 20)
			g, err := devicewire.Open(ctx, c, dev, devicewire.Config{Drivers: []devicewire.Driver{dying{d, ctx, inOpen}}})
			for err == nil {
				if err = devicewire.Allgather[byte](ctx, g, s, b, b.Slice(c.Rank()<<20, 1<<20)); err == nil {
					err = g.Sync(ctx, s)
				}
			}
			// NCCL may notice the death first, and knows only of a broken connection.
			failed, named := errors.AsType[*collective.RankFailedError](err)
			if !named && (d.Name() != "nccl" || !errors.Is(err, devicewire.ErrFailed)) || named && failed.Rank != n-1 {
				return fmt.Errorf("the error does not name the dead rank: %w", err)
			}
			if err = s.Sync(ctx); g != nil {
				err = errors.Join(err, g.Close(ctx))
			}
			return errors.Join(err, dev.Close())
		})
	}
}

func TestAKilledPeerGivesAnError(t *testing.T) {
	t.Run("staged", func(t *testing.T) { testKilledPeer(t, 3, devicewire.Staged{}, hostDevice) })
	t.Run("ipc", func(t *testing.T) {
		devicetest.CUDA(t)
		testKilledPeer(t, 3, ipc.Driver{}, firstGPU)
	})
}
