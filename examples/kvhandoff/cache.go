package main

import (
	"bytes"
	"fmt"
	"iter"
	"math/rand/v2"

	"github.com/rankwire/rankwire/partition/kvplan"
)

// A cache stands in for a model on one rank: it knows what each byte should hold,
// from the request, layer, head and token alone, and not from any plan.
type cache struct {
	side
	rank     int // within the TP group
	tokens   int
	contract kvplan.Contract
	memory   []byte
	seeds    []uint64 // as blocks: the seed of the request that is there, vacant or failed
}

// The seeds of requests are odd, and so differ from these.
const (
	vacant = 0
	failed = 2 // the request may have written any of its tokens
)

func newCache(s side, rank, tokens int) (*cache, error) {
	contract, err := s.Contract(rank)
	if err != nil {
		return nil, err
	}
	c := &cache{side: s, rank: rank, tokens: tokens, contract: contract, memory: make([]byte, contract.Buffers[0]), seeds: make([]uint64, len(s.blocks))}
	c.clear()
	return c, nil
}

func (c *cache) clear() {
	clear(c.seeds)
	for i := range c.memory {
		c.memory[i] = unwritten
	}
}

// unwritten is in every byte that no request owns.
const unwritten = 0xa5

// A cell is one head of one token in a field. Outside all requests, its seed is vacant.
type cell struct {
	seed        uint64
	token, head int
	memory      []byte
}

// cells yields every cell of a field.
func (c *cache) cells(f kvplan.Field) iter.Seq[cell] {
	type place struct{ request, position int }
	places := map[int]place{}
	for request, blocks := range c.blocks {
		for position, block := range blocks {
			places[block] = place{request, position}
		}
	}
	lo, hi := c.HeadRange(c.rank)
	heads, width, shards := hi-lo, c.HeadSize*c.Type.Size(), max(c.Shards, 1)
	return func(yield func(cell) bool) {
		for page := range c.Pages {
			p, used := places[page*shards+c.rank%shards]
			for i := range heads * c.BlockTokens {
				head, slot := i%heads, i/heads
				if c.Order == kvplan.HeadMajor {
					head, slot = i/c.BlockTokens, i%c.BlockTokens
				}
				next := cell{c.seeds[p.request], p.position*c.BlockTokens + slot, lo + head, c.memory[f.Offset+page*f.PageStride+i*width:][:width]}
				if !used || next.token < c.cached || next.token >= c.tokens {
					next.seed = vacant
				}
				if !yield(next) {
					return
				}
			}
		}
	}
}

// value writes what the cell of the n-th field should hold to dst.
func (c cell) value(field int, dst []byte) {
	var noise rand.PCG
	noise.Seed(c.seed+uint64(c.token), uint64(field)<<32|uint64(c.head))
	var word uint64
	for i := range dst {
		if i%8 == 0 {
			word = noise.Uint64()
		}
		dst[i], word = byte(word), word>>8
		if c.seed == vacant {
			dst[i] = unwritten
		}
	}
}

// compute fills a layer, and returns where it lies in memory.
func (c *cache) compute(layer int) (offset, size int) {
	fields := c.contract.Groups[0].Fields
	each := len(fields) / c.Layers
	for n := layer * each; n < (layer+1)*each; n++ {
		for cell := range c.cells(fields[n]) {
			if cell.seed != vacant {
				cell.value(n, cell.memory)
			}
		}
	}
	return fields[layer*each].Offset, len(c.memory) / c.Layers
}

// verify checks every byte, those outside the requests too.
func (c *cache) verify() error {
	want := make([]byte, c.HeadSize*c.Type.Size())
	for n, f := range c.contract.Groups[0].Fields {
		for cell := range c.cells(f) {
			cell.value(n, want)
			switch {
			case cell.seed == failed || bytes.Equal(cell.memory, want):
			case cell.seed == vacant:
				return fmt.Errorf("field %s: bytes outside the requests were written", f.Name)
			default:
				return fmt.Errorf("field %s: head %d of token %d of a request is wrong", f.Name, cell.head, cell.token)
			}
		}
	}
	return nil
}
