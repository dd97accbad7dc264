// Package window is one rank's part of a one-sided window: its data, and the control
// words that make updates atomic and keep the queue of its lock.
//
// Any process that maps a part may work on it, the owner included, so all state is in
// the part's memory. Each step holds a guard, a spin lock, for a few microseconds. A
// process may be stopped while it holds one, so no step waits for a guard for long: it
// reports false, has had no effect, and can be tried again.
//
// The package knows nothing of links or time.
package window

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/reduce"
)

// Action is what a one-sided call does to a part.
type Action uint8

// The actions. Those from Accumulate to CompareAndSwap are atomic for each element.
const (
	Put Action = iota
	Get
	Accumulate
	GetAccumulate
	FetchAndOp // a GetAccumulate of one element
	CompareAndSwap
	Flush
	LockShared
	LockAhead // a LockShared that passes those who wait
	Lock
	Unlock
	Actions
)

func (a Action) String() string {
	return [Actions]string{"Put", "Get", "Accumulate", "GetAccumulate", "FetchAndOp", "CompareAndSwap", "Flush", "LockShared", "LockShared", "Lock", "Unlock"}[a]
}

// Atomic reports whether the action takes a guard of the data.
func (a Action) Atomic() bool { return a >= Accumulate && a <= CompareAndSwap }

// Answered reports whether the action's origin waits for the target's answer.
func (a Action) Answered() bool { return a != Put && a != Accumulate && a != Unlock }

// The operators that only windows have. They take elements of any type.
const (
	Replace reduce.Op = 62 // the operand takes the element's place
	Keep    reduce.Op = 63 // the element stays as it is
)

// Step is one action at one place of a part.
type Step struct {
	Action Action
	Op     reduce.Op
	Scalar reduce.Type
	// InTurn says that the runs of a spread step may overlap, and that each holds whole elements. They
	// are then updated one after another.
	InTurn bool
	Offset int // in bytes
}

const (
	// stripeBytes is how much of the data one guard covers in a row. An element belongs
	// to the stripe in which it starts.
	stripeBytes = 64 << 10
	dataGuards  = 8
	// lineBytes keeps two guards off a pair of cache lines that are fetched together.
	lineBytes = 128
	// guardSpins is a few microseconds.
	guardSpins = 4096
)

// AtomicBytes returns how many of n bytes at an offset one atomic step may cover.
func AtomicBytes(offset, n, elemSize int) int {
	room := stripeBytes - offset%stripeBytes
	if n <= room {
		return n
	}
	return (room + elemSize - 1) / elemSize * elemSize
}

type guard struct {
	word uint32
	_    [lineBytes - 4]byte
}

func (g *guard) take() bool {
	for range guardSpins {
		if atomic.CompareAndSwapUint32(&g.word, 0, 1) {
			return true
		}
		if !g.awaitRelease() {
			break
		}
	}
	return false
}

func (g *guard) awaitRelease() bool {
	for range guardSpins {
		if atomic.LoadUint32(&g.word) == 0 {
			return true
		}
	}
	return false
}

func (g *guard) release() { memory.Publish(&g.word, 0) }

// control opens a part's control memory. A claim for each rank follows, and then the
// queue of the lock.
type control struct {
	data [dataGuards]guard
	lock guard
	lockState
}

// ControlBytes is the size of the control memory of a part that some ranks use.
func ControlBytes(ranks int) int {
	return int(unsafe.Sizeof(control{})) + ranks*int(unsafe.Sizeof(claim{})+unsafe.Sizeof(int32(0)))
}

// Part is a process's view of one rank's part. The zero Part has no memory.
type Part struct {
	Data    []byte
	control *control
	claims  []claim // by rank
	queue   []int32 // of ranks; the first lockState.waiting count
}

// NewPart views data, with ControlBytes of aligned memory that started zeroed.
func NewPart(data, controlMemory []byte, ranks int) Part {
	start := unsafe.Pointer(&controlMemory[:ControlBytes(ranks)][0])
	claims := unsafe.Add(start, unsafe.Sizeof(control{}))
	queue := unsafe.Add(claims, ranks*int(unsafe.Sizeof(claim{})))
	return Part{data, (*control)(start), unsafe.Slice((*claim)(claims), ranks), unsafe.Slice((*int32)(queue), ranks)}
}

// HasControl reports whether this process can work on the part's lock.
func (p *Part) HasControl() bool { return p.control != nil }

func (p *Part) guardAt(offset int) *guard {
	return &p.control.data[uint(offset)/stripeBytes%dataGuards]
}

// Add is Update for a sum on one 64-bit integer.
func (p *Part) Add(offset int, n uint64) (old uint64, ok bool) {
	g, word := p.guardAt(offset), p.Data[offset:][:8]
	if !g.take() {
		return 0, false
	}
	old = binary.NativeEndian.Uint64(word)
	binary.NativeEndian.PutUint64(word, old+n)
	g.release()
	return old, true
}

// Update takes an atomic step over n bytes, which AtomicBytes allows. It copies what they
// held into old, unless that is empty. The operand of a CompareAndSwap is the expected
// element, and then the new one.
func (p *Part) Update(s Step, n int, old, operand []byte) bool {
	g := p.guardAt(s.Offset)
	data := p.Data[s.Offset:][:n]
	if !g.take() {
		return false
	}
	s.apply(data, old, operand)
	g.release()
	return true
}

// apply takes an atomic step on packed elements, whose guards are held.
func (s Step) apply(data, old, operand []byte) {
	copy(old, data)
	switch n := len(data); {
	case s.Action == CompareAndSwap:
		if bytes.Equal(data, operand[:n]) {
			copy(data, operand[n:])
		}
	case s.Op == Replace:
		copy(data, operand)
	case s.Op != Keep:
		Kernel(s.Scalar, s.Op)(data, data, operand[:n])
	}
}
