package kv

import (
	"context"
	"errors"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/kv/internal/pack"
)

// A hostCarrier moves slots of host memory. Where the receiver can map the
// sender's slots it scatters straight from them, and messages only say whose
// turn it is.
type hostCarrier struct {
	comm      *collective.Comm
	packer    pack.Host
	sender    bool
	shared    bool
	staging   []byte
	slotBytes int
	requests  []collective.Request // by slot
}

func (l *lane) openOnHost(ctx context.Context, pair *collective.Comm, cfg *Config, sender bool) (err error) {
	c := &hostCarrier{
		comm: pair, packer: pack.Host{Buffers: slices.Clone(cfg.Memory)}, sender: sender,
		slotBytes: l.slotBytes, requests: make([]collective.Request, l.slots),
	}
	l.carrier = c
	if sender {
		if c.staging, err = collective.Alloc[byte](pair, l.bytes()); err != nil {
			return err
		}
	}
	views, err := collective.Share(ctx, pair, c.staging)
	if err != nil {
		return err
	}
	mapped, err := collective.AllgatherValue(ctx, pair, len(views[other(pair)]) > 0)
	if err != nil {
		return err
	}
	c.shared = slices.Contains(mapped, true)
	c.packer.Shared = c.shared
	if !sender {
		if c.staging = views[other(pair)]; !c.shared {
			c.staging = make([]byte, l.bytes())
		}
	}
	return nil
}

func (c *hostCarrier) name() string {
	if c.shared {
		return "shared"
	}
	return "messages"
}

func (c *hostCarrier) slot(i, n int) []byte { return c.staging[i*c.slotBytes:][:n] }

func (c *hostCarrier) copy(t *pack.Table, from, slot, n int, checksum bool) (uint64, error) {
	if c.packer.Copy(t, from, c.slot(slot, n)); checksum {
		return c.packer.Sum(c.slot(slot, n)), nil
	}
	return 0, nil
}

func (c *hostCarrier) post(slot, n int) error {
	peer, payload := other(c.comm), c.slot(slot, n)
	if c.shared {
		payload = nil
	}
	switch {
	case !c.sender:
		c.requests[slot] = collective.Irecv(c.comm, payload, peer, tagPacked)
	case !c.shared:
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
	if !c.shared {
		return nil
	}
	return c.signal(tagCredit)
}

func (c *hostCarrier) signal(tag int) error {
	return collective.Send[byte](context.Background(), c.comm, nil, other(c.comm), tag)
}

func (*hostCarrier) abort(error) {}

func (c *hostCarrier) close(ctx context.Context) error {
	err := collective.WaitAll(ctx, c.requests)
	if c.sender && c.staging != nil {
		err = errors.Join(err, collective.Release(c.comm, c.staging))
	}
	c.staging = nil
	return err
}
