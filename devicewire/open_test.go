package devicewire_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/ipc"
)

// A rank is what a test has on each rank: a host device that must end up empty.
type rank struct {
	ctx    context.Context
	comm   *collective.Comm
	device *host.Device
	stream device.Stream
}

func onRanks(t *testing.T, n int, cfg host.Config, body func(r rank) error) {
	t.Helper()
	collectivetest.Run(t, n, func(ctx context.Context, c *collective.Comm) error {
		d := host.New(cfg)
		s, err := d.NewStream()
		if err != nil {
			return err
		}
		err = errors.Join(body(rank{ctx, c, d, s}), s.Sync(ctx), s.Close())
		if left := d.Stats(); err == nil && left.DeviceBytes+left.PinnedBytes+left.Streams+left.Events+left.Imports != 0 {
			err = fmt.Errorf("the device still holds something: %+v", left)
		}
		return errors.Join(err, d.Close())
	})
}

func (r rank) open(drivers ...devicewire.Driver) (*devicewire.Group, error) {
	return devicewire.Open(r.ctx, r.comm, r.device, devicewire.Config{Drivers: drivers})
}

// countRanks checks that g works.
func countRanks(ctx context.Context, g *devicewire.Group, s device.Stream) error {
	b, err := g.Device().Alloc(8)
	if err != nil {
		return err
	}
	count := []int64{1}
	if err = s.Upload(b, device.Bytes(count)); err == nil {
		err = devicewire.Allreduce[int64](ctx, g, s, b, b, collective.Sum)
	}
	if err == nil {
		err = s.Download(device.Bytes(count), b)
	}
	if err == nil && count[0] != int64(g.Size()) {
		err = fmt.Errorf("counted %d ranks of %d", count[0], g.Size())
	}
	return errors.Join(err, s.Sync(ctx), g.Device().Free(b))
}

func wantError(err, kind error, texts ...string) error {
	if err == nil || !errors.Is(err, kind) || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(err.Error(), text) }) {
		return fmt.Errorf("wanted %q with %q, but the error is: %v", fmt.Sprint(kind), texts, fmt.Sprint(err))
	}
	return nil
}

// scripted is a driver whose steps a test replaces.
type scripted struct {
	devicewire.Staged
	probe func() (devicewire.Offer, error)
	open  func(ctx context.Context, site devicewire.Site) error
}

func (scripted) Name() string { return "fancy" }

func (d scripted) Probe(devicewire.Site) (devicewire.Offer, error) {
	if d.probe != nil {
		return d.probe()
	}
	return devicewire.Offer{Reason: "it is fancy", Version: "1"}, nil
}

func (d scripted) Open(ctx context.Context, site devicewire.Site) (devicewire.Wire, error) {
	if d.open != nil {
		if err := d.open(ctx, site); err != nil {
			return nil, err
		}
	}
	return d.Staged.Open(ctx, site)
}

func TestOneNoMovesAllRanksToTheNextWire(t *testing.T) {
	entered := func(context.Context, devicewire.Site) error { panic("a rank opened a wire that was refused") }
	collectiveInit := func(ctx context.Context, site devicewire.Site) error { return site.Link.Barrier(ctx) }
	for reason, drivers := range map[string][2]scripted{
		"no library": {{open: entered}, {probe: func() (devicewire.Offer, error) { return devicewire.Offer{}, errors.New("no library") }}},
		"it has version 2, but rank 0 has 1": {{open: entered}, {probe: func() (devicewire.Offer, error) {
			return devicewire.Offer{Version: "2"}, nil
		}}},
		"init failed":      {{open: collectiveInit}, {open: func(context.Context, devicewire.Site) error { return errors.New("init failed") }}},
		"failed here only": {{}, {open: func(context.Context, devicewire.Site) error { return errors.New("failed here only") }}},
	} {
		t.Run(reason, func(t *testing.T) {
			onRanks(t, 3, host.Config{}, func(r rank) error {
				g, err := r.open(drivers[r.comm.Rank()/2], devicewire.Staged{})
				if err != nil {
					return err
				}
				want := []devicewire.Refusal{{Wire: "fancy", Rank: 2, Host: r.comm.Host(2), Reason: reason}}
				if c := g.Choice(); c.Wire != "staged" || !slices.Equal(c.Refusals, want) || !strings.Contains(c.String(), reason) {
					return fmt.Errorf("the choice is %v", c)
				}
				_, alone := r.open(drivers[r.comm.Rank()/2])
				return errors.Join(wantError(alone, devicewire.ErrNoWire, "rank 2", reason), countRanks(r.ctx, g, r.stream), g.Close(r.ctx))
			})
		})
	}
}

func TestAStuckInitEndsAtTheDeadlineOnAllRanks(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	onRanks(t, 3, host.Config{}, func(r rank) error {
		d := scripted{open: func(ctx context.Context, site devicewire.Site) error {
			if r.comm.Rank() == 1 {
				<-release // as a call into C would, it ignores ctx
				return errors.New("too late")
			}
			return site.Link.Barrier(ctx)
		}}
		_, err := devicewire.Open(r.ctx, r.comm, r.device, devicewire.Config{
			Drivers: []devicewire.Driver{d, devicewire.Staged{}}, OpenTimeout: 200 * time.Millisecond,
		})
		return errors.Join(wantError(err, err, "timed out after 200ms"), r.comm.Barrier(r.ctx))
	})
}

