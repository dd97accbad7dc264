package arena

import (
	"fmt"

	"github.com/rankwire/rankwire/device"
)

// Share returns rank's budget when the ranks on each device split total bytes
// of it evenly. uuids holds every rank's [device.Info.UUID], for instance from
// an allgather. The shares of one device's ranks add up to at most total, and
// none is 0, which as a budget would mean the whole device.
func Share(total int, uuids []string, rank int) int {
	sharers := 0
	for _, id := range uuids {
		if id == uuids[rank] {
			sharers++
		}
	}
	share := total / sharers
	if share >= device.Granule {
		share = roundDown(share, device.Granule)
	}
	return max(share, 1)
}

// SetBudget changes [Config.Budget]. If the arena holds more than that, it
// gives back what is idle, which may wait for the device. Live blocks stay; the
// arena then takes no memory until it is within the budget.
func (a *Arena) SetBudget(bytes int) error {
	if bytes <= 0 {
		return fmt.Errorf("arena: %w: a budget of %d bytes", ErrInvalid, bytes)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return ErrClosed
	}
	a.cfg.Budget = min(bytes, a.dev.Info().Capacity)
	if a.total.Reserved <= a.cfg.Budget || a.updates() != Allow {
		return nil
	}
	return a.releaseIdle(a.mover)
}

// Available returns how many more bytes could be live if none were lost to
// fragmentation: what is idle in the arena, and what the budget and the device
// would still give.
func (a *Arena) Available() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.total.Reserved - a.total.Live + a.room()
}

// room returns how many more bytes the budget and the device would give.
func (h *heap) room() int {
	room := max(h.cfg.Budget-h.total.Reserved, 0)
	if available, err := h.dev.Available(); err == nil { // a failed device fails the call that follows
		room = min(room, available)
	}
	return room
}

// slack returns how far reserved bytes may exceed the peak of live bytes, once n
// more are live.
func (h *heap) slack(n int) int {
	peak := max(h.total.PeakLive, h.total.Live+n)
	return int(min(max(float64(peak)*h.cfg.Slack, minSlack), float64(h.cfg.Budget)))
}

// allowance returns how many bytes may be reserved for a request before the
// arena has to make do with the memory that it has. What it has, it may keep.
func (h *heap) allowance(q *request) int {
	peak := max(h.total.PeakLive, h.total.Live+q.size)
	return min(max(peak+min(h.slack(q.size), everything-peak), h.total.Reserved), q.limit)
}
