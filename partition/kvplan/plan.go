package kvplan

import (
	"encoding/json"
	"slices"
)

// A Plan is a request, or one selection of it, on an edge.
type Plan struct {
	edge   *Edge
	groups []planGroup
}

type planGroup struct {
	whole, cut Grid  // pages only: those copied whole, and those copied by token
	positions  []int // the selected source positions
	all        bool  // every position is selected
}

// Plan translates a request's blocks to pages. It copies the tokens that the
// destination's manifest holds. In each group that the edge carries, the source's
// must end at the same token and start no later. The plan keeps nothing of them.
func (e *Edge) Plan(src, dst Manifest) (*Plan, error) {
	if err := src.check(e.src, "the source"); err != nil {
		return nil, err
	}
	if err := e.checkDestination(dst); err != nil {
		return nil, err
	}
	p := &Plan{e, make([]planGroup, len(e.groups))}
	for i, g := range e.groups {
		from, to := src[g.src.name], dst[g.dst.name]
		if err := g.checkTables(from, to); err != nil {
			return nil, err
		}
		wanted := g.dst.tokens(to)
		held, needed := g.src.positions(g.src.tokens(from)), g.src.positions(wanted)
		p.groups[i].all = true
		p.groups[i].reserve(&g, needed.len())
		for position := needed.lo; position < needed.hi; position++ {
			p.groups[i].place(&g, from.Blocks[position-held.lo], position, to.Blocks, wanted)
		}
	}
	return p, nil
}

// checkTables reports whether the source holds the tokens that the destination wants.
func (g *edgeGroup) checkTables(from, to Table) error {
	held, wanted := g.src.tokens(from), g.dst.tokens(to)
	switch {
	case g.src.blockTokens == 0 && held != wanted:
		return errorf(ErrManifest, "group %q has %d blocks at the source and %d at the destination", g.src.name, held.hi, wanted.hi)
	case held.hi != wanted.hi || held.lo > wanted.lo:
		return errorf(ErrManifest, "group %q has tokens %d up to %d at the source and %d up to %d at the destination; they must end together, and the source may not start later (after a prefix-cache hit, set FirstToken)",
			g.src.name, held.lo, held.hi, wanted.lo, wanted.hi)
	case g.byPage && held.lo%g.src.unit() != 0:
		// The rows before the source's first token would replace cached ones.
		return errorf(ErrManifest, "group %q is copied by the page, so the source's manifest cannot start within a block, at token %d", g.src.name, held.lo)
	}
	return nil
}

// PlanSelection is [Edge.Plan] for the source blocks that are ready. It plans
// nothing for a group that the selection leaves out.
func (e *Edge) PlanSelection(src Selection, dst Manifest) (*Plan, error) {
	if name, found := unknownGroup(src, e.src); found {
		return nil, errorf(ErrManifest, "the selection lists group %q, which the source contract lacks", name)
	}
	if err := e.checkDestination(dst); err != nil {
		return nil, err
	}
	p := &Plan{e, make([]planGroup, len(e.groups))}
	for i, g := range e.groups {
		ready, to := src[g.src.name], dst[g.dst.name]
		wanted := g.dst.tokens(to)
		if err := ready.check(g.src, g.src.positions(wanted).hi); err != nil {
			return nil, err
		}
		p.groups[i].positions = slices.Clone(ready.Positions)
		p.groups[i].reserve(&g, len(ready.Blocks))
		for k, block := range ready.Blocks {
			p.groups[i].place(&g, block, ready.Positions[k], to.Blocks, wanted)
		}
	}
	return p, nil
}

func (r Ready) check(g paging, positions int) error {
	if len(r.Blocks) != len(r.Positions) {
		return errorf(ErrManifest, "group %q: the selection has %d blocks and %d positions", g.name, len(r.Blocks), len(r.Positions))
	}
	for _, p := range r.Positions {
		if p < 0 || p >= positions {
			return errorf(ErrPosition, "group %q: position %d is selected, and the manifest has %d", g.name, p, positions)
		}
	}
	if p, found := repeated(r.Positions); found {
		return errorf(ErrOverlap, "group %q: position %d is selected twice", g.name, p)
	}
	return g.checkBlocks(r.Blocks, "the source")
}

