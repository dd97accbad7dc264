// Package stage cuts a program into runs of operations within which a Pauli sum
// falls apart into small, independent shards.
//
// An operation only ever mixes a string P with P·Axis. So a run of operations
// never moves a term out of its coset of the span of their axes, and a hash that
// is linear over GF(2) and zero on those axes is the same for a term and all
// that it turns into or merges with. Terms that are dealt out by this hash need
// no communication until the run ends, and each pile can go through the whole
// run while it sits in a cache. The longer the run, the larger the cosets; Plan
// watches their size on a sample.
package stage

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/program"
)

// A Stage is a run of operations and the hash that they leave unchanged.
type Stage struct {
	Ops int // how many operations it takes

	// Columns has one entry for each bit of a program.String. A string's hash is
	// the XOR of the entries of its set bits.
	Columns []uint32
}

// checkEvery is how many independent axes join a stage between two looks at the sample.
const checkEvery = 4

// Plan returns the longest stage at the start of ops in which two terms share a
// coset with a probability of at most crowding, as judged by a sample of distinct
// terms. A stage has at least one operation. Equal arguments give equal stages.
func Plan(ops []program.Op, sample program.Terms, crowding float64) Stage {
	p := newPlanner(sample)
	// A few chance meetings say nothing, however large the sum is.
	limit := max(8, int(crowding*float64(sample.Len()*(sample.Len()-1)/2)))
	taken, rank := 0, 0
	for i := range ops {
		grew := ops[i].Branches() && p.extend(ops[i].Axis)
		if len(p.basis) > rank && (grew && len(p.basis)%checkEvery == 0 || i == len(ops)-1) {
			if rank > 0 && p.meetings() > limit {
				break
			}
			rank = len(p.basis)
		}
		if len(p.basis) == rank {
			taken = i + 1
		}
	}
	return Stage{Ops: taken, Columns: p.columns(rank)}
}

// A planner reduces a sample modulo a growing span, by Gaussian elimination.
type planner struct {
	random []uint32 // a column for each bit
	basis  []vector
	sample []uint64 // word w of reduced term i is at w·len(hashes)+i
	hashes []uint32 // of the reduced terms
	counts []meeting
}

// A vector has none of the pivots of the vectors before it.
type vector struct {
	bits  program.String
	pivot int
}

type meeting struct{ hash, terms uint32 }

func newPlanner(sample program.Terms) *planner {
	n := sample.Len()
	p := &planner{
		random: make([]uint32, 128*sample.Words),
		sample: make([]uint64, len(sample.Keys)), hashes: make([]uint32, n), counts: make([]meeting, 4<<bits.Len(uint(n))),
	}
	source := rand.NewPCG(1, 2)
	for i := range p.random {
		p.random[i] = uint32(source.Uint64())
	}
	for i := range n {
		p.hashes[i] = Hash(p.random, sample.Key(i))
		for w, v := range sample.Key(i) {
			p.sample[w*n+i] = v
		}
	}
	return p
}

// Hash returns the XOR of the columns of the set bits of s.
func Hash(columns []uint32, s program.String) (h uint32) {
	for bit := range s.Bits {
		h ^= columns[bit]
	}
	return h
}

// extend adds an axis to the span, and reports whether it was outside.
func (p *planner) extend(axis program.String) bool {
	v := vector{bits: slices.Clone(axis), pivot: -1}
	for _, b := range p.basis {
		if v.bits[b.pivot>>6]>>(b.pivot&63)&1 != 0 {
			v.bits.Xor(b.bits)
		}
	}
	for v.pivot = range v.bits.Bits {
		break
	}
	if v.pivot < 0 {
		return false
	}
	p.basis = append(p.basis, v)

	n, hash := len(p.hashes), Hash(p.random, v.bits)
	pivots, shift := p.sample[v.pivot>>6*n:][:n], v.pivot&63
	for i, word := range pivots {
		p.hashes[i] ^= hash & -uint32(word>>shift&1)
	}
	// The pivot is the lowest bit, so its own word changes last.
	for w, change := range slices.Backward(v.bits) {
		if change != 0 {
			words := p.sample[w*n:][:n]
			for i, word := range pivots {
				words[i] ^= change & -(word >> shift & 1)
			}
		}
	}
	return true
}

// meetings counts the pairs of sampled terms that share a coset.
func (p *planner) meetings() (pairs int) {
	clear(p.counts)
	mask := uint32(len(p.counts) - 1)
	for _, h := range p.hashes {
		slot := h & mask
		for p.counts[slot].terms != 0 && p.counts[slot].hash != h {
			slot = (slot + 1) & mask
		}
		pairs += int(p.counts[slot].terms)
		p.counts[slot] = meeting{h, p.counts[slot].terms + 1}
	}
	return pairs
}

// columns sets the pivots' columns so that the first rank vectors hash to zero.
func (p *planner) columns(rank int) []uint32 {
	for _, v := range slices.Backward(p.basis[:rank]) {
		p.random[v.pivot] ^= Hash(p.random, v.bits)
	}
	return p.random
}
