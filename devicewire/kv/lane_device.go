package kv

import (
	"context"
	"errors"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/kv/internal/pack"
)

// A deviceCarrier moves slots of device memory over a wire. Kernels and the wire
// have a stream each, and the CPU orders them. So a kernel is never queued behind
// a peer, and canceling a request waits for no more than one kernel.
type deviceCarrier struct {
	device    device.Device
	group     *devicewire.Group
	packer    *pack.Device
	stream    device.Stream // the wire's
	sender    bool
	staging   device.Buffer
	slotBytes int
	moved     []device.Event // by slot
}

func (l *lane) openOnDevice(ctx context.Context, pair *collective.Comm, cfg *Config, sender bool) (err error) {
	c := &deviceCarrier{device: cfg.Device, sender: sender, slotBytes: l.slotBytes}
	l.carrier = c
	if c.group, err = devicewire.Open(ctx, pair, c.device, cfg.Wire); err != nil {
		return err
	}
	if c.packer, err = pack.NewDevice(c.device, slices.Clone(cfg.Buffers)); err != nil {
		return err
	}
	if c.stream, err = c.device.NewStream(); err != nil {
		return err
	}
	for range l.slots {
		event, err := c.device.NewEvent(device.Plain)
		if err != nil {
			return err
		}
		c.moved = append(c.moved, event)
	}
	if c.staging, err = c.device.Alloc(l.bytes()); err != nil {
		return err
	}
	if sender {
		return c.group.Register(ctx, c.staging)
	}
	return c.group.Register(ctx, device.Buffer{})
}

func (c *deviceCarrier) name() string { return c.group.Choice().Wire }

func (c *deviceCarrier) slot(i, n int) device.Buffer { return c.staging.Slice(i*c.slotBytes, n) }

func (c *deviceCarrier) copy(t *pack.Table, from, slot, n int, checksum bool) (uint64, error) {
	if err := c.packer.Copy(t, from, c.slot(slot, n)); err != nil || !checksum {
		return 0, err
	}
	return c.packer.Sum(c.slot(slot, n))
}

func (c *deviceCarrier) post(slot, n int) error {
	move := devicewire.Recv[byte]
	if c.sender {
		move = devicewire.Send[byte]
	}
	if err := move(context.Background(), c.group, c.stream, c.slot(slot, n), other(c.group.Comm())); err != nil {
		return err
	}
	return c.stream.Record(c.moved[slot])
}

func (c *deviceCarrier) wait(slot int) error {
	return c.group.Wait(context.Background(), c.moved[slot])
}

func (*deviceCarrier) emptied(int) error { return nil }

func (c *deviceCarrier) abort(cause error) {
	if c.group != nil {
		c.group.Abort(cause)
	}
}

func (c *deviceCarrier) close(ctx context.Context) error {
	var errs []error
	if c.stream != nil {
		// The wire lets its work end even after a failure.
		errs = append(errs, c.stream.Sync(context.WithoutCancel(ctx)), c.stream.Close())
	}
	if c.group != nil {
		errs = append(errs, c.group.Close(ctx))
	}
	for _, event := range c.moved {
		errs = append(errs, event.Close())
	}
	if c.packer != nil {
		errs = append(errs, c.packer.Close())
	}
	// If ctx cut the group's Close short, the peer may still map the staging.
	if c.staging.Len > 0 && (ctx.Err() == nil || !c.sender) {
		errs = append(errs, c.device.Free(c.staging))
	}
	return errors.Join(errs...)
}
