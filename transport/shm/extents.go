package shm

import (
	"slices"

	"github.com/rankwire/rankwire/internal/memory"
)

// extent is a range of a rank's region of the file.
type extent struct{ at, n int }

// extents is a free list: ascending, and never adjacent.
type extents []extent

// take removes the lowest n bytes that are aligned as a buffer of that size is.
func (free *extents) take(n int) (at int, ok bool) {
	for i, e := range *free {
		at = e.at + -e.at&(memory.Alignment(n)-1)
		if end := e.at + e.n; at+n <= end {
			*free = slices.Delete(*free, i, i+1)
			free.give(extent{e.at, at - e.at})
			free.give(extent{at + n, end - at - n})
			return at, true
		}
	}
	return 0, false
}

// give adds an extent, and joins it with its neighbours.
func (free *extents) give(e extent) {
	if e.n == 0 {
		return
	}
	i, _ := slices.BinarySearchFunc(*free, e.at, func(e extent, at int) int { return e.at - at })
	list := slices.Insert(*free, i, e)
	for _, left := range []int{i, i - 1} {
		if left >= 0 && left+1 < len(list) && list[left].at+list[left].n == list[left+1].at {
			list[left].n += list[left+1].n
			list = slices.Delete(list, left+1, left+2)
		}
	}
	*free = list
}
