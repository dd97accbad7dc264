// Package slots holds the entries of a small cache. A key may lie in any slot of its set, so that
// a few which a program uses in turn do not push each other out.
package slots

const (
	setBits = 3
	// Ways is how many keys stay together, however their hashes collide.
	Ways = 4
)

// Table is the slots. The zero value is empty.
type Table[T any] struct {
	sets [1 << setBits][Ways]*T
	next [1 << setBits]uint8 // the slot that each set gives up next
}

func setOf(key uint64) uint64 { return key * 0x9e3779b97f4a7c15 >> (64 - setBits) }

// Of returns the slots in which the entry of a key may be.
func (t *Table[T]) Of(key uint64) *[Ways]*T { return &t.sets[setOf(key)] }

// Victim returns the slot for a key's new entry: the oldest of its set.
func (t *Table[T]) Victim(key uint64) **T {
	set := setOf(key)
	oldest := t.next[set]
	t.next[set] = (oldest + 1) % Ways
	return &t.sets[set][oldest]
}
