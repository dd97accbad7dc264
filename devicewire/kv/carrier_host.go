package kv

import (
	"context"
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/kv/internal/pack"
)

// A hostCarrier moves slots of host memory, for links with a cache in host memory
// at either end. Where the receiver can map the sender's slots it scatters straight
// from them, and a message only says that one is full. It marks an empty one in shared
// memory, because a message would wake the goroutines that listen at the sender.
type hostCarrier struct {
	channel  *channel
	mayShare bool // neither cache is on a device, which needs slots in pinned memory
	comm     *collective.Comm
	packer   pack.Host
	shared   []byte               // the sender's slots and then their states, if both ends map them
	requests []collective.Request // by slot
}

// The states of a shared slot.
const (
	slotEmpty = iota
	slotFull
	slotAwaited // full, and the sender wants a message when it is not
)

func (c *hostCarrier) state(slot int) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&c.shared[c.channel.bytes()+slot*slotAlign]))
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
		c.shared, err = collective.Alloc[byte](pair, ch.bytes()+ch.slots*slotAlign)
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
		c.state(slot).Store(slotFull)
		return c.signal(tagPacked)
	}
	return nil
}

func (c *hostCarrier) wait(slot int) error {
	c.askForCredit(slot)
	return collective.WaitAll(context.Background(), c.requests[slot:slot+1])
}

// askForCredit has the receiver say when it has emptied a shared slot, unless it has already.
func (c *hostCarrier) askForCredit(slot int) {
	if c.shared != nil && c.sends() && c.state(slot).CompareAndSwap(slotFull, slotAwaited) {
		c.requests[slot] = collective.Irecv[byte](c.comm, nil, other(c.comm), tagCredit)
	}
}

func (c *hostCarrier) emptied(slot int) error {
	if c.shared == nil || c.state(slot).Swap(slotEmpty) != slotAwaited {
		return nil
	}
	return c.signal(tagCredit)
}

func (c *hostCarrier) signal(tag int) error {
	return collective.Send[byte](context.Background(), c.comm, nil, other(c.comm), tag)
}

func (*hostCarrier) abort(error) {}

func (c *hostCarrier) close(ctx context.Context) error {
	for slot := range c.requests {
		c.askForCredit(slot)
	}
	return errors.Join(collective.WaitAll(ctx, c.requests), c.release())
}
