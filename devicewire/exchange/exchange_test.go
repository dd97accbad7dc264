package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/ipc"
)

func everyRowArrivesOnce[B any](r *rig[B]) error {
	for seed, buckets := range []int{1, 16, 2, 37, 5, 64} {
		if err := r.trial(workload{seed, buckets, seed % 4, seed != 1}).succeed(); err != nil {
			return fmt.Errorf("step %d: %w", seed, err)
		}
	}
	return r.Settle(r.ctx, nil)
}

func TestEveryRowArrivesOnce(t *testing.T) {
	for _, n := range []int{1, 2, 3, 5} {
		for _, cfg := range []Config{{}, {ChunkBytes: int64(6 * n * rowBytes)}, {ChunkBytes: 1500, DeferOutcome: true}} {
			t.Run(fmt.Sprintf("%dranks/%dbytes", n, cfg.ChunkBytes), func(t *testing.T) {
				both(t, n, cfg, everyRowArrivesOnce[[]byte], everyRowArrivesOnce[device.Buffer])
			})
		}
	}
}

// The shared-device scenario: one column crosses between ranks on one device.
func TestOnEachDeviceAndWire(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		for _, d := range []devicewire.Driver{ipc.Driver{MailboxBytes: 256}, devicewire.Staged{}} {
			devices := []device.Device{open(), open(), open()}
			collectivetest.Run(t, len(devices), func(ctx context.Context, c *collective.Comm) error {
				return withDevice(ctx, c, devices[c.Rank()], d, Config{Columns: widths, ChunkBytes: 1500}, everyRowArrivesOnce)
			})
		}
	})
}

// uniform is a step in which each rank sends the next one row per bucket.
func uniform[B any](c *collective.Comm, buckets int, consume func(*Chunk[B]) error) *Step[B] {
	return &Step[B]{
		Sends:   []Route{{Peer: (c.Rank() + 1) % c.Size()}},
		Recvs:   []Route{{Peer: (c.Rank() + c.Size() - 1) % c.Size()}},
		Buckets: buckets,
		Export: func(out []Block[B]) error {
			for p := range out[0].Offsets {
				out[0].Offsets[p] = int64(p)
			}
			return out[0].Reserve(buckets)
		},
		Consume: consume,
	}
}

func TestTheLargestChunkCountWins(t *testing.T) {
	collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error {
		limit := []int64{64, 17, 15}[c.Rank()] * rowBytes // alone, they would cut 1, 4 and 8 chunks
		x, err := NewHost(ctx, c, Config{Columns: widths, ChunkBytes: limit})
		if err != nil {
			return err
		}
		var order []string
		step := uniform(c, 64, func(chunk *Chunk[[]byte]) error {
			order = append(order, fmt.Sprint(chunk.Index, "/", chunk.Count))
			for j, width := range widths {
				if address := uintptr(unsafe.Pointer(&chunk.Columns[j][0])); address%uintptr(width&-width) != 0 {
					return fmt.Errorf("column %d is at %#x", j, address)
				}
			}
			return nil
		})
		step.Local = func() error { order = append(order, "local"); return nil }
		if err := x.Run(ctx, step); err != nil {
			return err
		}
		if want := []string{"local", "0/8", "1/8", "2/8", "3/8", "4/8", "5/8", "6/8", "7/8"}; !slices.Equal(order, want) {
			return fmt.Errorf("the callbacks ran as %v", order)
		}
		stats := x.Stats()
		sent := PartnerStats{Rank: step.Sends[0].Peer, RowsSent: 64, BytesSent: 64 * rowBytes}
		received := PartnerStats{Rank: step.Recvs[0].Peer, RowsReceived: 64, BytesReceived: 64 * rowBytes}
		if stats.Steps != 1 || stats.Chunks != 8 || stats.Export <= 0 || stats.Vote <= 0 || stats.Transfer <= 0 ||
			len(stats.Partners) != 2 || !slices.Contains(stats.Partners, sent) || !slices.Contains(stats.Partners, received) {
			return fmt.Errorf("the statistics are %+v", stats)
		}
		return x.Close()
	})
}

// spy records when chunks are posted.
type spy struct {
	wire[[]byte]
	posts int
}

func (s *spy) Post(ctx context.Context, slot int, sends, recvs []message[[]byte]) error {
	s.posts++
	return s.wire.Post(ctx, slot, sends, recvs)
}

