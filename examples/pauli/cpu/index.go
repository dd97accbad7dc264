package cpu

import (
	"math/bits"
	"slices"
)

// A rowIndex finds a shard's rows by their strings. Only damping needs it, so it is
// built on first use and kept up from then on. A row's tag chooses a group, which is
// searched with one vector comparison; a full group spills into the next.
// Entries are never removed: one whose row has been dropped or reused no longer matches.
// The assembly reads its fields.
type rowIndex struct {
	valid   bool
	entries int
	counts  []uint8              // by group, which fills from its last slot to its first
	prints  [][groupSlots]uint16 // of the tags, or 0
	rows    [][groupSlots]uint32
	tags    []uint32 // scratch
}

const (
	groupSlots = 8
	occupied   = 1 << 15 // is set in every print
)

// printOf returns the bits of a tag that tell most of a group's rows apart.
func printOf(tag uint32) uint16 { return uint16(tag>>16) | occupied }

func (x *rowIndex) groupOf(tag uint32) int { return int(tag>>1) & (len(x.prints) - 1) }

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
}

// add notes rows that have new strings. When the index is half full it gives up.
func (x *rowIndex) add(s *shard, rows []uint32) {
	x.entries += len(rows)
	x.valid = x.valid && 2*x.entries <= groupSlots*len(x.prints)
	if x.valid {
		x.tags = sized(x.tags, len(rows))
		gatherTags(x.tags, s.rows, s.stride, rows)
		x.enter(rows)
	}
}

func gatherTags(tags []uint32, rows []uint64, stride int, chosen []uint32) {
	for k, i := range chosen {
		tags[k] = uint32(rows[int(i)*stride+tagWord])
	}
}

// enter adds rows whose tags have been gathered.
func (x *rowIndex) enter(rows []uint32) {
	counts := x.counts
	prints, members, mask := x.prints[:len(counts)], x.rows[:len(counts)], len(counts)-1
	for k, tag := range x.tags[:len(rows)] {
		group := int(tag>>1) & mask
		for counts[group] == groupSlots {
			group = (group + 1) & mask
		}
		slot := ^counts[group] % groupSlots
		counts[group]++
		prints[group][slot], members[group][slot] = printOf(tag), rows[k]
	}
}

// mayHave is false only if no row has the hash in this tag.
func (x *rowIndex) mayHave(tag uint32) bool {
	group := x.groupOf(tag)
	return x.isFull(group) || slices.Contains(x.prints[group][:], printOf(tag))
}

// find returns the row whose string is that of another row times an axis.
func (x *rowIndex) find(s *shard, other, change []uint64) (row uint32, found bool) {
	tag := uint32(other[tagWord] ^ change[tagWord])
	for group := x.groupOf(tag); ; group = x.after(group) {
		for slot, p := range &x.prints[group] {
			if p != printOf(tag) {
				continue
			}
			if row := x.rows[group][slot]; s.row(row)[coeffWord] != 0 && partners(s.row(row), other, change) {
				return row, true
			}
		}
		if !x.isFull(group) {
			return 0, false
		}
	}
}
