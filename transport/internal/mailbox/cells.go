package mailbox

import "math/bits"

// cells are memory that the two ranks of a pair pass back and forth: whoever has read a cell keeps it, and
// fills it with its next frame. Reading has moved the cell's cache lines to that rank's core, so it writes
// them without first taking them from the other, as it must in a ring.
//
// A frame goes into a row of adjacent cells, so that its reader's processor fetches on from one piece into the
// next. It takes the lowest row that fits, in the half that was read last. So a pair keeps to few cells,
// and frames that cross lie far apart, where that fetching takes no lines from the other writer.
//
// A rank that has no row uses the ring. Cells are therefore never asked for or given back, and
// traffic in one direction simply leaves them all with the receiver.
type cells struct {
	halves   [2][]byte // each rank brings one when it first needs a cell
	held     [2]cellSet
	own      uint8 // the half that this rank brings
	lastRead uint8 // the half
	size     int   // of a cell

	// The bytes of the writer's row that it has yet to fill.
	half    uint8
	at, end int
}

// cellSet has a bit for each cell of a half.
type cellSet uint32

const halfCells = 32

// span is the cells from first up to end.
func span(first, end int) cellSet { return cellSet(uint64(1)<<end - uint64(1)<<first) }

// lowestRow returns where n adjacent cells start, or else halfCells.
func (s cellSet) lowestRow(n int) int {
	for ; n > 1; n -= n / 2 {
		s &= s >> (n / 2)
	}
	return bits.TrailingZeros32(uint32(s))
}

func newCells(g Geometry, first bool) cells {
	c := cells{size: g.CellBytes() / halfCells}
	if !first {
		c.own = 1
	}
	return c
}

// bring adds this rank's half.
func (c *cells) bring(half []byte) { c.halves[c.own], c.held[c.own] = half, span(0, halfCells) }

// hasRow reports whether the writer has cells for a piece, which begins the last `left` bytes of a frame. If
// so, it must fill them with that piece and the next ones. Failing a row for all, it takes one for fewer.
func (c *cells) hasRow(piece, left int) bool {
	if c.at < c.end || c.held == [2]cellSet{} {
		return c.at < c.end
	}
	if last := left % piece; last <= claimBytes { // so small a piece never goes into cells
		left -= last
	}
	for pieces := min(left+piece-1, halfCells*c.size) / piece; pieces > 0; pieces /= 2 {
		bytes := min(left, pieces*piece)
		n := (bytes + c.size - 1) / c.size
		for _, half := range [...]uint8{c.lastRead, 1 - c.lastRead} {
			if first := c.held[half].lowestRow(n); first < halfCells {
				c.held[half] &^= span(first, first+n)
				c.half, c.at, c.end = half, first*c.size, first*c.size+bytes
				return true
			}
		}
	}
	return false
}

// take returns the place of the row's next n bytes. A cell passes with the last piece that it holds a part of.
func (c *cells) take(n int) place {
	start, end := c.at, c.at+n
	if c.at = end; end == c.end {
		end += c.size - 1
	}
	return place{inCells: true, half: c.half, off: uint32(start), passed: span(start/c.size, end/c.size)}
}

// keep takes over the cells of a piece that has been read.
func (c *cells) keep(read *place) {
	c.held[read.half] |= read.passed
	c.lastRead = read.half
}

func (c *cells) bytes(at *place) []byte { return c.halves[at.half][at.off:] }