func TestTheNextChunkOverlapsOnlyWithinTheCap(t *testing.T) {
	collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
		// Both take chunks of 16 rows, and rank 1 has room for two of them.
		x, err := NewHost(ctx, c, Config{Columns: []int{16}, ChunkBytes: 16 * 16 << c.Rank()})
		if err != nil {
			return err
		}
		watched := &spy{wire: x.wire}
		x.wire = watched
		return errors.Join(x.Run(ctx, uniform(c, 64, func(chunk *Chunk[[]byte]) error {
			if want := min(chunk.Count, chunk.Index+1+c.Rank()); watched.posts != want {
				return fmt.Errorf("%d chunks were posted before chunk %d was consumed, want %d", watched.posts, chunk.Index, want)
			}
			return nil
		})), x.Close())
	})
}

func steadyStepAllocatesNothing[B any](r *rig[B]) error {
	step := uniform(r.comm, 64, func(*Chunk[B]) error { return nil })
	var err error
	run := func() { err = cmp.Or(err, r.Run(r.ctx, step)) }
	for range 50 {
		run()
	}
	const runs = 200
	if r.comm.Rank() > 0 {
		for range runs + 1 {
			run()
		}
	} else if n := testing.AllocsPerRun(runs, run); n > 0 {
		return fmt.Errorf("a step allocates %v times", n)
	}
	return err
}

func TestASteadyStepAllocatesNothing(t *testing.T) {
	cfg := Config{Columns: widths, ChunkBytes: 20 * rowBytes}
	onHost(t, 2, cfg, steadyStepAllocatesNothing)
	onHostDevice(t, 2, cfg, func(r *rig[device.Buffer]) error {
		dev := r.wire.(*deviceWire).group.Device().(*host.Device)
		step := uniform(r.comm, 64, func(*Chunk[device.Buffer]) error { return nil })
		err := r.Run(r.ctx, step)
		before := dev.Stats().MemoryCalls
		err = errors.Join(err, r.Run(r.ctx, step))
		if dev.Stats().MemoryCalls != before {
			return errors.New("a steady step took device memory")
		}
		return err
	})
}

// The host device allocates to track hazards, so only a GPU can show this.
func TestASteadyStepOnAGPUAllocatesNothing(t *testing.T) {
	devices := []device.Device{devicetest.CUDA(t), devicetest.CUDA(t)}
	for _, d := range []devicewire.Driver{ipc.Driver{}, devicewire.Staged{}} {
		collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
			return withDevice(ctx, c, devices[c.Rank()], d, Config{Columns: widths, ChunkBytes: 40 * rowBytes}, steadyStepAllocatesNothing)
		})
	}
}

func TestArenaMemoryIsCountedAndGivenBack(t *testing.T) {
	collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
		dev := host.New(host.Config{UUID: "shared"})
		g, err := devicewire.Open(ctx, c, dev, devicewire.Config{Drivers: []devicewire.Driver{ipc.Driver{}}})
		if err != nil {
			return err
		}
		s, _ := dev.NewStream()
		a, err := arena.New(dev, arena.Config{Budget: 8 << 20})
		if err != nil {
			return err
		}
		x, err := NewDevice(ctx, g, s, FromArena(a, s), Config{Columns: []int{1 << 10}})
		if err != nil {
			return err
		}
		consume := func(*Chunk[device.Buffer]) error { return nil }
		tooMany := isAll(x.Run(ctx, uniform(c, 5<<10, consume)), ErrVeto, device.ErrOutOfMemory)
		fewer := x.Run(ctx, uniform(c, 3<<10, consume))
		return errors.Join(tooMany, fewer, x.Close(), a.Close(), g.Close(ctx), s.Close(), leaks(dev), dev.Close())
	})
}

func TestSetUpFailsOnAllRanks(t *testing.T) {
	for name, odd := range map[string]Config{
		"other columns": {Columns: []int{4}},
		"no columns":    {},
		"empty column":  {Columns: []int{8, 0}},
		"negative cap":  {Columns: []int{8}, ChunkBytes: -1},
		"other outcome": {Columns: []int{8}, DeferOutcome: true},
	} {
		t.Run(name, func(t *testing.T) {
			collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error {
				cfg := Config{Columns: []int{8}}
				if c.Rank() == 1 {
					cfg = odd
				}
				_, err := NewHost(ctx, c, cfg)
				return errors.Join(isAll(err, ErrSetup), c.Barrier(ctx))
			})
		})
	}
}

func TestAMixOfHostAndDeviceRanksIsRefused(t *testing.T) {
	dev := devicetest.Host(t, host.Config{})
	collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) (err error) {
		if c.Rank() == 1 {
			_, err = devicewire.Open(ctx, c, dev, devicewire.Config{})
		} else {
			_, err = NewHost(ctx, c, Config{Columns: widths})
		}
		return isAll(err, devicewire.ErrMixed)
	})
}
