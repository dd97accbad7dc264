package kv

import (
	"context"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/kv/internal/pack"
)

const (
	// In host memory, the slots fit a shared cache but not a core's own, so a
	// slot has left the receiver's core by the time that it is filled again.
	hostSlots, hostSlotBytes, hostBatchSlots = 4, 1 << 20, 16

	// On a device they are large: processes that share one take turns, and each
	// turn costs as much as copying 100 MB.
	deviceSlots, deviceSlotBytes, deviceBatchSlots = 2, 128 << 20, 4

	slotAlign = 256
)

// A channel carries packed bytes one way between two ranks, through slots of the
// same size at each end, which lie in a staging area and are used in rotation.
// While one slot travels, the next is filled and the previous emptied. It is for
// one goroutine at a time.
type channel struct {
	staging          *staging
	direction        direction
	carrier          carrier
	slots, slotBytes int
	batchBytes       int // what one request sends before the next has its turn
	turn             int // slots used so far

	area  *area // nil between batches, unless it is kept
	keeps bool  // it holds its area, or needs none, until it closes
}

// A carrier moves one end's slots to the other's.
type carrier interface {
	// open is collective over the two ranks.
	open(ctx context.Context, pair *collective.Comm, cfg *Config) error
	name() string
	// prepare is called before each batch, once the channel has its area.
	prepare() error
	// copy moves n bytes between the cache and a slot, and returns their checksum
	// or 0. The cache is not touched after it returns.
	copy(t *pack.Table, from, slot, n int, checksum bool) (uint64, error)
	// post starts to send, or to receive, the first n bytes of a slot.
	post(slot, n int) error
	// wait returns when the slot's last post, if any, has ended.
	wait(slot int) error
	// emptied says that the receiver has finished with a slot.
	emptied(slot int) error
	// abort ends the calls that revoking the pair's communicator does not.
	abort(cause error)
	// close releases whatever has been opened, after all other calls. No post
	// touches the area after it returns.
	close(ctx context.Context) error
}

// newChannel chooses the largest slots that both ends can afford.
func newChannel(own *staging, theirs stagingInfo, d direction) *channel {
	ch := &channel{staging: own, direction: d, slots: hostSlots}
	size, batch := hostSlotBytes, hostBatchSlots
	if own.OnDevice && theirs.OnDevice {
		ch.slots, size, batch = deviceSlots, deviceSlotBytes, deviceBatchSlots
		ch.carrier = &deviceCarrier{channel: ch}
	} else {
		ch.carrier = &hostCarrier{channel: ch, mayShare: !own.OnDevice && !theirs.OnDevice}
	}
	size = min(size, min(own.AreaBytes, theirs.AreaBytes)/ch.slots)
	ch.slotBytes = size - size%slotAlign
	ch.batchBytes = batch * ch.slotBytes
	return ch
}

func (ch *channel) open(ctx context.Context, pair *collective.Comm, cfg *Config) error {
	if ch.staging.fixed {
		ch.keepArea()
	}
	return ch.carrier.open(ctx, pair, cfg)
}

// keepArea reports whether the channel has an area for good.
func (ch *channel) keepArea() bool {
	if !ch.keeps {
		ch.area = ch.staging.keep(ch.direction)
		ch.keeps = ch.area != nil
	}
	return ch.keeps
}

func (ch *channel) bytes() int { return ch.slots * ch.slotBytes }

// borrows reports whether the channel holds an area that it must give back.
func (ch *channel) borrows() bool { return ch.area != nil && !ch.keeps }

// begin makes sure of an area for the next batch. A sender that has one lets
// waiting links go first.
func (ch *channel) begin(ctx context.Context) (err error) {
	if ch.borrows() && ch.staging.waiting.Load() > 0 {
		err = ch.giveBack()
	}
	if err == nil && ch.area == nil && !ch.keeps {
		ch.area, err = ch.staging.borrow(ctx, ch.direction)
	}
	if err != nil {
		return err
	}
	return ch.carrier.prepare()
}

// giveBack returns a borrowed area once its slots have left. After an error the
// area stays until close.
func (ch *channel) giveBack() error {
	if !ch.borrows() {
		return nil
	}
	for slot := range ch.slots {
		if err := ch.carrier.wait(slot); err != nil {
			return err
		}
	}
	ch.staging.giveBack(ch.area, ch.direction)
	ch.area = nil
	return nil
}

func (ch *channel) close(ctx context.Context) error {
	err := ch.carrier.close(ctx)
	if ch.borrows() {
		ch.staging.giveBack(ch.area, ch.direction)
	} else if ch.area != nil {
		ch.staging.giveBackKept(ch.area, ch.direction)
	}
	ch.area = nil
	return err
}

// send moves the packed range from..to, which fill puts in slots.
func (ch *channel) send(from, to int, fill func(slot, from, n int)) error {
	for ; from < to; from += ch.slotBytes {
		slot, n := ch.turn%ch.slots, min(ch.slotBytes, to-from)
		if err := ch.carrier.wait(slot); err != nil {
			return err
		}
		fill(slot, from, n)
		if err := ch.carrier.post(slot, n); err != nil {
			return err
		}
		ch.turn++
	}
	return nil
}

// receive takes the packed range from..to, and gives each slot to empty.
func (ch *channel) receive(from, to int, empty func(slot, from, n int)) error {
	ahead, posted := from, ch.turn
	for ; from < to; from += ch.slotBytes {
		for ; ahead < to && posted < ch.turn+ch.slots; ahead += ch.slotBytes {
			if err := ch.carrier.post(posted%ch.slots, min(ch.slotBytes, to-ahead)); err != nil {
				return err
			}
			posted++
		}
		slot := ch.turn % ch.slots
		if err := ch.carrier.wait(slot); err != nil {
			return err
		}
		empty(slot, from, min(ch.slotBytes, to-from))
		if err := ch.carrier.emptied(slot); err != nil {
			return err
		}
		ch.turn++
	}
	return nil
}
