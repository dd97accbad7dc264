package abi

import (
	"unsafe"

	"github.com/rankwire/rankwire/internal/memory"
)

// Polls is the answers that C may give by itself, to calls such as MPI_Test that have just found nothing.
// Its twin is in libcore/polls.h.
type Polls struct {
	// Uses is how many more answers C may give, while none of the first Watched words has changed.
	Uses, Watched uint32
	// Only the answers of the current Generation stand.
	Generation uint64
	Answers    [64]Answer
	Words      [256]memory.Watch
}

// Answer is the outcome of a call, for as long as its arguments and the program's handles are the same.
type Answer struct {
	generation             uint64
	words, handles, stores uint32 // the lengths of the lists
	call                   [7]Word
	results                [2]result
	handlesAt              Address
	handleCopy             [64]uint32
}

// result is an int that the call stores.
type result struct {
	at    Address
	value int32
}

// callHead is the words of a Call before its arguments.
const callHead = int(unsafe.Offsetof(Call{}.Args) / unsafe.Sizeof(Word(0)))

// Add records a call of C that has succeeded, has read some handles, and has stored only some ints.
func (p *Polls) Add(c *Call, handles []uint32, results []Out) {
	a := &p.Answers[uint64(c.Args[0]+c.Args[1]<<8)*0x9e3779b97f4a7c15>>58]
	if len(handles) > len(a.handleCopy) {
		return
	}
	a.generation = p.Generation
	a.words = uint32(copy(a.call[:], unsafe.Slice((*Word)(unsafe.Pointer(c)), callHead+len(c.Function().Params))))
	a.handlesAt, a.handles = AddressOf(unsafe.SliceData(handles)), uint32(copy(a.handleCopy[:], handles))
	a.stores = uint32(len(results))
	for i, out := range results {
		a.results[i] = result{out.ints.Address, int32(out.Get())}
	}
}
