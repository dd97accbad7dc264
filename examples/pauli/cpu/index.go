package cpu

import (
	"math/bits"
	"slices"
)

// A rowIndex finds a shard's rows by their strings. Only damping needs it, so it is
// built on first use and kept up from then on. A row's hash chooses a group, which is
// searched with one vector comparison; a full group spills into the next.
// A slot is used only once. One whose row has changed no longer matches.
// The assembly reads its fields.
type rowIndex struct {
	valid   bool
	entries int
	counts  []uint8              // by group, which fills from its last slot to its first
	prints  [][groupSlots]uint16 // of the hashes, or 0
	rows    [][groupSlots]uint32
	places  []uint32 // by row: its slot, counted through all groups
}

const (
	groupSlots = 8
	occupied   = 1 << 15 // is set in every print
)

// printOf returns the bits of a hash that tell most of a group's rows apart.
func printOf(hash uint32) uint16 { return uint16(hash>>16) | occupied }

func (x *rowIndex) groupOf(hash uint32) int { return int(hash) & (len(x.prints) - 1) }

func (x *rowIndex) after(group int) int { return (group + 1) & (len(x.prints) - 1) }

func (x *rowIndex) isFull(group int) bool { return x.counts[group] == groupSlots }

// prepare builds the index, unless it is valid.
func (x *rowIndex) prepare(s *shard) {
	if x.valid {
		return
	}
	groups := 1 << bits.Len(uint(len(s.labels)/2))
	x.counts, x.prints, x.rows = sized(x.counts[:0], groups), sized(x.prints[:0], groups), sized(x.rows[:0], groups)
	clear(x.counts)
	clear(x.prints)
	x.entries, x.valid = 0, true
	x.add(s, s.everyRow())
	x.forget(s.holes...)
}

// add notes rows that have new strings. When the index is half full it gives up.
func (x *rowIndex) add(s *shard, rows []uint32) {
	x.entries += len(rows)
	x.valid = x.valid && 2*x.entries <= groupSlots*len(x.prints)
	if x.valid {
		x.places = sized(x.places, len(s.hashes))
		enter(x, s.hashes, rows)
	}
}

// forget spoils the prints of dropped rows. Damping makes the same terms again and
// again, and each would otherwise seem to be there still.
func (x *rowIndex) forget(rows ...uint32) {
	if !x.valid {
		return
	}
	prints, places := x.prints, x.places
	for _, i := range rows {
		prints[places[i]/groupSlots][places[i]%groupSlots] = occupied
	}
}

// mayHave is false only if no row has this hash.
func (x *rowIndex) mayHave(hash uint32) bool {
	group := x.groupOf(hash)
	return x.isFull(group) || slices.Contains(x.prints[group][:], printOf(hash))
}

// find returns the row whose string is that of another row times the step's axis.
func (x *rowIndex) find(s *shard, other uint32, st *step) (row uint32, found bool) {
	hash := s.hashes[other] ^ st.hash
	for group := x.groupOf(hash); ; group = x.after(group) {
		for slot, p := range &x.prints[group] {
			if p != printOf(hash) {
				continue
			}
			if row := x.rows[group][slot]; s.coeffs[row] != 0 && partners(s.row(row), s.row(other), st.change) {
				return row, true
			}
		}
		if !x.isFull(group) {
			return 0, false
		}
	}
}
