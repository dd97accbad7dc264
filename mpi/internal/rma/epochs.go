package rma

import (
	"sync/atomic"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// epochs is where a rank stands in a window's synchronization. Accesses only read it, and so take no lock.
type epochs struct {
	targets []target // by rank
	access  state[epoch]
	fence   state[fencing]

	// mu guards the changes of access, and what follows. No call waits while it holds it.
	mu core.Mutex
	// reached has the targets that MPI_Win_start names, or that MPI_Win_lock_all has locked so far.
	reached []int
	locks   int // of MPI_Win_lock
	exposure
	ranks map[int]int // by world rank, once a group has needed them
}

// state is a value that other threads may change.
type state[T ~uint32] struct{ word atomic.Uint32 }

func (s *state[T]) get() T      { return T(s.word.Load()) }
func (s *state[T]) set(value T) { s.word.Store(uint32(value)) }

// epoch is the call that has opened an access epoch, apart from a fence.
type epoch uint32

const (
	noEpoch epoch = iota
	started
	locked
	lockedAll
	lockedAllUnchecked // with MPI_MODE_NOCHECK
)

// openers and closers name the calls at the ends of each.
var (
	openers = [...]string{started: "MPI_Win_start", locked: "MPI_Win_lock", lockedAll: "MPI_Win_lock_all", lockedAllUnchecked: "MPI_Win_lock_all"}
	closers = [...]string{started: "MPI_Win_complete", locked: "MPI_Win_unlock", lockedAll: "MPI_Win_unlock_all", lockedAllUnchecked: "MPI_Win_unlock_all"}
)

// fencing is what has happened since the last fence. One opens an epoch only if an access follows it.
type fencing uint32

const (
	unfenced fencing = iota
	fenced
	accessed
)

// target is where a rank stands with one member.
type target struct {
	standing state[standing]
	// opening makes one thread open the member at its first access, and the others wait for that.
	opening core.Mutex
}

type standing uint32

// The standings from open on allow accesses.
const (
	closed   standing = iota
	unposted          // MPI_Win_start has named it, and its post has yet to be received
	locking
	open // with no lock
	held
)

// admit returns when a member may be accessed, and refuses if no epoch allows that.
func (w *Win) admit(rank int) error {
	if w.targets[rank].standing.get() >= open {
		return nil
	}
	switch e := w.access.get(); {
	case e == lockedAllUnchecked:
	case e == lockedAll:
		return w.lockLate(rank)
	case e == started && w.targets[rank].standing.get() != closed:
		return w.awaitPost(rank)
	case e != noEpoch:
		abi.Refuse(errSync, "the epoch of %s does not include rank %d", openers[e], rank)
	case w.fence.get() == unfenced:
		abi.Refuse(errSync, "no epoch is open; call MPI_Win_fence, MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all first")
	case w.fence.get() == fenced:
		w.fence.set(accessed)
	}
	return nil
}

// begin opens an access epoch, and refuses if another is open. Only locks of single members can overlap.
// The caller holds mu.
func (w *Win) begin(e epoch) {
	switch current := w.access.get(); {
	case current != noEpoch && (current != locked || e != locked):
		panic(unfinished(current))
	case w.fence.get() == accessed:
		abi.Refuse(errSync, "accesses since the last MPI_Win_fence are unfinished; call it again first")
	}
	w.access.set(e)
}

func unfinished(e epoch) error {
	return abi.Errorf(errSync, "the epoch of %s is still open; call %s first", openers[e], closers[e])
}

// checkNoEpoch returns an error if an epoch is open that a fence does not end.
func (w *Win) checkNoEpoch() error {
	if e := w.access.get(); e != noEpoch {
		return unfinished(e)
	}
	if w.exposed.Load() {
		return errExposed()
	}
	return nil
}

var (
	noCheck   = abi.Named("MPI_MODE_NOCHECK")
	noStore   = abi.Named("MPI_MODE_NOSTORE")
	noPut     = abi.Named("MPI_MODE_NOPUT")
	noPrecede = abi.Named("MPI_MODE_NOPRECEDE")
	noSucceed = abi.Named("MPI_MODE_NOSUCCEED")
)

// checkAssertions lets pass those that are meant for another call, as MPICH mostly does.
func checkAssertions(assertions int) {
	if assertions&^(noCheck.Value|noStore.Value|noPut.Value|noPrecede.Value|noSucceed.Value) != 0 {
		abi.Refuse(errAssert, "the assertion %d is no sum of the MPI_MODE_NO constants", assertions)
	}
}

//mpi:call MPI_Win_fence
func fence(assertions int, w *Win) error {
	checkAssertions(assertions)
	if err := w.checkNoEpoch(); err != nil {
		return err
	}
	if assertions&noSucceed.Value == 0 {
		w.fence.set(fenced)
	} else {
		w.fence.set(unfenced)
	}
	return classified(call.Fence(core.Forever, w.engine))
}
