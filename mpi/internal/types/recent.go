package types

import (
	"hash/maphash"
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

var seed = maphash.MakeSeed()

// add returns an object with a new handle.
func (r *recent[K, T]) add(table *core.Table[T], from K, construct func() T) T {
	slot := &r[maphash.Comparable(seed, from)%uint64(len(r))]
	if known := slot.Load(); known != nil && known.from == from && table.AddAgain(known.object) {
		return known.object
	}
	object := table.Add(construct())
	slot.Store(&made[K, T]{from, object})
	return object
}
