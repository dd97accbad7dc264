package ring

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
)

// A place is device memory for one block, at fixed addresses.
type place struct {
	memory  arena.Block
	buffer  device.Buffer
	tensors []device.Buffer
	filled  bool // of a resident block: it has the stored state

	changer device.Stream // the stream whose work last stored to it, or nil
	changed device.Event  // recorded after that work; made on first use
}

func (r *Ring) newPlace() (*place, error) {
	memory, buffer, err := r.pool.arena.AllocHeld(r.schedule.transfer.stream, r.layout.size())
	if err != nil {
		return nil, err
	}
	return &place{memory: memory, buffer: buffer}, nil
}

// view cuts the place into tensors.
func (pl *place) view(l *layout) {
	pl.tensors = make([]device.Buffer, len(l.columns))
	for i, c := range l.columns {
		pl.tensors[i] = pl.buffer.Slice(l.offsets[i], c.bytes)
	}
}

// use tells the arena that s uses the place, so that s follows the memory's
// last owner and the next owner follows s. It also makes s follow the last change.
func (pl *place) use(s device.Stream) error {
	if _, err := pl.memory.Hold(s); err != nil {
		return err
	}
	if err := pl.memory.Unhold(); err != nil {
		return err
	}
	if pl.changer == nil || pl.changer == s {
		return nil
	}
	return s.Wait(pl.changed)
}

// markChanged notes that the work queued on s leaves new state in the place.
func (pl *place) markChanged(dev device.Device, s device.Stream) error {
	if pl.changed == nil {
		e, err := dev.NewEvent(device.Plain)
		if err != nil {
			return err
		}
		pl.changed = e
	}
	if err := s.Record(pl.changed); err != nil {
		return err
	}
	pl.changer = s
	return nil
}

func (pl *place) free() error {
	if err := pl.memory.Free(); err != nil || pl.changed == nil {
		return err
	}
	return pl.changed.Close()
}

// A slot is the place that every S-th block streams through. While none of
// those needs it, it may hold a guest: a block whose own slot is still taken.
type slot struct {
	*place
	block   int          // that it has, or will have once its job is done
	job     *job         // the latest copy into it, until the host has seen that end
	busy    bool         // the transfer stream may still be writing or reading it
	ready   device.Event // recorded after that copy
	uses    []*use       // a job that is under way owns them
	claimed int          // the latest round of prefetching that needed the slot
}

// A use is one stream's reading of a slot.
type use struct {
	stream device.Stream // nil once a copy has been made to wait for over
	open   bool          // more work may be queued; over is not recorded yet
	over   device.Event
}

func (r *Ring) slotOf(block int) *slot { return r.slots[block%r.schedule.slots] }

// put notes that a slot has, or is getting, a block or none.
func (r *Ring) put(sl *slot, block int) {
	if r.guests[sl.block] == sl {
		delete(r.guests, sl.block)
	}
	sl.block = block
	if block != none && sl != r.slotOf(block) {
		r.guests[block] = sl
	}
}

// dropFromSlots forgets the copies of a block in slots.
func (r *Ring) dropFromSlots(block int) {
	for _, sl := range [...]*slot{r.slotOf(block), r.guests[block]} {
		if sl != nil && sl.block == block {
			r.put(sl, none)
		}
	}
}

func (r *Ring) newSlot() (*slot, error) {
	pl, err := r.newPlace()
	if err != nil {
		return nil, err
	}
	ready, err := r.pool.dev.NewEvent(device.Plain)
	if err != nil {
		return nil, errors.Join(err, pl.memory.Free())
	}
	return &slot{place: pl, block: none, ready: ready}, nil
}

// enter lets s read the slot, after the copy into it.
func (sl *slot) enter(p *Pool, s device.Stream) error {
	i := slices.IndexFunc(sl.uses, func(u *use) bool { return u.stream == s })
	if i < 0 {
		i = slices.IndexFunc(sl.uses, func(u *use) bool { return u.stream == nil })
	}
	if i < 0 {
		over, err := p.dev.NewEvent(device.Plain)
		if err != nil {
			return err
		}
		i = len(sl.uses)
		sl.uses = append(sl.uses, &use{over: over})
	}
	if err := sl.use(s); err != nil {
		return err
	}
	if sl.job != nil && sl.uses[i].stream != s {
		if err := s.Wait(sl.ready); err != nil {
			return err
		}
	}
	sl.uses[i].stream, sl.uses[i].open = s, true
	return nil
}

func (sl *slot) inUse() bool {
	return slices.ContainsFunc(sl.uses, func(u *use) bool { return u.open })
}

// leave marks, on each stream that is reading the slot, where that work ends.
func (sl *slot) leave(p *Pool) error {
	for _, u := range sl.uses {
		if !u.open {
			continue
		}
		if u.stream.Capturing() {
			return fmt.Errorf("%w: a stream that has the running block is recording", ErrGraph)
		}
		err := u.stream.Record(u.over)
		if errors.Is(err, device.ErrClosed) {
			err = p.finish(u.stream)
		}
		if err != nil {
			return err
		}
		u.open = false
	}
	return nil
}

// follow makes a stream that will overwrite the slot wait for its readers.
func (sl *slot) follow(writer device.Stream) error {
	for _, u := range sl.uses {
		if u.stream != nil {
			if err := writer.Wait(u.over); err != nil {
				return err
			}
			u.stream = nil
		}
	}
	return nil
}

func (sl *slot) close() error {
	errs := []error{sl.free(), sl.ready.Close()}
	for _, u := range sl.uses {
		errs = append(errs, u.over.Close())
	}
	return errors.Join(errs...)
}
