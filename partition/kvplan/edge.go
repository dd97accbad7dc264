package kvplan

import "fmt"

// An Edge is a route between two contracts, checked and resolved to addresses.
type Edge struct {
	from, to int
	src, dst []paging       // every group of each contract
	groups   []edgeGroup    // those that the route carries, in the source's order
	fields   []edgeField    // the fields that it carries, by name
	byName   map[string]int // each field of either contract: its position in fields, or offRoute
	aliases  []alias
}

const offRoute = -1

type edgeGroup struct {
	src, dst paging
	perToken bool // some field has a row per token
	byPage   bool // some field is copied without regard to tokens
}

// An edgeField holds a field's copies in each form that a page can need.
type edgeField struct {
	name    string
	group   int
	spans   []Copy // a whole page: the copies that are one span
	strided []Copy // a whole page: the others
	cut     []Copy // some of a page's tokens
	writes  []comb // within the destination's payload
}

// NewEdge checks that the route fits both contracts and writes no byte twice,
// and resolves its geometry. The edge keeps nothing of its arguments.
func NewEdge(src, dst Contract, route Route) (*Edge, error) {
	from, err := src.index()
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	to, err := dst.index()
	if err != nil {
		return nil, fmt.Errorf("destination: %w", err)
	}
	e := &Edge{from: route.From, to: route.To, src: src.paging(), dst: dst.paging(), byName: make(map[string]int, len(to))}
	e.aliases, err = findAliases(dst)
	if err != nil {
		return nil, err
	}
	if err := route.applyOwners(e.src, e.dst); err != nil {
		return nil, err
	}
	fragments, err := route.sortedFragments(src, dst, from, to)
	if err != nil {
		return nil, err
	}
	for _, side := range []map[string]member{from, to} {
		for name := range side {
			e.byName[name] = offRoute
		}
	}
	e.groups = make([]edgeGroup, len(e.src))
	for len(fragments) > 0 {
		n := 1
		for n < len(fragments) && fragments[n].Field == fragments[0].Field {
			n++
		}
		if err := e.addField(fragments[:n], from, to); err != nil {
			return nil, err
		}
		fragments = fragments[n:]
	}
	e.dropIdleGroups()
	return e, nil
}

func (e *Edge) addField(fragments []Fragment, sources, destinations map[string]member) error {
	name := fragments[0].Field
	from, known := sources[name]
	if !known {
		return errorf(ErrUnknownField, "the source has no field %q", name)
	}
	to, known := destinations[name]
	if !known {
		return errorf(ErrUnknownField, "the destination has no field %q", name)
	}
	src, dst := e.src[from.group], e.dst[to.group]
	switch {
	case src.name != dst.name:
		return errorf(ErrLayout, "field %q is in group %q at the source and in group %q at the destination", name, src.name, dst.name)
	case from.Type != to.Type:
		return errorf(ErrLayout, "field %q is of type %q at the source and %q at the destination", name, from.Type, to.Type)
	case (src.blockTokens == 0) != (dst.blockTokens == 0):
		return errorf(ErrLayout, "the blocks of group %q are made of tokens on one side only", src.name)
	}

	field := edgeField{name: name, group: from.group, writes: make([]comb, len(fragments))}
	copies := make([]Copy, len(fragments))
	perToken, byPage := e.groups[from.group].perToken, e.groups[from.group].byPage
	for i, f := range fragments {
		if err := f.check(from.Field, to.Field, src, dst); err != nil {
			return err
		}
		field.writes[i] = f.writes(dst)
		perToken = perToken || f.Rows == PerToken
		byPage = byPage || f.Rows != PerToken
		copies[i] = Copy{
			Field: name, RowBytes: f.RowBytes, Rows: f.Rows,
			Src: Address{from.Buffer, from.Offset + f.SrcOffset, from.PageStride, f.SrcStride},
			Dst: Address{to.Buffer, to.Offset + f.DstOffset, to.PageStride, f.DstStride},
		}
	}
	for i, j := range clashes(field.writes) {
		return errorf(ErrOverlap, "field %q: the fragments at destination offsets %d and %d share bytes", name, fragments[i].DstOffset, fragments[j].DstOffset)
	}
	if src.owner == NoOwner {
		return nil
	}

	field.cut = merge(copies)
	if src.blockTokens == dst.blockTokens {
		field.spans, field.strided = wholePage(field.cut, src.blockTokens)
	}
	e.groups[from.group] = edgeGroup{src, dst, perToken, byPage}
	e.byName[name] = len(e.fields)
	e.fields = append(e.fields, field)
	return nil
}

func (e *Edge) dropIdleGroups() {
	position := make([]int, len(e.groups))
	kept := e.groups[:0]
	for i, g := range e.groups {
		position[i] = len(kept)
		if g != (edgeGroup{}) {
			kept = append(kept, g)
		}
	}
	e.groups = kept
	for i := range e.fields {
		e.fields[i].group = position[e.fields[i].group]
	}
}

// wholePage gives copies their rows in a full block, and sorts them into those
// that are then one span and the others.
func wholePage(cut []Copy, blockTokens int) (spans, strided []Copy) {
	copies := make([]Copy, len(cut))
	for i, c := range cut {
		if c.Rows == PerToken {
			c.Rows = blockTokens
		}
		copies[i] = c
	}
	for _, c := range merge(copies) {
		if c.Rows == 1 {
			spans = append(spans, c)
		} else {
			strided = append(strided, c)
		}
	}
	return spans, strided
}

// merge joins, in place, rows and copies that are adjacent on both sides. The
// copies are one field's, by destination.
func merge(copies []Copy) []Copy {
	merged := copies[:0]
	for _, c := range copies {
		c = c.fused()
		for len(merged) > 0 && merged[len(merged)-1].beside(c) {
			left := merged[len(merged)-1]
			left.RowBytes += c.RowBytes
			c, merged = left.fused(), merged[:len(merged)-1]
		}
		merged = append(merged, c)
	}
	return merged
}

// fused makes one row of a fixed number of contiguous rows.
func (c Copy) fused() Copy {
	if c.Rows == 1 || c.Rows != PerToken && c.contiguous() {
		c.RowBytes *= c.Rows
		c.Rows, c.Src.RowStride, c.Dst.RowStride = 1, c.RowBytes, c.RowBytes
	}
	return c
}

// beside reports whether each row of right continues that row of c.
func (c Copy) beside(right Copy) bool {
	return c.Rows == right.Rows && c.Src.Base+c.RowBytes == right.Src.Base && c.Dst.Base+c.RowBytes == right.Dst.Base &&
		(c.Rows == 1 || c.Src.RowStride == right.Src.RowStride && c.Dst.RowStride == right.Dst.RowStride)
}
