package rma

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// A shared buffer is whole pages and costs several system calls. So a small block is a slot of a slab,
// whose slots all have one power of two as their size. Slabs are kept.
const (
	smallestSlot = 64 // a cache line
	slotClasses  = 10
	largestSlot  = smallestSlot << (slotClasses - 1)
	slabBytes    = 4 * largestSlot
	// pageAlignment is what every shared buffer has at least.
	pageAlignment = 4096
)

// allocator is where shared buffers come from.
type allocator interface {
	Alloc(n int) ([]byte, error)
	// Release fails while the buffer is in use.
	Release(buf []byte) error
}

// pool hands out blocks of memory that the other ranks of the host can map.
type pool struct {
	mu     core.Mutex
	source allocator
	taken  map[abi.Address][]byte // the slot or the buffer around each block
	free   [slotClasses][][]byte
	// lingering has the buffers that were given back while a window or a request still had them.
	lingering [][]byte
}

func addressOf(b []byte) abi.Address { return abi.AddressOf(unsafe.SliceData(b)) }

func classOf(size int) int { return bits.Len(uint(max(size, 1)-1) / smallestSlot) }

// take returns a block whose alignment is some power of two. Even an empty one has its own address.
func (p *pool) take(size, alignment int) ([]byte, error) {
	if size >= lastAddress || alignment >= lastAddress {
		return nil, abi.Errorf(errNoMem, "%d bytes are more than any memory", max(size, alignment))
	}
	room := max(size, alignment)
	if alignment > pageAlignment {
		room = max(size, 1) + alignment
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	around, err := p.reserve(room)
	if err != nil {
		return nil, abi.Errorf(errNoMem, "%w", err)
	}
	block := around[-int(addressOf(around))&(alignment-1):][:size]
	if p.taken == nil {
		p.taken = map[abi.Address][]byte{}
	}
	p.taken[addressOf(block)] = around
	return block, nil
}

func (p *pool) reserve(size int) ([]byte, error) {
	if size > largestSlot {
		return p.source.Alloc(size)
	}
	class := classOf(size)
	if len(p.free[class]) == 0 {
		slab, err := p.source.Alloc(slabBytes)
		if err != nil {
			return nil, err
		}
		p.free[class] = slices.AppendSeq(p.free[class], slices.Chunk(slab, smallestSlot<<class))
	}
	last := len(p.free[class]) - 1
	slot := p.free[class][last]
	p.free[class] = p.free[class][:last]
	return slot, nil
}

// give takes back the block at an address, and reports whether there is one.
func (p *pool) give(block abi.Address) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	around, found := p.taken[block]
	delete(p.taken, block)
	switch class := classOf(len(around)); {
	case !found:
	case class < slotClasses:
		p.free[class] = append(p.free[class], around)
	case p.source.Release(around) != nil:
		p.lingering = append(p.lingering, around)
	}
	return found
}

// retry releases the lingering buffers that nothing uses any more.
func (p *pool) retry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lingering = slices.DeleteFunc(p.lingering, func(buf []byte) bool { return p.source.Release(buf) == nil })
}
