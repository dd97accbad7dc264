package rma

import (
	"cmp"
	"sync/atomic"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// A post and a complete are empty messages on the window's communicator. They are sent even under
// MPI_MODE_NOCHECK, so a program that asserts it on one side only still works.
const (
	postTag = iota
	completeTag
)

func notice(rank, tag int) engine.Route {
	return engine.Route{Type: datatype.Bytes, Peer: rank, Tag: tag}
}

// exposure is the epoch that MPI_Win_post opens.
type exposure struct {
	exposed atomic.Bool
	notices []engine.Request // that have yet to end
}

func errExposed() error {
	return abi.Errorf(errSync, "the epoch of MPI_Win_post is still open; call MPI_Win_wait first")
}

// checkGroup refuses a group with ranks outside the window, and sees to it that ranks has all others.
// The caller holds mu.
func (w *Win) checkGroup(g *core.Group) {
	if w.ranks == nil {
		w.ranks = make(map[int]int, len(w.targets))
		for rank, member := range w.engine.Comm().Members() {
			w.ranks[member] = rank
		}
	}
	for i, member := range g.Members {
		if _, found := w.ranks[member]; !found {
			abi.Refuse(abi.ErrGroup, "rank %d of the group is not in the window", i)
		}
	}
}

//mpi:call MPI_Win_post
func post(g *core.Group, assertions int, w *Win) error {
	checkAssertions(assertions)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.checkGroup(g)
	if w.exposed.Swap(true) {
		return errExposed()
	}
	c := w.engine.Comm()
	for _, member := range g.Members {
		w.notices = append(w.notices, c.Irecv(nil, notice(w.ranks[member], completeTag), nil))
		w.notices = append(w.notices, c.Isend(nil, notice(w.ranks[member], postTag)))
	}
	return nil
}

// MPI_Win_start does not wait: the first access to each target waits for its post.
//
//mpi:call MPI_Win_start
func start(g *core.Group, assertions int, w *Win) {
	checkAssertions(assertions)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.checkGroup(g)
	w.begin(started)
	for _, member := range g.Members {
		w.reached = append(w.reached, w.ranks[member])
		w.targets[w.ranks[member]].standing.set(unposted)
	}
}

func (w *Win) awaitPost(rank int) error {
	t := &w.targets[rank]
	t.opening.Lock()
	defer t.opening.Unlock()
	if t.standing.get() != unposted {
		return nil
	}
	_, err := w.engine.Comm().Recv(core.Forever, nil, notice(rank, postTag), nil)
	if err == nil {
		t.standing.set(open)
	}
	return err
}

//mpi:call MPI_Win_complete
func complete(w *Win) error {
	if w.access.get() != started {
		abi.Refuse(errSync, "MPI_Win_start has not opened an epoch")
	}
	err := w.engine.FlushAll(core.Forever)
	// The targets that have posted go first, so that none of them waits for a late one.
	for _, due := range [...]standing{open, unposted} {
		for _, rank := range w.reached {
			if w.targets[rank].standing.get() == due {
				err = cmp.Or(err, w.completeTarget(rank))
			}
		}
	}
	w.reached = w.reached[:0]
	w.access.set(noEpoch)
	return classified(err)
}

func (w *Win) completeTarget(rank int) error {
	err := w.awaitPost(rank)
	w.targets[rank].standing.set(closed)
	if err != nil {
		return err
	}
	return w.engine.Comm().Send(core.Forever, nil, notice(rank, completeTag))
}

func (w *Win) checkExposed() {
	if !w.exposed.Load() {
		abi.Refuse(errSync, "MPI_Win_post has not opened an epoch")
	}
}

//mpi:call MPI_Win_wait
func wait(w *Win) error {
	w.checkExposed()
	err := engine.WaitAll(core.Forever, w.notices, nil)
	w.notices = w.notices[:0]
	w.exposed.Store(false)
	return classified(err)
}

//mpi:call MPI_Win_test
func test(w *Win, ended abi.Out) error {
	w.checkExposed()
	for last := len(w.notices) - 1; last >= 0; last-- {
		_, done, err := w.notices[last].Test()
		if !done {
			ended.SetFlag(false)
			return nil
		}
		w.notices = w.notices[:last]
		if err != nil {
			return classified(err)
		}
	}
	ended.SetFlag(true)
	w.exposed.Store(false)
	return nil
}
