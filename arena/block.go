package arena

import (
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// A Block is a handle to memory that the arena may move. Copies of a Block
// name the same memory. The zero Block has no bytes and need not be freed.
type Block struct {
	rec *record
	gen uint64
	len int
}

// A record is the state behind a Block. Records are reused; gen tells a live
// Block from a stale one.
type record struct {
	heap   *heap
	gen    uint64
	span   *span // nil without bytes, and until a carved block is first held
	len    int
	holds  int
	guests []*timeline // streams besides the span's that have held it
	pool   *pool       // that it was routed to; in a shortage its span may be in another
	next   *record
}

// Alloc returns n bytes with arbitrary contents, aligned to 256, for work that
// is queued on s from now on.
//
// When s has recently freed enough room, Alloc makes no driver call. Otherwise
// it may take memory from the driver, wait for the device, move blocks that are
// not held, and call the pressure hooks. After an error every block is intact
// and the page size is unchanged.
func (a *Arena) Alloc(s device.Stream, n int) (Block, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.alloc(a.mode, s, n, Allow)
}

// AllocHeld is [Arena.Alloc] followed by [Block.Hold]. If the block is never
// unheld, the buffer stays where it is until the block is freed.
func (a *Arena) AllocHeld(s device.Stream, n int) (Block, device.Buffer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	b, err := a.alloc(a.mode, s, n, Allow)
	if err != nil {
		return Block{}, device.Buffer{}, err
	}
	b.rec.setHolds(1)
	return b, b.rec.buffer(), nil
}

// TryAlloc is [Arena.Alloc] from the room that the arena already has. It never
// adds, releases or moves anything; without room its error is [ErrForbidden].
func (a *Arena) TryAlloc(s device.Stream, n int) (Block, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.alloc(a.mode, s, n, Forbidden)
}

// Carve returns a block of n bytes that gets its place and its memory when it
// is first held or guarded. With [Config.WholePages] the page size grows for it
// now, so carving a workload's largest block first spares it every later growth.
func (a *Arena) Carve(n int) (Block, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.admit(n); err != nil {
		return Block{}, err
	}
	r := a.newRecord(a.route(a.mode, n), n)
	if r.pool.grows(n) && a.updates() != Forbidden {
		a.grow(n, nil)
	}
	return Block{r, r.gen, n}, nil
}

func (h *heap) alloc(mode Mode, stream device.Stream, n int, updates Updates) (Block, error) {
	l, err := h.timelineOf(stream)
	if err != nil {
		return Block{}, err
	}
	var s *span
	p, size := h.route(mode, n), roundUp(n, alignment)
	if n > 0 && n <= p.limit && !h.due {
		s = l.free[p.id].find(size)
	}
	if s != nil {
		s = h.take(s, s.off, s.off+size)
	} else {
		s, err = h.reserve(p, l, n, updates)
		if err != nil {
			return Block{}, err
		}
	}
	r := h.newRecord(p, n)
	if s != nil {
		h.bind(r, s)
	}
	return Block{r, r.gen, n}, nil
}

func (h *heap) newRecord(p *pool, n int) *record {
	r := h.spareRecords
	if r == nil {
		r = &record{heap: h}
	}
	h.spareRecords = r.next
	r.pool, r.len = p, n
	return r
}

// bind makes s the memory of r.
func (h *heap) bind(r *record, s *span) {
	r.span, s.owner = s, r
	s.page.blocks++
	s.page.pool.addLive(r.len)
	h.total.addLive(r.len)
	h.padded += s.len
}

// unbind frees the memory of r, which its timeline uses until tick.
func (h *heap) unbind(r *record, tick uint64) {
	s, pg := r.span, r.span.page
	r.span, s.owner, s.tick = nil, nil, tick
	pg.blocks--
	pg.pool.Live -= r.len
	h.total.Live -= r.len
	h.padded -= s.len
	if len(pg.guarded) > 0 {
		h.giveUnguarded(s)
	} else {
		h.give(s, free)
	}
	if !pg.open {
		h.noteSpent(pg)
	}
}

func (r *record) setHolds(n int) {
	if r.holds == 0 && n > 0 {
		r.heap.held += r.len
	} else if r.holds > 0 && n == 0 {
		r.heap.held -= r.len
	}
	r.holds = n
}

func (r *record) buffer() device.Buffer {
	if r.span == nil {
		return device.Buffer{}
	}
	return device.Buffer{Ptr: r.span.page.mem.Ptr + device.Ptr(r.span.off), Len: r.len}
}

// Len returns the size of the block in bytes.
func (b Block) Len() int { return b.len }

func (b Block) check(op string) error {
	switch {
	case b.rec.heap.closed:
		return ErrClosed
	case b.rec.gen != b.gen:
		return fmt.Errorf("arena: %s of %d bytes: %w", op, b.len, ErrFreed)
	}
	return nil
}

// Hold returns the block's addresses for work on s. They are fixed until each
// Hold has had its [Block.Unhold], or the block is freed.
//
// Name every stream that will use the block: the arena then waits for all of
// them before it moves or reuses the memory. Ordering those streams' accesses
// among themselves is the caller's job. The first Hold of a carved block may do
// all that [Arena.Alloc] does; after an error it is still carved.
func (b Block) Hold(s device.Stream) (device.Buffer, error) {
	if b.rec == nil {
		return device.Buffer{}, nil
	}
	h, r := b.rec.heap, b.rec
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := b.check("hold"); err != nil {
		return device.Buffer{}, err
	}
	l, err := h.timelineOf(s)
	if err != nil {
		return device.Buffer{}, err
	}
	if err := b.back(l); err != nil {
		return device.Buffer{}, err
	}
	if r.span != nil && r.span.line != l && !slices.Contains(r.guests, l) {
		if err := h.order(r.span.line, l, r.span.tick); err != nil {
			return device.Buffer{}, err
		}
		r.guests = append(r.guests, l)
	}
	r.setHolds(r.holds + 1)
	return r.buffer(), nil
}

// back gives a carved block its memory.
func (b Block) back(l *timeline) error {
	h, r := b.rec.heap, b.rec
	if r.span != nil || r.len == 0 {
		return nil
	}
	s, err := h.reserve(r.pool, l, r.len, Allow)
	if err != nil {
		return err
	}
	// Pressure hooks run without the lock, so the block may have changed.
	err = b.check("hold")
	if err == nil && r.span == nil {
		h.bind(r, s)
		return nil
	}
	h.give(s, free)
	h.refile(s.page)
	return err
}

// Unhold ends one [Block.Hold]. Work that is already queued may go on using the
// addresses, but no more may be queued with them.
func (b Block) Unhold() error {
	if b.rec == nil {
		return nil
	}
	h := b.rec.heap
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := b.check("unhold"); err != nil {
		return err
	}
	if b.rec.holds == 0 {
		return fmt.Errorf("arena: %w: unhold of a block that is not held", ErrInvalid)
	}
	b.rec.setHolds(b.rec.holds - 1)
	return nil
}

// Free returns the block to the arena and ends its holds. Work that is already
// queued on its streams may go on using it. Free makes no driver call, unless
// the block was held on a second stream: its first stream then waits for that
// one. After an error the block is as it was.
func (b Block) Free() error {
	if b.rec == nil {
		return nil
	}
	h, r := b.rec.heap, b.rec
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed || r.gen != b.gen {
		return b.check("double free")
	}
	if r.span != nil {
		for _, guest := range r.guests {
			if err := h.orderOrSync(guest, r.span.line); err != nil {
				return err
			}
		}
		h.unbind(r, h.tick())
	}
	r.gen++
	r.setHolds(0)
	r.guests, r.next = r.guests[:0], h.spareRecords
	h.spareRecords = r
	return nil
}
