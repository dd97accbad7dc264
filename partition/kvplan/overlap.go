package kvplan

import "slices"

// An alias is a pair of destination fields of different groups that lie in the
// same memory. Only the distance between them is kept, so that one alias stands
// for all layers that are laid out alike.
type alias struct {
	groups [2]int
	combs  [2]comb
	fields [2]string
}

// findAliases refuses fields of one group that share bytes, and returns where
// different groups do.
func findAliases(c Contract) ([]alias, error) {
	var combs []comb
	var members []member
	for i, g := range c.Groups {
		for _, f := range g.Fields {
			combs, members = append(combs, f.comb(g.Pages)), append(members, member{f, i})
		}
	}
	var aliases []alias
	seen := map[alias]bool{}
	for i, j := range clashes(combs) {
		a, b := members[i], members[j]
		if a.group == b.group {
			return nil, errorf(ErrOverlap, "destination fields %q and %q of group %q share bytes", a.Name, b.Name, c.Groups[a.group].Name)
		}
		pair := alias{groups: [2]int{a.group, b.group}, combs: [2]comb{
			{width: a.Bytes, stride: a.PageStride},
			{start: b.Offset - a.Offset, width: b.Bytes, stride: b.PageStride},
		}}
		if !seen[pair] {
			seen[pair] = true
			pair.fields = [2]string{a.Name, b.Name}
			aliases = append(aliases, pair)
		}
	}
	return aliases, nil
}

// checkDestination reports whether m is valid and claims no byte twice.
func (e *Edge) checkDestination(m Manifest) error {
	if err := m.check(e.dst, "the destination"); err != nil {
		return err
	}
	pages := make([][]int, len(e.dst))
	for i, g := range e.dst {
		blocks := m[g.name].Blocks
		if block, found := repeated(blocks); found {
			return errorf(ErrOverlap, "group %q: the destination manifest lists block %d twice", g.name, block)
		}
		if len(e.aliases) == 0 {
			continue
		}
		for _, b := range blocks {
			if page, held := g.page(b); held {
				pages[i] = append(pages[i], page)
			}
		}
		slices.Sort(pages[i])
	}
	for _, a := range e.aliases {
		p, q := pages[a.groups[0]], pages[a.groups[1]]
		for len(p) > 0 && len(q) > 0 {
			x, y := p[0]*a.combs[0].stride, a.combs[1].start+q[0]*a.combs[1].stride
			switch {
			case x+a.combs[0].width <= y:
				p = p[1:]
			case y+a.combs[1].width <= x:
				q = q[1:]
			default:
				return errorf(ErrOverlap, "destination page %d of field %q and page %d of field %q share bytes", p[0], a.fields[0], q[0], a.fields[1])
			}
		}
	}
	return nil
}

// Disjoint reports, as ErrOverlap, two edges into one destination that would
// write the same byte. Edges that carry different owners of a group never do.
func Disjoint(edges ...*Edge) error {
	type writer struct {
		edge  *Edge
		field *edgeField
	}
	type target struct {
		rank  int
		field string
	}
	var combs []comb
	var writers []writer
	spaces := map[target]int{}
	for _, e := range edges {
		for i := range e.fields {
			f := &e.fields[i]
			space, known := spaces[target{e.to, f.name}]
			if !known {
				space = len(spaces)
				spaces[target{e.to, f.name}] = space
			}
			for _, c := range f.writes {
				c.space = space
				combs, writers = append(combs, c), append(writers, writer{e, f})
			}
		}
	}
	for i, j := range clashes(combs) {
		a, b := writers[i], writers[j]
		x, y := a.edge.groups[a.field.group].src, b.edge.groups[b.field.group].src
		if x.shards != y.shards || x.owner == y.owner {
			return errorf(ErrOverlap, "field %q: the routes from ranks %d and %d write the same bytes of rank %d", a.field.name, a.edge.from, b.edge.from, a.edge.to)
		}
	}
	return nil
}