// reserve makes room for the whole pages of some source blocks.
func (p *planGroup) reserve(g *edgeGroup, blocks int) {
	if g.src.blockTokens == g.dst.blockTokens {
		p.whole.SrcPages, p.whole.DstPages = make([]int, 0, blocks), make([]int, 0, blocks)
	}
}

// place adds the pages that the source block at a position fills, among the
// destination's blocks, which hold the wanted tokens.
func (p *planGroup) place(g *edgeGroup, block, position int, blocks []int, wanted interval) {
	srcPage, carried := g.src.page(block)
	if !carried {
		return
	}
	srcSize, dstSize := g.src.unit(), g.dst.unit()
	first, skipped := position*srcSize, 0
	if wanted.lo > 0 {
		skipped = wanted.lo / dstSize
	}
	end := min(first+srcSize, wanted.hi)
	for token := max(first, wanted.lo); token < end; {
		w := Window{SrcRow: token - first, DstRow: token % dstSize}
		w.Rows = min(end-token, dstSize-w.DstRow)
		dstPage, owned := g.dst.page(blocks[token/dstSize-skipped])
		token += w.Rows
		if !owned {
			continue
		}
		grid := &p.whole
		if g.perToken && (srcSize != dstSize || w.Rows < srcSize) {
			grid = &p.cut
			grid.Windows = append(grid.Windows, w)
		}
		grid.SrcPages, grid.DstPages = append(grid.SrcPages, srcPage), append(grid.DstPages, dstPage)
	}
}

// All returns the step that holds every field.
func (p *Plan) All() Step {
	fields := make([]int, len(p.edge.fields))
	for i := range fields {
		fields[i] = i
	}
	return p.step(fields)
}

// Step returns the step for some fields, taken once each and in sorted order.
// Fields that are not on the route add nothing; a name that neither contract has
// is ErrUnknownField.
func (p *Plan) Step(fields ...string) (Step, error) {
	var chosen []int
	for _, name := range fields {
		i, known := p.edge.byName[name]
		if !known {
			return Step{}, errorf(ErrUnknownField, "neither side has a field %q", name)
		}
		if i != offRoute {
			chosen = append(chosen, i)
		}
	}
	slices.Sort(chosen)
	return p.step(slices.Compact(chosen)), nil
}

func (p *Plan) step(fields []int) Step {
	type forms struct{ spans, strided, cut []Copy }
	copies := make([]forms, len(p.groups))
	for _, i := range fields {
		f := &p.edge.fields[i]
		c, pages := &copies[f.group], &p.groups[f.group]
		if len(pages.whole.SrcPages) > 0 {
			c.spans, c.strided = append(c.spans, f.spans...), append(c.strided, f.strided...)
		}
		if len(pages.cut.SrcPages) > 0 {
			c.cut = append(c.cut, f.cut...)
		}
	}
	s := Step{plan: p, fields: fields}
	for i, g := range p.groups {
		add := func(list *[]Grid, pages Grid, copies []Copy) {
			if len(copies) > 0 {
				pages.Group, pages.Copies = p.edge.groups[i].src.name, copies
				*list = append(*list, pages)
			}
		}
		add(&s.Grids, g.whole, copies[i].spans)
		add(&s.Strided, g.whole, copies[i].strided)
		add(&s.Strided, g.cut, copies[i].cut)
	}
	return s
}

// Bytes returns how many bytes the whole plan copies.
func (p *Plan) Bytes() int { return p.All().Bytes() }

// Pieces returns in how many spans the whole plan copies them.
func (p *Plan) Pieces() int { return p.All().Pieces() }

// MarshalJSON writes the step that holds every field.
func (p *Plan) MarshalJSON() ([]byte, error) { return json.Marshal(p.All()) }
