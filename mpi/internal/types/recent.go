package types

import (
	"sync/atomic"

	"github.com/rankwire/rankwire/mpi/internal/core"
)

// recent has some objects by the arguments from which they were made. Libraries such as the BLACS make
// and free the same datatype or operator for each message, and get the same object again.
type recent[K comparable, T core.Handled] [1024]atomic.Pointer[made[K, T]]

type made[K comparable, T core.Handled] struct {
	from   K
	object T
}

// add returns an object with a new handle. Some numbers are enough to tell its arguments from most others.
func (r *recent[K, T]) add(table *core.Table[T], from K, numbers [3]int, construct func() T) T {
	const spread = 0x9e3779b97f4a7c15
	slot := &r[((uint64(numbers[0])*spread+uint64(numbers[1]))*spread+uint64(numbers[2]))*spread>>54]
	if known := slot.Load(); known != nil && known.from == from && table.AddAgain(known.object) {
		return known.object
	}
	object := table.Add(construct())
	slot.Store(&made[K, T]{from, object})
	return object
}
