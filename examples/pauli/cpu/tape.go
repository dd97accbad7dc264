package cpu

import (
	"math"

	"github.com/rankwire/rankwire/examples/pauli/program"
)

// A tape records what a stage's operations did to the rows of one shard, so that
// their transposes can be applied to adjoints: the derivatives of the value by
// the rows' coefficients.
//
// It needs no record of truncation. The adjoint of a hole is zero, and stays so in
// reverse until the operation that made the hole, because undoing the birth of a
// term sets its row's adjoint to zero.
type tape struct {
	entries []entry
	hits    []uint32
	values  []float64 // by hit: its coefficient before a rotation that has a Variable, or its factor in a Scale
	edges   []edge
	scratch []float64
}

// An entry gives the lengths of one operation's parts of the lists.
type entry struct {
	step                *step
	kind                program.Kind
	hits, pairs, births int
}

// An edge leads from a hit's position to its partner's, or to its child's row. In
// a Damp it joins two rows. The top bit of to is the sign of the product.
type edge struct{ from, to uint32 }

const signBit = 1 << 31

func (e edge) target() uint32 { return e.to &^ signBit }

func (e edge) signed(x float64) float64 {
	return math.Float64frombits(math.Float64bits(x) ^ uint64(e.to&signBit)<<32)
}

func (t *tape) clear() {
	t.entries, t.hits, t.values, t.edges = t.entries[:0], t.hits[:0], t.values[:0], t.edges[:0]
}

// addPairs starts the entry of a rotation, once its partners are found.
func (t *tape) addPairs(s *shard, st *step) {
	start := len(t.edges)
	t.edges = sized(t.edges, start+len(s.suspects))
	edges, n := t.edges[start:], 0
	for _, k := range s.suspects {
		edges[n] = edge{k, s.mates[k] | st.sign(s.rows[int(s.hits[k])*s.stride+tagWord])}
		if s.mates[k] != k {
			n++
		}
	}
	t.edges = t.edges[:start+n]
	t.entries = append(t.entries, entry{step: st, kind: program.Rotate, hits: len(s.hits), pairs: n})
}

// addRotation completes it.
func (t *tape) addRotation(s *shard, st *step, born []uint32) {
	t.hits = append(t.hits, s.hits...)
	if st.Variable != 0 {
		t.values = append(t.values, s.own...)
	}
	start := len(t.edges)
	t.edges = sized(t.edges, start+len(born))
	edges, rows, hits := t.edges[start:], s.rows, s.hits
	for n, k := range s.parents {
		edges[n] = edge{k, born[n] | st.sign(rows[int(hits[k])*s.stride+tagWord])}
	}
	t.entries[len(t.entries)-1].births = len(born)
}

// addScale records that a channel scaled rows. A nil tape ignores it.
func (t *tape) addScale(s *shard, st *step, rows []uint32) {
	if t == nil {
		return
	}
	t.hits = append(t.hits, rows...)
	for _, i := range rows {
		t.values = append(t.values, st.factor(s.labels[i]))
	}
	t.entries = append(t.entries, entry{step: st, kind: program.Scale, hits: len(rows)})
}

// addFactor records that a diagonal scaled a row.
func (t *tape) addFactor(row uint32, factor float64) {
	if last := len(t.entries) - 1; last < 0 || t.entries[last].kind != program.Scale {
		t.entries = append(t.entries, entry{kind: program.Scale})
	}
	t.entries[len(t.entries)-1].hits++
	t.hits, t.values = append(t.hits, row), append(t.values, factor)
}

// addTransfer records that a Damp added part of one row to another. A nil tape ignores it.
func (t *tape) addTransfer(s *shard, st *step, source, receiver uint32, isNew bool) {
	if t == nil {
		return
	}
	t.edges = append(t.edges, edge{source, receiver | st.sign(s.row(source)[tagWord])})
	e := entry{step: st, kind: program.Damp, pairs: 1}
	if isNew {
		e.pairs, e.births = 0, 1
	}
	t.entries = append(t.entries, e)
}

// pop removes and returns the last n items of a list.
func pop[T any](list *[]T, n int) []T {
	last := (*list)[len(*list)-n:]
	*list = (*list)[:len(*list)-n]
	return last
}

// reverse takes the adjoints from the end of the tape to its start, and adds to
// the derivatives by the rotations' angles.
func (t *tape) reverse(adjoints, derivatives []float64) {
	for len(t.entries) > 0 {
		e := &pop(&t.entries, 1)[0]
		switch e.kind {
		case program.Rotate:
			t.reverseRotation(e, adjoints, derivatives)
		case program.Scale:
			factors := pop(&t.values, e.hits)
			for k, i := range pop(&t.hits, e.hits) {
				adjoints[i] *= factors[k]
			}
		default:
			transfer := pop(&t.edges, 1)[0]
			adjoints[transfer.from] += transfer.signed(e.step.sin * adjoints[transfer.target()])
			if e.births > 0 {
				adjoints[transfer.target()] = 0
			}
		}
	}
}

func (t *tape) reverseRotation(e *entry, adjoints, derivatives []float64) {
	st, hits := e.step, pop(&t.hits, e.hits)
	// across is the adjoint of the term that each hit gave a part to, with that part's sign.
	t.scratch = sized(t.scratch, len(hits))
	across := t.scratch[:len(hits)]
	clear(across)
	for _, birth := range pop(&t.edges, e.births) {
		child := &adjoints[birth.target()]
		across[birth.from], *child = birth.signed(*child), 0
	}
	for _, pair := range pop(&t.edges, e.pairs) {
		across[pair.from] = pair.signed(adjoints[hits[pair.target()]])
		across[pair.target()] = -pair.signed(adjoints[hits[pair.from]])
	}
	cos, sin := st.Cos, st.sin
	if st.Variable == 0 {
		for k, i := range hits {
			adjoints[i] = cos*adjoints[i] + sin*across[k]
		}
		return
	}
	var kept, given float64
	own := pop(&t.values, len(hits))[:len(hits)]
	for k, i := range hits {
		kept += own[k] * adjoints[i]
		given += own[k] * across[k]
		adjoints[i] = cos*adjoints[i] + sin*across[k]
	}
	derivatives[st.Variable-1] += st.sense*cos*given - st.Sin*kept
}
