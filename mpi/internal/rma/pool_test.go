package rma

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/internal/memory"
)

// pages is an allocator that counts its buffers.
type pages struct {
	memory.Mapper
	live int
	busy bool
}

func (p *pages) Alloc(n int) ([]byte, error) {
	p.live++
	buf, err := p.Map(n)
	return buf[:n], err
}

func (p *pages) Release([]byte) error {
	if p.busy {
		return errors.New("it is in use")
	}
	p.live--
	return nil
}

func newPool(t *testing.T) (*pool, *pages) {
	source := new(pages)
	t.Cleanup(func() { _ = source.Close() })
	return &pool{source: source}, source
}

func TestBlocksAreAlignedAndApart(t *testing.T) {
	p, _ := newPool(t)
	rng := rand.New(rand.NewPCG(1, 2))
	var blocks [][]byte
	for range 1000 {
		size, alignment := rng.IntN(1<<rng.IntN(18)), 1<<rng.IntN(16)
		block, err := p.take(size, alignment)
		if err != nil || len(block) != size || int(addressOf(block))%max(alignment, smallestSlot) != 0 {
			t.Fatalf("%d bytes aligned to %d: got %d at %#x, %v", size, alignment, len(block), addressOf(block), err)
		}
		block = block[:max(size, 1)]
		if slices.ContainsFunc(blocks, func(other []byte) bool { return memory.Overlap(block, other) }) {
			t.Fatalf("%d bytes aligned to %d overlap another block", size, alignment)
		}
		blocks = append(blocks, block)
		if i := rng.IntN(2 * len(blocks)); i < len(blocks) {
			if !p.give(addressOf(blocks[i])) || p.give(addressOf(blocks[i])) {
				t.Fatal("a block could not be given back exactly once")
			}
			blocks = slices.Delete(blocks, i, i+1)
		}
	}
}

func TestSmallBlocksShareASlab(t *testing.T) {
	p, source := newPool(t)
	for range slabBytes / smallestSlot {
		if _, err := p.take(16, 1); err != nil {
			t.Fatal(err)
		}
	}
	if source.live != 1 {
		t.Errorf("they took %d buffers", source.live)
	}
}

func TestABufferInUseIsReleasedLater(t *testing.T) {
	p, source := newPool(t)
	block, err := p.take(largestSlot+1, 1)
	source.busy = true
	if err != nil || !p.give(addressOf(block)) {
		t.Fatalf("the block was not taken and given back: %v", err)
	}
	source.busy = false
	p.retry()
	if source.live != 0 || len(p.lingering) != 0 {
		t.Errorf("%d buffers are left, and %d linger", source.live, len(p.lingering))
	}
}
