package kv

import (
	"context"

	"github.com/rankwire/rankwire/devicewire/kv/internal/pack"
)

const (
	// In host memory, the ring fits a shared cache but not a core's own, so a
	// slot has left the receiver's core by the time that it is filled again.
	hostSlots, hostSlotBytes, hostBatchSlots = 4, 1 << 20, 16

	// On a device they are large: processes that share one take turns, and each
	// turn costs as much as copying 100 MB.
	deviceSlots, deviceSlotBytes, deviceBatchSlots = 2, 128 << 20, 4

	slotAlign = 256
)

// A lane carries packed bytes one way between two ranks, through a ring of slots
// of the same size at each end. While one slot travels, the next is filled and
// the previous emptied. It is for one goroutine at a time.
type lane struct {
	slots, slotBytes int
	batchBytes       int // what one request sends before the next has its turn
	turn             int // slots used so far
	carrier          carrier
}

// A carrier holds one end's slots, and moves them to the other's.
type carrier interface {
	name() string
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
	// close releases whatever has been opened, after all other calls.
	close(ctx context.Context) error
}

// sizeLane gives the lane between two ranks the largest slots that both can afford.
func sizeLane(cards []card, n *network, ends ...int) (*lane, error) {
	slots, size, batch := hostSlots, hostSlotBytes, hostBatchSlots
	if cards[ends[0]].OnDevice {
		slots, size, batch = deviceSlots, deviceSlotBytes, deviceBatchSlots
	}
	for _, rank := range ends {
		peers := len(n.partners[rank])
		share := cards[rank].Staging / (peers * slots)
		if share < slotAlign {
			return nil, argumentf("StagingBytes is %d on rank %d, whose %d peers need at least %d", cards[rank].Staging, rank, peers, peers*slots*slotAlign)
		}
		cache := 0
		for _, b := range cards[rank].Contract.Buffers {
			cache += b
		}
		size = min(size, share, cache+slotAlign)
	}
	size -= size % slotAlign
	return &lane{slots: slots, slotBytes: size, batchBytes: batch * size}, nil
}

func (l *lane) bytes() int { return l.slots * l.slotBytes }

// send moves the packed range from..to, which fill puts in slots.
func (l *lane) send(from, to int, fill func(slot, from, n int)) error {
	for ; from < to; from, l.turn = from+l.slotBytes, l.turn+1 {
		slot, n := l.turn%l.slots, min(l.slotBytes, to-from)
		if err := l.carrier.wait(slot); err != nil {
			return err
		}
		fill(slot, from, n)
		if err := l.carrier.post(slot, n); err != nil {
			return err
		}
	}
	return nil
}

// receive takes the packed range from..to, and gives each slot to empty.
func (l *lane) receive(from, to int, empty func(slot, from, n int)) error {
	ahead, posted := from, l.turn
	for ; from < to; from, l.turn = from+l.slotBytes, l.turn+1 {
		for ; ahead < to && posted < l.turn+l.slots; ahead, posted = ahead+l.slotBytes, posted+1 {
			if err := l.carrier.post(posted%l.slots, min(l.slotBytes, to-ahead)); err != nil {
				return err
			}
		}
		slot := l.turn % l.slots
		if err := l.carrier.wait(slot); err != nil {
			return err
		}
		empty(slot, from, min(l.slotBytes, to-from))
		if err := l.carrier.emptied(slot); err != nil {
			return err
		}
	}
	return nil
}
