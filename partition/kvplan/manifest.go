package kvplan

import (
	"iter"
	"maps"
	"math/bits"
	"slices"
)

// A Manifest is a request's block table for each group of a contract, by the
// group's name.
type Manifest map[string]Table

// A Table lists the blocks that hold a request in one group, in token order.
type Table struct {
	Blocks []int `json:"blocks"`
	// Tokens is how many tokens the blocks hold; only the last block may be
	// partly filled. With 0, all are full. It is ignored in a group whose blocks
	// are not made of tokens.
	Tokens int `json:"tokens"`
}

// A Selection is one chunk of a request: for each group that has any, the source
// blocks that are ready. In a sharded group it lists the blocks of all owners.
type Selection map[string]Ready

// Ready places source blocks in a request. Blocks[i] goes to position
// Positions[i] of the destination's table. Where block sizes differ, positions
// count source blocks: position p starts at token p times the source's block size.
type Ready struct {
	Blocks    []int `json:"blocks"`
	Positions []int `json:"positions"`
}

// Clone returns a copy that shares no memory with m.
func (m Manifest) Clone() Manifest {
	c := maps.Clone(m)
	for name, t := range c {
		c[name] = Table{slices.Clone(t.Blocks), t.Tokens}
	}
	return c
}

// Clone returns a copy that shares no memory with s.
func (s Selection) Clone() Selection {
	c := maps.Clone(s)
	for name, r := range c {
		c[name] = Ready{slices.Clone(r.Blocks), slices.Clone(r.Positions)}
	}
	return c
}

// CheckManifest reports whether m has one table for each of the contract's
// groups, of the right length and with blocks that exist.
func (c Contract) CheckManifest(m Manifest) error {
	return m.check(c.paging(), "the")
}

func (m Manifest) check(groups []paging, side string) error {
	if name, found := stranger(m, groups); found {
		return errorf(ErrManifest, "%s manifest lists group %q, which its contract lacks", side, name)
	}
	for _, g := range groups {
		t, listed := m[g.name]
		if !listed {
			return errorf(ErrManifest, "%s manifest lacks group %q", side, g.name)
		}
		if n := g.tokens(t); n < 0 || g.blocksFor(n) != len(t.Blocks) {
			return errorf(ErrManifest, "group %q: %s manifest has %d blocks of %d tokens for %d tokens",
				g.name, side, len(t.Blocks), g.blockTokens, n)
		}
		if err := g.checkBlocks(t.Blocks, side); err != nil {
			return err
		}
	}
	return nil
}

// stranger returns the first name in m that is not a group's.
func stranger[V Table | Ready | int](m map[string]V, groups []paging) (string, bool) {
	known := 0
	for _, g := range groups {
		if _, listed := m[g.name]; listed {
			known++
		}
	}
	if known == len(m) {
		return "", false
	}
	rest := maps.Clone(m)
	for _, g := range groups {
		delete(rest, g.name)
	}
	return slices.Min(slices.Collect(maps.Keys(rest))), true
}

func (g paging) tokens(t Table) int {
	if t.Tokens == 0 || g.blockTokens == 0 {
		return len(t.Blocks) * g.unit()
	}
	return t.Tokens
}

func (g paging) blocksFor(tokens int) int {
	if tokens == 0 {
		return 0
	}
	return (tokens-1)/g.unit() + 1
}

func (g paging) checkBlocks(blocks []int, side string) error {
	for _, b := range blocks {
		if page, held := g.page(b); b < 0 || held && page >= g.pages {
			return errorf(ErrAddress, "group %q: block %d is outside %s cache of %d pages", g.name, b, side, g.pages)
		}
	}
	return nil
}

// Pages yields the pages of this rank that a valid manifest names, each after the
// position of its group.
func (c Contract) Pages(m Manifest) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i, g := range c.paging() {
			for _, block := range m[g.name].Blocks {
				if page, held := g.page(block); held && !yield(i, page) {
					return
				}
			}
		}
	}
}

// repeated returns a value that occurs twice, if one does. None is negative.
func repeated(values []int) (int, bool) {
	// An open hash table of value+1, at most half full.
	shift := bits.LeadingZeros64(uint64(2*max(len(values), 1) - 1))
	table := make([]uint64, 1<<(64-shift))
	for _, v := range values {
		key := uint64(v) + 1
		i := int(key * 0x9e3779b97f4a7c15 >> shift)
		for ; table[i] != 0; i = (i + 1) & (len(table) - 1) {
			if table[i] == key {
				return v, true
			}
		}
		table[i] = key
	}
	return 0, false
}
