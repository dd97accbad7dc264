package engine

import (
	"iter"

	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/queue"
)

// opTable owns the ops, and finds the one that a frame names. An id is a generation
// above the index of a slot, so the id of an op that has ended finds nothing.
type opTable struct {
	slots      []*op
	firstFree  int // no slot before it is empty
	held       int // ops in the slots
	generation frame.OpID

	spare   *op
	spares  int
	buffers *queue.Buffers

	active       int // unmatched or moving
	lentSends    int // whose buffers peers may be reading
	borrowers    int // how many peers those are
	awaitedBytes int // the room of the receives that a WaitAll is waiting for
	// ready has collectives that can take their next steps, and prefetches to deliver.
	ready        queue.Fifo[frame.OpID]
	anySuspended bool
	// news changes when an op, a communicator or a peer ends, and when the timers want to see a poll.
	news uint32
}

const nextGeneration = 1 << 32

func slotOf(id frame.OpID) int { return int(uint32(id)) }

// start returns an unmatched op.
func (t *opTable) start(kind opKind, c *Comm, peer, tag int) *op {
	o := t.spare
	if o == nil {
		o = &op{table: t}
		o.entry.Item = o
		t.insert(o)
	} else {
		t.spare = o.next
		t.spares--
	}
	o.kind, o.state, o.age, o.comm, o.entry.Source, o.entry.Tag = kind, unmatched, 0, c, peer, tag
	o.moved, o.size = 0, 0
	c.ops++
	t.active++
	return o
}

func (t *opTable) insert(o *op) {
	for t.firstFree < len(t.slots) && t.slots[t.firstFree] != nil {
		t.firstFree++
	}
	if t.firstFree == len(t.slots) {
		t.slots = append(t.slots, nil)
	}
	t.slots[t.firstFree], o.id = o, t.generation+nextGeneration+frame.OpID(t.firstFree)
	t.held++
}

// vacate empties an op's slot. Whichever op gets it next starts at a later generation.
func (t *opTable) vacate(o *op) {
	slot := slotOf(o.id)
	t.slots[slot], t.firstFree = nil, min(t.firstFree, slot)
	t.generation = max(t.generation, o.id-frame.OpID(slot))
	t.held--
	o.id = 0
}

// evict leaves a finished op to whoever holds its Request, so that it is collected
// if they forget it.
func (o *op) evict() {
	o.table.vacate(o)
	o.comm.ops--
}

// suspend keeps a withdrawn op for resume.
func (o *op) suspend() {
	if o.id != 0 {
		o.evict()
	}
	o.state, o.table.anySuspended = suspended, true
}

// resume makes a suspended op unmatched again.
func (o *op) resume() {
	o.table.insert(o)
	o.state, o.err, o.age, o.withdrawn = unmatched, nil, 0, false
	o.comm.ops++
	o.table.active++
}

// release recycles a finished op.
func (o *op) release() {
	t := o.table
	o.use++
	o.state, o.request, o.tested = spare, false, false
	o.buf, o.operand, o.peer, o.err, o.parent, o.waiter = nil, nil, nil, nil, nil, nil
	if o.hasRare {
		o.hasRare, o.rare = false, rare{}
	}
	if o.id == 0 {
		return
	}
	o.comm.ops--
	o.id += nextGeneration
	o.next, t.spare = t.spare, o
	t.spares++
	if t.spares > queue.Keep || len(t.slots) > 4*queue.Keep {
		t.shrink()
	}
}

// shrink gives back the spares of a burst, once they outnumber the ops in use.
func (t *opTable) shrink() {
	if t.spares < t.held-t.spares {
		return
	}
	for o := t.spare; o != nil; {
		next := o.next
		o.next = nil // so that a stale Request keeps no other op alive
		t.vacate(o)
		o = next
	}
	t.spare, t.spares = nil, 0
	for len(t.slots) > 0 && t.slots[len(t.slots)-1] == nil {
		t.slots = t.slots[:len(t.slots)-1]
	}
	if len(t.slots) < cap(t.slots)/4 {
		t.slots = append([]*op(nil), t.slots...)
	}
	t.firstFree = min(t.firstFree, len(t.slots))
}

// byID returns the op with an id, unless it was released.
func (t *opTable) byID(id frame.OpID) *op {
	if i := slotOf(id); i < len(t.slots) && t.slots[i] != nil && t.slots[i].id == id {
		return t.slots[i]
	}
	return nil
}

// unfinished returns the op with an id if it is still active.
func (t *opTable) unfinished(id frame.OpID) *op {
	if o := t.byID(id); o != nil && o.active() {
		return o
	}
	return nil
}

// all yields the ops that are in use, starting at some slot. None may be released meanwhile.
func (t *opTable) all(first int) iter.Seq[*op] {
	return func(yield func(*op) bool) {
		for i := range t.slots {
			if o := t.slots[(first+i)%len(t.slots)]; o != nil && o.state != spare && !yield(o) {
				return
			}
		}
	}
}

// where lists the ops in use that pass a test.
func (t *opTable) where(test func(*op) bool) (found []*op) {
	for o := range t.all(0) {
		if test(o) {
			found = append(found, o)
		}
	}
	return found
}
