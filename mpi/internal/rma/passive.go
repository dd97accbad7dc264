package rma

import (
	"cmp"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	exclusiveLock = abi.Named("MPI_LOCK_EXCLUSIVE")
	sharedLock    = abi.Named("MPI_LOCK_SHARED")
)

//mpi:call MPI_Win_lock
func lock(kind int, target abi.Rank, assertions int, w *Win) (err error) {
	if kind != exclusiveLock.Value && kind != sharedLock.Value {
		abi.Refuse(errLockType, "the lock type %d is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED", kind)
	}
	checkAssertions(assertions)
	if target == abi.ProcNull {
		return nil
	}
	rank, outcome := w.member(target), held
	w.beginLock(rank)
	switch {
	case assertions&noCheck.Value != 0:
		outcome = open
		w.engine.Sync()
	case kind == exclusiveLock.Value:
		err = w.engine.Lock(core.Forever, rank)
	default:
		err = w.engine.LockSharedSoon(core.Forever, rank)
	}
	if err != nil {
		w.endLock(rank)
		return classified(err)
	}
	w.targets[rank].standing.set(outcome)
	return nil
}

func (w *Win) beginLock(rank int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.access.get() == locked && w.targets[rank].standing.get() != closed {
		abi.Refuse(errSync, "this rank has locked rank %d already", rank)
	}
	w.begin(locked)
	w.targets[rank].standing.set(locking)
	w.locks++
}

func (w *Win) endLock(rank int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.targets[rank].standing.set(closed)
	w.locks--
	if w.locks == 0 {
		w.access.set(noEpoch)
	}
}

//mpi:call MPI_Win_unlock
func unlock(target abi.Rank, w *Win) (err error) {
	if target == abi.ProcNull {
		return nil
	}
	rank := w.member(target)
	switch s := w.targets[rank].standing.get(); {
	case w.access.get() != locked || s < open:
		abi.Refuse(errSync, "MPI_Win_lock has not locked rank %d", rank)
	case s == held:
		err = w.engine.Unlock(core.Forever, rank)
	default:
		err = w.engine.Flush(core.Forever, rank)
	}
	w.endLock(rank)
	return classified(err)
}

// MPI_Win_lock_all locks only the parts that the program can reach with loads and stores. The first
// access to any other locks that.
//
//mpi:call MPI_Win_lock_all
func lockAll(assertions int, w *Win) (err error) {
	checkAssertions(assertions)
	if assertions&noCheck.Value != 0 {
		w.beginLockAll(lockedAllUnchecked)
		w.engine.Sync()
		return nil
	}
	w.beginLockAll(lockedAll)
	if !w.revealed.Load() {
		return classified(w.lockLate(w.rank()))
	}
	for rank := range w.targets {
		if err == nil && (rank == w.rank() || len(w.visible(rank)) > 0) {
			err = w.lockLate(rank)
		}
	}
	return classified(err)
}

func (w *Win) beginLockAll(e epoch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.begin(e)
}

// lockLate takes one of the locks of MPI_Win_lock_all, unless another thread has.
func (w *Win) lockLate(rank int) error {
	t := &w.targets[rank]
	t.opening.Lock()
	defer t.opening.Unlock()
	if t.standing.get() == held {
		return nil
	}
	if err := w.engine.LockSharedSoon(core.Forever, rank); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reached = append(w.reached, rank)
	t.standing.set(held)
	return nil
}

//mpi:call MPI_Win_unlock_all
func unlockAll(w *Win) error {
	if w.access.get() < lockedAll {
		abi.Refuse(errSync, "MPI_Win_lock_all has not opened an epoch")
	}
	err := w.engine.FlushAll(core.Forever)
	for _, rank := range w.reached {
		err = cmp.Or(err, w.engine.Unlock(core.Forever, rank))
		w.targets[rank].standing.set(closed)
	}
	w.reached = w.reached[:0]
	w.access.set(noEpoch)
	return classified(err)
}

func (w *Win) checkPassive() {
	if w.access.get() < locked {
		abi.Refuse(errSync, "a flush needs an epoch of MPI_Win_lock or MPI_Win_lock_all")
	}
}

// flushable returns the rank of a target that is locked, or engine.NoRank for MPI_PROC_NULL.
func (w *Win) flushable(target abi.Rank) int {
	rank := w.member(target)
	if target != abi.ProcNull {
		w.checkPassive()
		if w.access.get() == locked && w.targets[rank].standing.get() < open {
			abi.Refuse(errSync, "MPI_Win_lock has not locked rank %d", rank)
		}
	}
	return rank
}

//mpi:call MPI_Win_flush
func flush(target abi.Rank, w *Win) error {
	return classified(w.engine.Flush(core.Forever, w.flushable(target)))
}

//mpi:call MPI_Win_flush_local
func flushLocal(target abi.Rank, w *Win) error {
	return classified(w.engine.FlushLocal(core.Forever, w.flushable(target)))
}

//mpi:call MPI_Win_flush_all
func flushAll(w *Win) error {
	w.checkPassive()
	return classified(w.engine.FlushAll(core.Forever))
}

//mpi:call MPI_Win_flush_local_all
func flushLocalAll(w *Win) error {
	w.checkPassive()
	return classified(w.engine.FlushLocalAll(core.Forever))
}

//mpi:call MPI_Win_sync
func synchronize(w *Win) { w.engine.Sync() }
