package devicewire_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
)

func withGroup(t *testing.T, n int, cfg devicewire.Config, body func(r rank, g *devicewire.Group, b device.Buffer) error) {
	t.Helper()
	onRanks(t, n, host.Config{Capacity: 8 << 20}, func(r rank) error {
		g, err := devicewire.Open(r.ctx, r.comm, r.device, cfg)
		if err != nil {
			return err
		}
		b, err := r.device.Alloc(1 << 20)
		if err != nil {
			return err
		}
		return errors.Join(body(r, g, b), r.stream.Sync(r.ctx), g.Close(r.ctx), r.device.Free(b))
	})
}

func TestBadCollectiveArgumentsLeaveTheGroupUsable(t *testing.T) {
	withGroup(t, 2, devicewire.Config{}, func(r rank, g *devicewire.Group, all device.Buffer) error {
		ctx, s, a, b := r.ctx, r.stream, all.Slice(0, 16), all.Slice(16, 16)
		for _, tc := range []struct {
			text string
			err  error
		}{
			{"whole number of float64", devicewire.Allreduce[float64](ctx, g, s, a.Slice(0, 12), b.Slice(0, 12), collective.Sum)},
			{"not aligned", devicewire.Allreduce[float64](ctx, g, s, a.Slice(4, 8), b.Slice(0, 8), collective.Sum)},
			{"overlap", devicewire.Allreduce[int32](ctx, g, s, a, all.Slice(4, 16), collective.Sum)},
			{"Xor is not defined on float32", devicewire.Allreduce[float32](ctx, g, s, a, b, collective.Xor)},
			{"MinLoc is not defined", devicewire.Allreduce[float64](ctx, g, s, a, b, collective.MinLoc)},
			{"not defined on 8-byte items", devicewire.Allreduce[[2]int32](ctx, g, s, a, b, collective.Sum)},
			{"predefined", devicewire.Allreduce[int32](ctx, g, s, a, b, collective.Op{})},
			{"pointers", devicewire.Bcast[*int](ctx, g, s, a, 0)},
			{"no root 2", devicewire.Bcast[byte](ctx, g, s, a, 2)},
			{"stream is nil", devicewire.Bcast[byte](ctx, g, nil, a, 0)},
			{"needs 32", devicewire.Allgather[byte](ctx, g, s, a, b)},
			{"do not divide", devicewire.ReduceScatter[int32](ctx, g, s, a.Slice(0, 4), b.Slice(0, 12), collective.Sum)},
			{"overlap", devicewire.Alltoall[byte](ctx, g, s, a, a)},
			{"1 counts", devicewire.Alltoallv[byte](ctx, g, s, a, []int{1}, b, []int{1, 1})},
			{"past the end", devicewire.Alltoallv[int64](ctx, g, s, a, []int{1, 1 << 61}, b, []int{1, 1})},
			{"overlaps", devicewire.Alltoallv[byte](ctx, g, s, a, []int{1, 1}, a, []int{1, 1})},
			{"Avg is not defined on int32", devicewire.Allreduce[int32](ctx, g, s, a, b, devicewire.Avg)},
			{"needs 32", devicewire.Gather[byte](ctx, g, s, a, b, g.Rank())},
			{"do not divide", devicewire.Scatter[int32](ctx, g, s, a.Slice(0, 4), b.Slice(0, 12), g.Rank())},
			{"count needs 3", devicewire.Allgatherv[byte](ctx, g, s, a, []int{3, 3}, b)},
			{"overlaps", devicewire.Allgatherv[byte](ctx, g, s, a, []int{3, 3}, a.Slice(1, 3))},
			{"Avg is not defined on float32", hostAverage(ctx, r.comm)},
		} {
			if err := wantError(tc.err, collective.ErrArgument, tc.text); err != nil {
				return err
			}
		}
		return countRanks(ctx, g, s)
	})
}

func hostAverage(ctx context.Context, c *collective.Comm) error {
	alone, err := c.Split(ctx, c.Rank(), 0)
	if err != nil {
		return err
	}
	return collective.Allreduce(ctx, alone, []float32{1}, []float32{1}, devicewire.Avg)
}