func TestRanksOnOneDeviceSayWhyTheyChoseTheirWire(t *testing.T) {
	for uuid, want := range map[string]string{
		"GPU-1": "ipc: all ranks share device GPU-1",
		"":      "ranks 0 and 1 are on different devices",
	} {
		onRanks(t, 2, host.Config{UUID: uuid, Capacity: 64 << 20}, func(r rank) error {
			g, err := r.open(ipc.Driver{}, devicewire.Staged{})
			if err != nil {
				return err
			}
			share := 64 << 20
			if uuid != "" {
				share /= 2
			}
			if !strings.Contains(g.Choice().String(), want) || g.MemoryShare() != share {
				return fmt.Errorf("the choice is %v, with %d bytes each", g.Choice(), g.MemoryShare())
			}
			return errors.Join(countRanks(r.ctx, g, r.stream), g.Close(r.ctx))
		})
	}
}

func TestOpenFailsOnAllRanks(t *testing.T) {
	for _, tc := range []struct {
		odd  devicewire.Config
		kind error
		text string
	}{
		{devicewire.Config{DeviceErr: errors.New("no driver here")}, device.ErrUnavailable, "no driver here"},
		{devicewire.Config{Drivers: []devicewire.Driver{ipc.Driver{}}}, collective.ErrMismatch, "[ipc]"},
		{devicewire.Config{ScratchBytes: 4096}, collective.ErrMismatch, "4096"},
		{devicewire.Config{Timeout: -1}, collective.ErrArgument, "negative"},
		{devicewire.Config{Drivers: []devicewire.Driver{devicewire.Staged{PieceBytes: 64}}}, devicewire.ErrNoWire, "64-byte"},
		{devicewire.Config{Drivers: []devicewire.Driver{devicewire.Staged{PieceBytes: -1}}}, devicewire.ErrNoWire, "PieceBytes"},
	} {
		onRanks(t, 3, host.Config{}, func(r rank) error {
			_, err := devicewire.Open(r.ctx, r.comm, r.device, []devicewire.Config{{}, {}, tc.odd}[r.comm.Rank()])
			return wantError(err, tc.kind, "rank 2", tc.text)
		})
	}
}

// Each of one rank's device operations fails in turn, from Open to a reduction.
func TestEveryDeviceOperationMayFail(t *testing.T) {
	for _, d := range []devicewire.Driver{devicewire.Staged{}, ipc.Driver{}} {
		var reached atomic.Bool
		for n := 1; n == 1 || reached.Swap(false); n++ {
			onRanks(t, 2, host.Config{UUID: "shared"}, func(r rank) error {
				dev := devicetest.NewFaulty(r.device)
				s, _ := dev.NewStream()
				b, _ := dev.Alloc(256)
				dev.FailAt(n * r.comm.Rank())
				g, err := devicewire.Open(r.ctx, r.comm, dev, devicewire.Config{Drivers: []devicewire.Driver{d}})
				if err == nil {
					err = errors.Join(g.Register(r.ctx, b.Slice(0, 128)), devicewire.Allreduce[int32](r.ctx, g, s, b, b, collective.Sum),
						devicewire.Bcast[byte](r.ctx, g, s, b.Slice(0, 128), 1), g.Sync(r.ctx, s))
				}
				fired := dev.Fired()
				dev.FailAt(0)
				if fired {
					reached.Store(true)
				}
				if err != nil && !strings.Contains(err.Error(), "injected") {
					return fmt.Errorf("operation %d of %s: the error does not name its cause: %w", n, d.Name(), err)
				}
				if err = errors.Join(s.Sync(r.ctx), s.Close()); g != nil {
					err = errors.Join(err, g.Close(r.ctx))
				}
				return errors.Join(err, dev.Free(b))
			})
		}
	}
}

func TestPairsRunSideBySideAndFailAlone(t *testing.T) {
	peers := [][]int{{2, 3, 1}, {0, 2, 2}, {0, 1}, {0}, nil}
	onRanks(t, len(peers), host.Config{UUID: "shared"}, func(r rank) error {
		own := r.comm.Rank()
		cfg := devicewire.Config{Drivers: []devicewire.Driver{ipc.Driver{}}}
		groups, err := devicewire.OpenPairs(r.ctx, r.comm, r.device, peers[own], cfg)
		if err != nil {
			return err
		}
		if own == 0 {
			groups[2].Abort(errors.New("given up"))
		}
		var wg sync.WaitGroup
		errs := make([]error, len(peers))
		for peer, g := range groups {
			wg.Go(func() {
				s, _ := r.device.NewStream()
				var err error
				for range 20 {
					err = errors.Join(err, countRanks(r.ctx, g, s))
				}
				if own*peer == 0 && own+peer == 2 {
					err = wantError(err, devicewire.ErrFailed, "given up")
				}
				if g.Comm().WorldRank(1-g.Rank()) != peer {
					err = fmt.Errorf("the group for rank %d is with another", peer)
				}
				errs[peer] = errors.Join(err, g.Close(r.ctx), s.Close())
			})
		}
		wg.Wait()
		_, lopsided := devicewire.OpenPairs(r.ctx, r.comm, r.device, peers[own][:min(1, len(peers[own]))], cfg)
		return errors.Join(errors.Join(errs...), wantError(lopsided, collective.ErrMismatch, "rank 1 names rank 0"))
	})
}

func TestOpeningAndClosingLeavesNoGoroutines(t *testing.T) {
	const cycles = 100
	onRanks(t, 2, host.Config{UUID: "shared"}, func(r rank) error {
		before := runtime.NumGoroutine()
		for i := range cycles {
			g, err := r.open([]devicewire.Driver{ipc.Driver{}, devicewire.Staged{PieceBytes: 64}}[i%2])
			if err != nil {
				return err
			}
			if err := errors.Join(countRanks(r.ctx, g, r.stream), g.Close(r.ctx)); err != nil {
				return err
			}
		}
		if more := runtime.NumGoroutine() - before; more > cycles/4 {
			return fmt.Errorf("%d cycles left %d goroutines", cycles, more)
		}
		return nil
	})
}
