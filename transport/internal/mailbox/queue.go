package mailbox

import (
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

const (
	slotBytes   = 64
	inlineBytes = 32
	// Line is the distance that keeps two words from sharing a cache line, or a
	// pair that the processor fetches together.
	Line = 128
)

// slot is one cache line: a header, the stamp that publishes it, and a small
// piece. Larger pieces lie in the queue's bulk ring or in cells, so that no payload
// can ever be taken for a stamp. It starts like a transport.Header.
type slot struct {
	context, check uint64
	tag, len, kind uint32
	stamp          uint32 // the slot's number in the stream, plus 1
	inline         [inlineBytes]byte
}

// place is what the slot of a larger piece has instead of inline bytes.
type place struct {
	off     uint32  // where it starts, in the ring or in a half of the cells
	next    uint32  // the position after it in the ring
	passed  cellSet // the cells that its reader keeps
	half    uint8
	inCells bool
	sample  bool // its reader is to time it
}

func (s *slot) place() *place { return (*place)(unsafe.Pointer(&s.inline[0])) }

// Geometry is the size of a queue. Both figures are powers of two.
type Geometry struct{ Slots, Bulk uint32 }

const maxBulk = 512 << 10

// GeometryFor keeps the queues into one of n ranks near 2 MiB in all.
func GeometryFor(n int) Geometry {
	bulk := uint32(maxBulk)
	for bulk > 8<<10 && int(bulk)*(n-1) > 2<<20 {
		bulk /= 2
	}
	return Geometry{Slots: min(max(bulk>>10, 32), 256), Bulk: bulk}
}

// HeadBytes is the size of the part of a queue that small frames need: the
// reader's position, then the slots.
func (g Geometry) HeadBytes() int { return Line + int(g.Slots)*slotBytes }

// CellBytes is the size of the cells that one rank of a pair brings.
func (g Geometry) CellBytes() int { return int(g.Bulk) }

// A frame above wholeBytes is cut, so that its reader copies one piece while its writer copies the next.
// Each cut costs about a round trip between their cores.
const wholeBytes, maxPiece = 32 << 10, 64 << 10

// pieceBytes is the size of the largest piece.
func (g Geometry) pieceBytes() int { return min(int(g.Bulk)/4, maxPiece) }

// cursor is one end of a single-producer, single-consumer queue.
type cursor struct {
	freed *atomic.Uint64 // the reader's position, a little late
	slots []slot
	bulk  []byte
	limit int    // of a piece
	slot  uint32 // slots passed
	bytes uint32 // bulk bytes passed
	// seenSlot and seenBytes are freed as this end last read or wrote it.
	seenSlot, seenBytes uint32
	pair                *pair
	gapless             int // how many more pieces the writer packs without a gap
	expectsShort        int // for how many more inline pieces the reader expects a short one
	// The best kind of store differs between the ring and the cells.
	ringStores, cellStores stores
}

// pair is what a rank's two queues with one peer share.
type pair struct {
	cells      cells
	unanswered int // short pieces written since any piece was read
}

// newPair returns the view of the pair's first or second rank.
func newPair(g Geometry, first bool) *pair { return &pair{cells: newCells(g, first)} }

// lapsToWrap is how far before their wrap the counters start, so that every queue
// goes through it early and not after hours. Until the reader first sets freed, its
// zero lies ahead of the writer, which reads as a full queue.
const lapsToWrap = 4

func newCursor(g Geometry, head []byte, p *pair) cursor {
	slots, bytes := -(lapsToWrap * g.Slots), -(lapsToWrap * g.Bulk)
	return cursor{
		slot: slots, seenSlot: slots, bytes: bytes, seenBytes: bytes,
		freed: (*atomic.Uint64)(unsafe.Pointer(&head[0])),
		slots: unsafe.Slice((*slot)(unsafe.Pointer(&head[Line])), g.Slots),
		limit: g.pieceBytes(),
		pair:  p,

		ringStores: newStores(Word(head, 8)), cellStores: newStores(Word(head, 12)),
	}
}

func (c *cursor) at(n uint32) *slot { return &c.slots[n&uint32(len(c.slots)-1)] }

// cut returns the size of the pieces of a frame of n bytes. They are as equal as can be.
func (c *cursor) cut(n int) int {
	if n <= min(wholeBytes, c.limit) {
		return n
	}
	pieces := max(2, (n+c.limit-1)/c.limit)
	return ((n+pieces-1)/pieces + 63) &^ 63
}

// locate finds the next n bytes of the bulk ring, and the position after them. A piece never wraps.
func (c *cursor) locate(n int) (off, next uint32) {
	size, padded := uint32(len(c.bulk)), min(uint32(n+63)&^63+c.gap(n), uint32(c.limit))
	off = c.bytes & (size - 1)
	if off+padded > size {
		return 0, c.bytes + size - off + padded
	}
	return off, c.bytes + padded
}

// room reports whether the writer may fill one more slot, and bulk up to next.
func (c *cursor) room(next uint32) bool {
	if c.slot-c.seenSlot < uint32(len(c.slots)) && next-c.seenBytes <= uint32(len(c.bulk)) {
		return true
	}
	freed := c.freed.Load()
	c.seenSlot, c.seenBytes = uint32(freed), uint32(freed>>32)
	return c.slot-c.seenSlot < uint32(len(c.slots)) && next-c.seenBytes <= uint32(len(c.bulk))
}

// put writes one piece, with the header if it is a frame's first. Left is how much the frame has, from that piece on.
func (c *cursor) put(h *transport.Header, piece []byte, left int) bool {
	s := c.at(c.slot)
	if !c.room(c.bytes) {
		c.foundFull()
		return false
	}
	next := c.bytes
	switch {
	case len(piece) == 8:
		*(*[8]byte)(s.inline[:]) = [8]byte(piece)
	case len(piece) == 0:
	case len(piece) <= inlineBytes:
		copy(s.inline[:], piece)
	case len(piece) > claimBytes && c.pair.cells.hasRow(len(piece), left):
		c.fillCells(s, piece)
	default:
		if next = c.fillRing(s, piece); next == c.bytes {
			c.foundFull()
			return false
		}
	}
	if h != nil {
		s.context, s.check, s.tag, s.len, s.kind = h.Context, h.Check, h.Tag, h.Len, h.Kind
	}
	c.slot++
	memory.Publish(&s.stamp, c.slot)

	// The reader holds the lines of the last lap. Taking them back now spares
	// the next pieces that wait.
	memory.Claim(unsafe.Pointer(c.at(c.slot+8)), slotBytes)
	if next != c.bytes {
		c.bytes = next
		c.claimAhead(len(piece))
	}
	return true
}

// fillCells copies the piece of a slot into the writer's row.
func (c *cursor) fillCells(s *slot, piece []byte) {
	at := c.pair.cells.take(len(piece))
	at.sample = c.cellStores.copy(c.pair.cells.bytes(&at), piece)
	*s.place() = at
}

// fillRing copies the piece of a slot into the ring, if that has room. It returns the position after what it has written.
func (c *cursor) fillRing(s *slot, piece []byte) uint32 {
	off, next := c.locate(len(piece))
	switch {
	case !c.room(next):
		return c.bytes
	case len(piece) > claimBytes:
		*s.place() = place{sample: c.ringStores.copy(c.bulk[off:], piece), off: off, next: next}
		return next
	case len(piece) <= shortBytes: // all at once, or the reader would take some lines back first
		memory.Claim(unsafe.Pointer(&c.bulk[off]), len(piece))
		memory.Claim(unsafe.Pointer(s), slotBytes)
	}
	memory.Copy(c.bulk[off:], piece)
	*s.place() = place{off: off, next: next}
	return next
}

// mapped reports whether the reader has the memory that holds a piece.
func (c *cursor) mapped(at *place) bool {
	if at.inCells {
		return c.pair.cells.halves[at.half] != nil
	}
	return c.bulk != nil
}

// bulkPiece returns the reader's piece of n bytes, which are more than its slot holds.
func (c *cursor) bulkPiece(at *place, n int) (piece []byte) {
	trial := &c.ringStores
	if at.inCells {
		piece, trial = c.pair.cells.bytes(at)[:n], &c.cellStores
	} else {
		piece = c.bulk[at.off:][:n]
	}
	if at.sample {
		at.sample = false // a piece may be peeked at first
		trial.fetch(piece)
	}
	return piece
}

// passBulk ends the reader's use of those bytes.
func (c *cursor) passBulk(at *place) {
	if at.inCells {
		c.pair.cells.keep(at)
	} else {
		c.bytes = at.next
	}
}

// free ends the reader's use of a slot. It tells the writer only once a quarter
// of the queue is free, which always leaves room for one more piece, and reports
// whether it did.
func (c *cursor) free() bool {
	c.slot++
	if c.slot-c.seenSlot < uint32(len(c.slots))/4 && c.bytes-c.seenBytes <= uint32(len(c.bulk))/4 {
		return false
	}
	c.seenSlot, c.seenBytes = c.slot, c.bytes
	c.freed.Store(uint64(c.bytes)<<32 | uint64(c.slot))
	return true
}
