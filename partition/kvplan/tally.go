package kvplan

// A Tally follows the steps of one request on one edge, and tells whether they
// fill each position of each field exactly once.
type Tally struct {
	edge   *Edge
	fields []filling
}

type filling struct {
	positions interval // of the source blocks that hold wanted tokens
	filled    int
	seen      []bool // from positions.lo on; nil until a selection fills some
}

// NewTally starts a tally for the request whose destination manifest is dst. It
// checks dst as [Edge.Plan] does.
func (e *Edge) NewTally(dst Manifest) (*Tally, error) {
	if err := e.checkDestination(dst); err != nil {
		return nil, err
	}
	t := &Tally{e, make([]filling, len(e.fields))}
	for i, f := range e.fields {
		g := e.groups[f.group]
		t.fields[i].positions = g.src.positions(g.dst.tokens(dst[g.dst.name]))
	}
	return t, nil
}

// Add counts a step that was planned on the tally's edge and manifest. A step
// that repeats part of an earlier one is ErrOverlap. After an error the tally is
// of no more use.
func (t *Tally) Add(s Step) error {
	if len(s.fields) > 0 && s.plan.edge != t.edge {
		return errorf(ErrLayout, "the step was planned on another edge")
	}
	for _, i := range s.fields {
		field, f := &t.edge.fields[i], &t.fields[i]
		pages := &s.plan.groups[field.group]
		if pages.all && f.filled > 0 {
			return errorf(ErrOverlap, "field %q is in two steps", field.name)
		}
		if pages.all {
			f.filled = f.positions.len()
		}
		for _, p := range pages.positions {
			if p < f.positions.lo {
				continue
			}
			if f.seen == nil {
				f.seen = make([]bool, f.positions.len())
			}
			if p >= f.positions.hi {
				return errorf(ErrPosition, "field %q: position %d is selected, and the manifest has %d", field.name, p, f.positions.hi)
			}
			if f.seen[p-f.positions.lo] || f.filled == f.positions.len() {
				return errorf(ErrOverlap, "position %d of field %q is in two steps", p, field.name)
			}
			f.seen[p-f.positions.lo] = true
			f.filled++
		}
	}
	return nil
}

// Complete reports, as ErrIncomplete, the first field that the steps so far
// have not filled.
func (t *Tally) Complete() error {
	for i, f := range t.fields {
		if f.filled < f.positions.len() {
			return errorf(ErrIncomplete, "the steps hold %d of the %d blocks of field %q", f.filled, f.positions.len(), t.edge.fields[i].name)
		}
	}
	return nil
}
