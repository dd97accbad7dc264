package gpu

import (
	"math"
	"unsafe"

	"github.com/rankwire/rankwire/device"
)

// These mirror kernels.cu.

const (
	threads = 256
	tile    = 8 * threads
	done    = math.MaxUint32 // a list entry that needs no more work
)

// control is the state that kernels pass on to each other. Dead rows go into
// the ring of holes at freed and come out at taken, as far as usable. Both
// counters may overshoot; settle pulls them back.
type control struct {
	rows                       uint64
	base, taken, usable, freed uint64
	halt                       uint64
}

// settle makes the rows that have died available. No kernel may be using the ring.
func (c *control) settle(holeCapacity int) {
	c.freed = min(c.freed, c.base+uint64(holeCapacity))
	c.taken = min(c.taken, c.usable)
	c.base, c.usable = c.taken, c.freed
}

// A tally is what one pass did.
type tally struct {
	listed       uint64
	growth       int64
	abs, squared float64
}

// A branch is followed by its axis and its probe.
type branch struct {
	keep, give                        [2]float64
	threshold, cancellation, rounding float64
	parity, turn                      uint64
	pivotWord, pivotBit               uint64
}

// limit is the largest sum of a term's own part and its partner's that is dropped.
func (b *branch) limit(own float64) float64 {
	return max(b.threshold, min(b.cancellation*math.Abs(own), b.rounding))
}

// A sweep is followed by its probes and its factors. It either has probes or truncates.
type sweep struct {
	threshold         float64
	maxWeight, probes uint64
}

// header returns the struct at the start of p, and the words after it.
func header[T any](p []byte) (*T, []uint64) {
	first := &device.View[T](p)[0]
	return first, device.View[uint64](p[unsafe.Sizeof(*first):])
}

// The parameters that every kernel begins with.
const (
	argControl = iota
	argSlabs
	argList
	argTable
	argHoles
	argWords
	argShift
	argCapacity
	argListCapacity
	argHoleCapacity
	argOwn // the first of the kernel's own
)