func TestABadTransferFailsTheGroupWithItsReason(t *testing.T) {
	for text, messages := range map[string]func(b device.Buffer) (sends, recvs []devicewire.Message){
		"no rank 5": func(b device.Buffer) (_, _ []devicewire.Message) {
			return []devicewire.Message{{Peer: 5, Buffer: b}}, nil
		},
		"overlaps": func(b device.Buffer) (_, _ []devicewire.Message) {
			return []devicewire.Message{{Peer: 1, Buffer: b}, {Peer: 1, Buffer: b.Slice(1, 1)}}, []devicewire.Message{{Peer: 1, Buffer: b.Slice(9, 1)}}
		},
		"sends 1 messages": func(b device.Buffer) (_, _ []devicewire.Message) {
			return []devicewire.Message{{Peer: 0, Buffer: b}}, nil
		},
		"cut differently": func(b device.Buffer) (_, _ []devicewire.Message) {
			return []devicewire.Message{{Peer: 1, Buffer: b.Slice(0, 2)}, {Peer: 1, Buffer: b.Slice(0, 1)}}, nil
		},
	} {
		withGroup(t, 2, devicewire.Config{}, func(r rank, g *devicewire.Group, b device.Buffer) error {
			sends, recvs := messages(b)
			if g.Rank() == 1 {
				sends, recvs = nil, []devicewire.Message{{Peer: 0, Buffer: b.Slice(0, 1)}, {Peer: 0, Buffer: b.Slice(1, 2)}}
			}
			return wantError(g.Transfer(r.ctx, r.stream, sends, recvs), devicewire.ErrFailed, text)
		})
	}
}

func TestNoMemoryForScratchIsAnErrorOnAllRanks(t *testing.T) {
	withGroup(t, 3, devicewire.Config{}, func(r rank, g *devicewire.Group, b device.Buffer) error {
		hog, _ := r.device.Alloc(g.Rank() / 2 * 7 << 20)
		err := devicewire.Allreduce[float32](r.ctx, g, r.stream, b, b, collective.Sum)
		kind := []error{devicewire.ErrRefused, device.ErrOutOfMemory}[g.Rank()/2]
		return errors.Join(wantError(err, kind, "rank 2", "out of memory"), r.device.Free(hog), countRanks(r.ctx, g, r.stream))
	})
}

// Nine ranks take the broadcast to a second level, and tiny scratch makes every
// share take several rounds. Rank order decides this float sum.
func TestManyRanksCombineInRankOrder(t *testing.T) {
	withGroup(t, 9, devicewire.Config{ScratchBytes: 9 * 1000}, func(r rank, g *devicewire.Group, all device.Buffer) error {
		term := func(rank, i int) float32 { return float32(i%7-3) * float32(int(1)<<(rank*i%29)) / 3 }
		values := make([]float32, 8001)
		for i := range values {
			values[i] = term(g.Rank(), i)
		}
		b := all.Slice(0, 4*len(values))
		if err := errors.Join(r.stream.Upload(b, device.Bytes(values)), devicewire.Reduce[float32](r.ctx, g, r.stream, b, b, collective.Sum, 4),
			devicewire.Bcast[float32](r.ctx, g, r.stream, b, 4), r.stream.Download(device.Bytes(values), b)); err != nil {
			return err
		}
		for i, got := range values {
			var want float32
			for rank := range g.Size() {
				want += term(rank, i)
			}
			if got != want {
				return fmt.Errorf("element %d is %v, want %v", i, got, want)
			}
		}
		return nil
	})
}

// silent is a driver whose rank 1 never does its part of a transfer.
type silent struct{ devicewire.Staged }

type silentWire struct{ devicewire.Wire }

func (silentWire) Transfer(context.Context, device.Stream, []devicewire.Message, []devicewire.Message) error {
	return nil
}

func (d silent) Open(ctx context.Context, site devicewire.Site) (devicewire.Wire, error) {
	w, err := d.Staged.Open(ctx, site)
	if site.Link.Rank() == 1 {
		w = silentWire{w}
	}
	return w, err
}

func TestATransferThatStallsTimesOut(t *testing.T) {
	cfg := devicewire.Config{Drivers: []devicewire.Driver{silent{}}, Timeout: 50 * time.Millisecond}
	withGroup(t, 2, cfg, func(r rank, g *devicewire.Group, b device.Buffer) error {
		if err := devicewire.Bcast[byte](r.ctx, g, r.stream, b, 1); g.Rank() == 0 {
			return wantError(err, devicewire.ErrTimeout, "50ms")
		}
		return wantError(devicewire.Bcast[byte](r.ctx, g, r.stream, b, 1), devicewire.ErrFailed, "timed out")
	})
}
