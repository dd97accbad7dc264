package mailbox

import "slices"

// cells are buffers of one piece each, which the two ranks of a pair pass back and forth: whoever
// has read a cell keeps it, and fills it with its next piece. Reading has moved the cell's cache lines
// to that rank's core, so it writes them without first taking them from the other, as it must in a ring.
//
// A rank that has no cell uses the ring. Cells are therefore never asked for or given back, and
// traffic in one direction simply leaves them all with the receiver.
type cells struct {
	halves [2][]byte // each rank brings one when it first needs a cell
	own    uint8     // the half that this rank brings
	size   int
	held   []cell // the last was read last
}

// cell names one by its half and its index there. The zero value names none.
type cell struct{ half, number uint8 }

func newCells(g Geometry, first bool) cells {
	c := cells{size: g.pieceBytes(), held: make([]cell, 0, 2*g.CellBytes()/g.pieceBytes())}
	if !first {
		c.own = 1
	}
	return c
}

// bring adds this rank's half.
func (c *cells) bring(half []byte) {
	c.halves[c.own] = half
	for i := range len(half) / c.size {
		c.held = slices.Insert(c.held, 0, cell{c.own, uint8(i + 1)})
	}
}

// take removes the cell that is most likely to be in this core's cache. The rank must hold one.
func (c *cells) take() (taken cell) {
	last := len(c.held) - 1
	taken, c.held = c.held[last], c.held[:last]
	return taken
}

func (c *cells) keep(read cell) { c.held = append(c.held, read) }

func (c *cells) bytes(of cell) []byte { return c.halves[of.half][int(of.number-1)*c.size:][:c.size] }
