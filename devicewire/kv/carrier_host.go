package kv

import (
	"context"
	"errors"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/kv/internal/pack"
)

// A hostCarrier moves slots of host memory, for links with a cache in host memory
// at either end. Where the receiver can map the sender's slots it scatters straight
// from them, and messages only say whose turn it is.
type hostCarrier struct {
	channel  *channel
	mayShare bool // neither cache is on a device, which needs slots in pinned memory
	comm     *collective.Comm
	packer   pack.Host
	shared   []byte               // the sender's slots, if both ends map them
	requests []collective.Request // by slot
}

func (c *hostCarrier) sends() bool { return c.channel.direction == sending }

func (c *hostCarrier) open(ctx context.Context, pair *collective.Comm, cfg *Config) (err error) {
	ch := c.channel
	c.comm, c.packer.Buffers, c.requests = pair, cfg.Memory, make([]collective.Request, ch.slots)
	if !c.mayShare {
		return nil
	}
	// Shared slots belong to this pair of ranks, so they take an area's place for good.
	if c.sends() && pair.Host(0) == pair.Host(1) && ch.keepArea() {
		ch.area.host = nil
		c.shared, err = collective.Alloc[byte](pair, ch.bytes())
		if err != nil {
			return err
		}
	}
	views, err := collective.Share(ctx, pair, c.shared)
	if err != nil {
		return err
	}
	view := views[other(pair)]
	mapped, err := collective.AllgatherValue(ctx, pair, len(view) > 0)
	if err != nil {
		return err
	}
	c.packer.Shared = mapped[0] || mapped[1]
	if !c.packer.Shared {
		return c.release()
	}
	if !c.sends() {
		c.shared, ch.keeps = view, true
	}
	return nil
}

// release frees the sender's shared slots.
func (c *hostCarrier) release() error {
	slots := c.shared
	c.shared = nil
	if slots == nil || !c.sends() {
		return nil
	}
	return collective.Release(c.comm, slots)
}

func (c *hostCarrier) name() string {
	if c.packer.Shared {
		return "shared"
	}
	return "messages"
}

func (c *hostCarrier) prepare() error {
	if c.shared != nil {
		return nil
	}
	return c.channel.staging.provideHost(c.channel.area)
}

func (c *hostCarrier) slot(i, n int) []byte {
	slots := c.shared
	if slots == nil {
		slots = c.channel.area.host
	}
	return slots[i*c.channel.slotBytes:][:n]
}

func (c *hostCarrier) copy(t *pack.Table, from, slot, n int, checksum bool) (uint64, error) {
	packed := c.slot(slot, n)
	if c.channel.staging.OnDevice {
		a := c.channel.area
		if err := a.packer.CopyPinned(t, from, packed, a.device.Slice(0, n)); err != nil {
			return 0, err
		}
	} else {
		c.packer.Copy(t, from, packed)
	}
	if !checksum {
		return 0, nil
	}
	return c.packer.Sum(packed), nil
}

func (c *hostCarrier) post(slot, n int) error {
	peer := other(c.comm)
	var payload []byte
	if c.shared == nil {
		payload = c.slot(slot, n)
	}
	switch {
	case !c.sends():
		c.requests[slot] = collective.Irecv(c.comm, payload, peer, tagPacked)
	case c.shared == nil:
		c.requests[slot] = collective.Isend(c.comm, payload, peer, tagPacked)
	default:
		c.requests[slot] = collective.Irecv(c.comm, payload, peer, tagCredit)
		return c.signal(tagPacked)
	}
	return nil
}

func (c *hostCarrier) wait(slot int) error {
	return collective.WaitAll(context.Background(), c.requests[slot:slot+1])
}

func (c *hostCarrier) emptied(int) error {
	if c.shared == nil {
		return nil
	}
	return c.signal(tagCredit)
}

func (c *hostCarrier) signal(tag int) error {
	return collective.Send[byte](context.Background(), c.comm, nil, other(c.comm), tag)
}

func (*hostCarrier) abort(error) {}

func (c *hostCarrier) close(ctx context.Context) error {
	return errors.Join(collective.WaitAll(ctx, c.requests), c.release())
}
