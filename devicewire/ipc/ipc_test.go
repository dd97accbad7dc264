package ipc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/ipc"
	"github.com/rankwire/rankwire/devicewire/wiretest"
)

func TestConforms(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		wiretest.Run(t, wiretest.Fixture{
			Driver: ipc.Driver{MailboxBytes: 100_001},
			Device: func(int) (device.Device, error) { return open(), nil },
		})
	})
}

// onTwo runs body on two ranks that share a device.
func onTwo(t *testing.T, open func() device.Device, body func(ctx context.Context, g *devicewire.Group, s device.Stream) error) {
	devices := []device.Device{open(), open()}
	streams := []device.Stream{devicetest.Stream(t, devices[0]), devicetest.Stream(t, devices[1])}
	collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
		g, err := devicewire.Open(ctx, c, devices[c.Rank()], devicewire.Config{Drivers: []devicewire.Driver{ipc.Driver{MailboxBytes: 8 << 20}}})
		if err != nil {
			return err
		}
		return errors.Join(body(ctx, g, streams[c.Rank()]), g.Close(ctx))
	})
}

// swap sends src to the other rank, and checks what it gets in dst.
func swap(ctx context.Context, g *devicewire.Group, s device.Stream, dst, src device.Buffer) error {
	peer, got := 1-g.Rank(), make([]byte, dst.Len)
	err := errors.Join(s.Fill(dst, 0), s.Fill(src, byte(1+g.Rank())),
		g.Transfer(ctx, s, []devicewire.Message{{Peer: peer, Buffer: src}}, []devicewire.Message{{Peer: peer, Buffer: dst}}),
		s.Download(got, dst))
	if err == nil && bytes.Count(got, []byte{byte(1 + peer)}) != len(got) {
		return errors.New("the wrong bytes arrived")
	}
	return err
}

func TestArenaMemoryMovesAndCanThenBeReleased(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		for _, cfg := range []arena.Config{{}, {WholePages: true}} {
			onTwo(t, open, func(ctx context.Context, g *devicewire.Group, s device.Stream) error {
				a, err := arena.New(g.Device(), cfg)
				if err != nil {
					return err
				}
				for _, n := range []int{1000, 1<<20 + 7, 3 << 20} {
					block, b, err := a.AllocHeld(s, 2*n)
					if err != nil {
						return err
					}
					src, dst := b.Slice(0, n), b.Slice(n, n)
					if err := errors.Join(swap(ctx, g, s, dst, src), g.Register(ctx, b), swap(ctx, g, s, dst, src),
						g.Deregister(ctx, b), block.Free(), a.Cleanup()); err != nil {
						return err
					}
				}
				return a.Close()
			})
		}
	})
}

func TestBytesStayOnTheDeviceAndRegisteredOnesAreCopiedOnce(t *testing.T) {
	open := func() device.Device { return devicetest.Host(t, host.Config{UUID: "shared", Capacity: 3 << 20}) }
	onTwo(t, open, func(ctx context.Context, g *devicewire.Group, s device.Stream) error {
		const n = 1 << 20 // the device has no room for a mailbox of this size
		d := g.Device().(*host.Device)
		b, err := d.Alloc(2 * n)
		if err != nil {
			return err
		}
		src, dst := b.Slice(0, n), b.Slice(n, n)
		err = errors.Join(swap(ctx, g, s, dst, src), g.Register(ctx, src), swap(ctx, g, s, dst, src))
		if stats := d.Stats(); stats.CopiedBytes != 3*n || stats.UploadedBytes != 0 || stats.DownloadedBytes != 2*n {
			return fmt.Errorf("two swaps and their checks took %+v", stats)
		}
		return err
	})
}

// A hooked stream calls a function before each copy.
type hooked struct {
	device.Stream
	before func()
}

func (s hooked) Copy(dst, src device.Buffer) error {
	s.before()
	return s.Stream.Copy(dst, src)
}

// The receiver holds its first copy out of the mailbox back until the sender has
// queued its second copy in, which a wire that takes turns never does.
func TestTheTwoCopiesOverlap(t *testing.T) {
	const n = 8 << 20 // two halves of the mailbox
	open := func() device.Device { return devicetest.Host(t, host.Config{UUID: "shared"}) }
	sender := make(chan *host.Device, 1)
	onTwo(t, open, func(ctx context.Context, g *devicewire.Group, s device.Stream) error {
		b, err := g.Device().Alloc(n)
		if err != nil {
			return err
		}
		if g.Rank() == 0 {
			sender <- g.Device().(*host.Device)
			return devicewire.Send[byte](ctx, g, s, b, 1)
		}
		d, copies := <-sender, 0
		err = devicewire.Recv[byte](ctx, g, hooked{s, func() {
			copies++
			for d.Stats().CopiedBytes < n {
				time.Sleep(time.Millisecond)
			}
		}}, b, 0)
		if copies != 2 {
			return fmt.Errorf("the receiver made %d copies", copies)
		}
		return err
	})
}
