// Package slots holds the entries of a small cache. A key may lie in any of a few slots, so that
// two which a program uses in turn do not push each other out.
package slots

const (
	homeBits = 5
	// Ways is how many keys stay together, however their hashes collide.
	Ways = 4
)

// Table is the slots. The zero value is empty.
type Table[T any] struct {
	slots [1<<homeBits + Ways - 1]*T
	turn  uint
}

// Of returns the slots in which the entry of a key may be.
func (t *Table[T]) Of(key uint64) *[Ways]*T {
	return (*[Ways]*T)(t.slots[key*0x9e3779b97f4a7c15>>(64-homeBits):])
}

// Victim returns the slot for a key's new entry: one that is nil, or else each in turn.
func (t *Table[T]) Victim(key uint64) **T {
	ways := t.Of(key)
	for i := range ways {
		if ways[i] == nil {
			return &ways[i]
		}
	}
	t.turn++
	return &ways[t.turn%Ways]
}
