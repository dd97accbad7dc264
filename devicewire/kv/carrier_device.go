package kv

import (
	"context"
	"errors"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/kv/internal/pack"
)

// A deviceCarrier moves slots of device memory over a wire. Kernels and the wire
// have a stream each, and the CPU orders them. So a kernel is never queued behind
// a peer, and canceling a request waits for no more than one kernel.
type deviceCarrier struct {
	channel *channel
	group   *devicewire.Group
	stream  device.Stream  // the wire's
	moved   []device.Event // by slot
	posted  []bool         // by slot: its event has not been waited for
}

func (c *deviceCarrier) open(ctx context.Context, pair *collective.Comm, cfg *Config) (err error) {
	ch := c.channel
	c.posted = make([]bool, ch.slots)
	c.group, err = devicewire.Open(ctx, pair, cfg.Device, cfg.Wire)
	if err != nil {
		return err
	}
	c.stream, err = cfg.Device.NewStream()
	if err != nil {
		return err
	}
	for range ch.slots {
		event, err := cfg.Device.NewEvent(device.Plain)
		if err != nil {
			return err
		}
		c.moved = append(c.moved, event)
	}
	// A receiver on the same device reads the sender's slots in place.
	var slots device.Buffer
	if ch.direction == sending && ch.keeps {
		slots = ch.area.device
	} else if ch.direction == sending {
		slots = ch.staging.memory
	}
	return c.group.Register(ctx, slots)
}

func (c *deviceCarrier) name() string { return c.group.Choice().Wire }

func (*deviceCarrier) prepare() error { return nil }

func (c *deviceCarrier) slot(i, n int) device.Buffer {
	return c.channel.area.device.Slice(i*c.channel.slotBytes, n)
}

func (c *deviceCarrier) copy(t *pack.Table, from, slot, n int, checksum bool) (uint64, error) {
	packer := c.channel.area.packer
	if err := packer.Copy(t, from, c.slot(slot, n)); err != nil || !checksum {
		return 0, err
	}
	return packer.Sum(c.slot(slot, n))
}

func (c *deviceCarrier) post(slot, n int) error {
	move := devicewire.Recv[byte]
	if c.channel.direction == sending {
		move = devicewire.Send[byte]
	}
	if err := move(context.Background(), c.group, c.stream, c.slot(slot, n), other(c.group.Comm())); err != nil {
		return err
	}
	c.posted[slot] = true
	return c.stream.Record(c.moved[slot])
}

func (c *deviceCarrier) wait(slot int) error {
	if !c.posted[slot] {
		return nil
	}
	c.posted[slot] = false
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
	if ctx.Err() != nil && c.channel.direction == sending {
		c.channel.staging.stillMapped.Store(true)
	}
	return errors.Join(errs...)
}
