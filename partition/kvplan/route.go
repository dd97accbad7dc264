package kvplan

import (
	"cmp"
	"slices"
)

// NoOwner in [Route.Owners] means that the route carries nothing of a group.
const NoOwner = -1

// A Route says what one source rank sends to one destination rank.
type Route struct {
	// From and To are the two ranks. The planner only passes them on.
	From int `json:"from"`
	To   int `json:"to"`
	// Fragments lists what crosses. With none, every field crosses whole, and
	// the two sides must have the same fields.
	Fragments []Fragment `json:"fragments,omitempty"`
	// Owners is the owner filter: for each group that is sharded at the source,
	// whose blocks the route carries, or NoOwner. Any other group may be left
	// out, or given NoOwner.
	Owners map[string]int `json:"owners,omitempty"`
}

// A Fragment is the part of a field that a route carries: in each page, Rows
// rows of RowBytes. Offsets count from the start of the page's payload.
type Fragment struct {
	Field     string `json:"field"`
	SrcOffset int    `json:"src_offset"`
	DstOffset int    `json:"dst_offset"`
	RowBytes  int    `json:"row_bytes"`
	// Rows is the rows per page, or PerToken.
	Rows      int `json:"rows"`
	SrcStride int `json:"src_stride"`
	DstStride int `json:"dst_stride"`
}

// PerToken in [Fragment.Rows] means one row for each token of the block. Only
// such fragments can join blocks of different sizes, and they leave the unused
// end of a partial block alone.
const PerToken = -1

// rows returns the fragment's rows in a page of group g.
func (f Fragment) rows(g paging) int {
	if f.Rows == PerToken {
		return g.blockTokens
	}
	return f.Rows
}

func (f Fragment) reads(g paging) comb {
	return comb{start: f.SrcOffset, width: f.RowBytes, stride: f.SrcStride, count: f.rows(g)}
}

func (f Fragment) writes(g paging) comb {
	return comb{start: f.DstOffset, width: f.RowBytes, stride: f.DstStride, count: f.rows(g)}
}

func (f Fragment) check(from, to Field, src, dst paging) error {
	reads, writes := f.reads(src), f.writes(dst)
	switch {
	case f.Rows == PerToken && src.blockTokens == 0:
		return errorf(ErrLayout, "field %q has a row per token, but the blocks of group %q are not made of tokens", f.Field, src.name)
	case f.Rows != PerToken && src.blockTokens != dst.blockTokens:
		return errorf(ErrLayout, "field %q is copied by the page, but group %q has blocks of %d tokens at the source and %d at the destination; that needs PerToken fragments",
			f.Field, src.name, src.blockTokens, dst.blockTokens)
	case f.RowBytes < 1 || reads.count < 1:
		return errorf(ErrLayout, "field %q has a fragment of %d rows of %d bytes", f.Field, f.Rows, f.RowBytes)
	case reads.count > 1 && f.SrcStride < f.RowBytes:
		return errorf(ErrStride, "field %q has source rows of %d bytes, %d apart", f.Field, f.RowBytes, f.SrcStride)
	case writes.count > 1 && f.DstStride < f.RowBytes:
		return errorf(ErrOverlap, "field %q has destination rows of %d bytes, %d apart", f.Field, f.RowBytes, f.DstStride)
	}
	if !reads.within(from.Bytes) {
		return outsidePayload(reads, from, "source")
	}
	if !writes.within(to.Bytes) {
		return outsidePayload(writes, to, "destination")
	}
	return nil
}

func outsidePayload(c comb, f Field, side string) error {
	return errorf(ErrAddress, "field %q: %d rows of %d bytes, %d apart from offset %d, leave the %s payload of %d bytes",
		f.Name, c.count, c.width, c.stride, c.start, side, f.Bytes)
}

// sortedFragments returns the route's fragments by field and destination offset,
// with whole fields spelled out.
func (r Route) sortedFragments(src, dst Contract, from, to map[string]member) ([]Fragment, error) {
	fragments := slices.Clone(r.Fragments)
	if len(fragments) == 0 {
		for _, g := range src.Groups {
			for _, f := range g.Fields {
				if r.Owners[g.Name] == NoOwner {
					continue
				}
				if t, known := to[f.Name]; known && t.Bytes != f.Bytes {
					return nil, errorf(ErrLayout, "field %q is copied whole, but has %d bytes per page at the source and %d at the destination", f.Name, f.Bytes, t.Bytes)
				}
				fragments = append(fragments, Fragment{Field: f.Name, RowBytes: f.Bytes, Rows: 1})
			}
		}
		for _, g := range dst.Groups {
			for _, f := range g.Fields {
				if _, known := from[f.Name]; !known && r.Owners[g.Name] != NoOwner {
					return nil, errorf(ErrUnknownField, "the source has no field %q", f.Name)
				}
			}
		}
	}
	slices.SortFunc(fragments, func(a, b Fragment) int {
		return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.DstOffset, b.DstOffset))
	})
	return fragments, nil
}

// applyOwners sets the owner of each source group to the one that the route
// carries.
func (r Route) applyOwners(src, dst []paging) error {
	if name, found := unknownGroup(r.Owners, union(src, dst)); found {
		return errorf(ErrOwner, "the filter names group %q, which neither side has", name)
	}
	for i, g := range src {
		owner, decided := r.Owners[g.name]
		if !decided && g.shards > 1 {
			return errorf(ErrOwner, "group %q has %d shards at the source; the route must name an owner, or NoOwner", g.name, g.shards)
		}
		if owner < NoOwner || owner >= g.shards {
			return errorf(ErrOwner, "group %q has %d shards at the source, and no owner %d", g.name, g.shards, owner)
		}
		src[i].owner = owner
	}
	return nil
}

func union(a, b []paging) []paging {
	all := slices.Clone(a)
	for _, g := range b {
		if !slices.ContainsFunc(a, func(h paging) bool { return h.name == g.name }) {
			all = append(all, g)
		}
	}
	return all
}
