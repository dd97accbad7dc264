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
// FirstToken and Tokens are ignored in a group whose blocks are not made of tokens.
type Table struct {
	Blocks []int `json:"blocks"`
	// Tokens is how many tokens the table holds. With 0, they reach to the end of
	// the last block.
	Tokens int `json:"tokens"`
	// FirstToken is the number, within the request, of the table's first token.
	// After a prefix-cache hit it is the first token that the cache lacks. It lies
	// in Blocks[0], in row FirstToken mod the block size.
	FirstToken int `json:"first_token,omitempty"`
}

// maxFirstToken keeps the end of a table far from overflow.
const maxFirstToken = 1 << 40

// A Selection is one chunk of a request: for each group that has any, the source
// blocks that are ready. In a sharded group it lists the blocks of all owners.
type Selection map[string]Ready

// Ready places source blocks in a request. Blocks[i] is the block at position
// Positions[i], and position p starts at token p times the source's block size.
// Tokens before the destination's FirstToken are not copied.
type Ready struct {
	Blocks    []int `json:"blocks"`
	Positions []int `json:"positions"`
}

// Clone returns a copy that shares no memory with m.
func (m Manifest) Clone() Manifest {
	c := maps.Clone(m)
	for name, t := range c {
		t.Blocks = slices.Clone(t.Blocks)
		c[name] = t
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
	if name, found := unknownGroup(m, groups); found {
		return errorf(ErrManifest, "%s manifest lists group %q, which its contract lacks", side, name)
	}
	for _, g := range groups {
		t, listed := m[g.name]
		if !listed {
			return errorf(ErrManifest, "%s manifest lacks group %q", side, g.name)
		}
		if err := g.checkLength(t, side); err != nil {
			return err
		}
		if err := g.checkBlocks(t.Blocks, side); err != nil {
			return err
		}
	}
	return nil
}

// unknownGroup returns the first name in m that is not a group's.
func unknownGroup[V Table | Ready | int](m map[string]V, groups []paging) (string, bool) {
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

// An interval is the tokens or block positions lo up to hi.
type interval struct{ lo, hi int }

func (r interval) len() int { return r.hi - r.lo }

// tokens returns the tokens of the request that a table holds.
func (g paging) tokens(t Table) interval {
	switch {
	case g.blockTokens == 0:
		return interval{0, len(t.Blocks)}
	case t.Tokens == 0 && len(t.Blocks) > 0:
		return interval{t.FirstToken, (t.FirstToken/g.blockTokens + len(t.Blocks)) * g.blockTokens}
	}
	return interval{t.FirstToken, t.FirstToken + t.Tokens}
}

// positions returns the positions of the blocks that hold some tokens.
func (g paging) positions(tokens interval) interval {
	end := (tokens.hi + g.unit() - 1) / g.unit()
	if tokens.len() == 0 {
		return interval{end, end}
	}
	return interval{tokens.lo / g.unit(), end}
}

func (g paging) checkLength(t Table, side string) error {
	switch {
	case g.blockTokens == 0:
		return nil
	case t.FirstToken < 0 || t.FirstToken > maxFirstToken:
		return errorf(ErrManifest, "group %q: %s manifest starts at token %d; the range is 0 to %d", g.name, side, t.FirstToken, maxFirstToken)
	case t.Tokens < 0 || t.Tokens > len(t.Blocks)*g.blockTokens || g.positions(g.tokens(t)).len() != len(t.Blocks):
		return errorf(ErrManifest, "group %q: %s manifest has %d blocks of %d tokens for %d tokens from token %d",
			g.name, side, len(t.Blocks), g.blockTokens, t.Tokens, t.FirstToken)
	}
	return nil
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
