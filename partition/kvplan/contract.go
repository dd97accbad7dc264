package kvplan

// maxBlockTokens keeps every count of tokens far from overflow.
const maxBlockTokens = 1 << 24

// A Contract is the layout of one rank's cache.
type Contract struct {
	// Rank is the TP rank. In a sharded group, a destination owns the blocks of
	// owner Rank mod Shards.
	Rank int `json:"rank"`
	// Buffers holds the size of each buffer that fields lie in.
	Buffers []int   `json:"buffers"`
	Groups  []Group `json:"groups"`
}

// A Group is a set of fields that share one block table: the full-attention
// layers of a model, say, or its recurrent state.
type Group struct {
	Name string `json:"name"`
	// Shards is the number of owners among which the blocks are dealt. Block b
	// belongs to owner b mod Shards, and is page b / Shards there. With 1 (or 0)
	// the group is replicated, and block b is page b.
	Shards int `json:"shards"`
	// Pages is how many pages this rank holds.
	Pages int `json:"pages"`
	// BlockTokens is the number of tokens in a block, or 0 if a block is not
	// made of tokens.
	BlockTokens int     `json:"block_tokens"`
	Fields      []Field `json:"fields"`
}

// A Field is one tensor of a group, such as a layer's keys. Its payload in page
// p is the Bytes bytes at Offset + p*PageStride.
//
// In a destination, the fields of one group must not share bytes. Different
// groups may lie in the same memory, if no manifest claims any of it twice.
type Field struct {
	Name       string `json:"name"` // unique in the contract
	Type       Type   `json:"type"` // any name, but the same on both sides
	Buffer     int    `json:"buffer"`
	Offset     int    `json:"offset"`
	PageStride int    `json:"page_stride"`
	Bytes      int    `json:"bytes"`
}

// Check reports whether names are unique and every page of every field lies
// within its buffer.
func (c Contract) Check() error {
	_, err := c.index()
	return err
}

// A member is a field with the position of its group.
type member struct {
	Field
	group int
}

// index checks the contract and returns its fields by name.
func (c Contract) index() (map[string]member, error) {
	if c.Rank < 0 {
		return nil, errorf(ErrLayout, "TP rank %d is negative", c.Rank)
	}
	count := 0
	for _, g := range c.Groups {
		count += len(g.Fields)
	}
	fields := make(map[string]member, count)
	groups := make(map[string]bool, len(c.Groups))
	for i, g := range c.Groups {
		switch {
		case groups[g.Name]:
			return nil, errorf(ErrLayout, "two groups are named %q", g.Name)
		case g.Shards < 0:
			return nil, errorf(ErrLayout, "group %q has %d shards", g.Name, g.Shards)
		case len(g.Fields) == 0:
			return nil, errorf(ErrLayout, "group %q has no fields", g.Name)
		case g.Pages < 1:
			return nil, errorf(ErrLayout, "group %q has %d pages; it needs at least 1", g.Name, g.Pages)
		case g.BlockTokens < 0 || g.BlockTokens > maxBlockTokens:
			return nil, errorf(ErrLayout, "group %q has blocks of %d tokens; the range is 0 to %d", g.Name, g.BlockTokens, maxBlockTokens)
		}
		groups[g.Name] = true
		for _, f := range g.Fields {
			if _, taken := fields[f.Name]; taken {
				return nil, errorf(ErrLayout, "two fields are named %q", f.Name)
			}
			if err := c.checkField(f, g.Pages); err != nil {
				return nil, err
			}
			fields[f.Name] = member{f, i}
		}
	}
	return fields, nil
}

func (c Contract) checkField(f Field, pages int) error {
	switch {
	case f.Bytes < 1:
		return errorf(ErrLayout, "field %q has a payload of %d bytes", f.Name, f.Bytes)
	case f.PageStride < f.Bytes:
		return errorf(ErrLayout, "field %q has a page stride of %d, below its payload of %d bytes", f.Name, f.PageStride, f.Bytes)
	case f.Buffer < 0 || f.Buffer >= len(c.Buffers):
		return errorf(ErrAddress, "field %q is in buffer %d, and the contract has %d buffers", f.Name, f.Buffer, len(c.Buffers))
	case !f.comb(pages).within(c.Buffers[f.Buffer]):
		return errorf(ErrAddress, "field %q: %d pages of %d bytes, %d apart from offset %d, leave buffer %d of %d bytes",
			f.Name, pages, f.Bytes, f.PageStride, f.Offset, f.Buffer, c.Buffers[f.Buffer])
	}
	return nil
}

func (f Field) comb(pages int) comb {
	return comb{space: f.Buffer, start: f.Offset, width: f.Bytes, stride: f.PageStride, count: pages}
}

// paging is what translating a group's blocks needs to know.
type paging struct {
	name                       string
	shards, pages, blockTokens int
	owner                      int // the owner whose blocks this rank holds
}

func (c Contract) paging() []paging {
	groups := make([]paging, len(c.Groups))
	for i, g := range c.Groups {
		shards := max(g.Shards, 1)
		groups[i] = paging{g.Name, shards, g.Pages, g.BlockTokens, c.Rank % shards}
	}
	return groups
}

// unit is the tokens in a block, where a block that is not made of tokens
// counts as one.
func (g paging) unit() int { return max(g.blockTokens, 1) }

// page returns where this rank keeps a block, and whether it does.
func (g paging) page(block int) (int, bool) {
	if g.shards == 1 {
		return block, true
	}
	return block / g.shards, block%g.shards == g.owner
}
