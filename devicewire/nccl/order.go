package nccl

import (
	"cmp"
	"slices"
	"sync"
)

// NCCL promises progress only if kernels of different communicators run one at a
// time on each GPU, in an order that all ranks share. Otherwise two ranks can each
// run a kernel that waits for one which the other has not started.
//
// The wire makes every launch wait, on the device, for the GPU's previous one.
// For ordinary groups the order is that of the calls, which come from one
// goroutine. Concurrent groups find an order by Skeen's algorithm: each rank of a
// launch proposes the next tick of its GPU's logical clock, the launch takes the
// largest proposal, and a GPU launches in order of that time. A proposal can only
// grow, so an agreed launch that is first in the queue stays first. The earliest
// unfinished launch is then first on all its GPUs, and so cannot be stuck.

// A ticket is a launch's place in a queue.
type ticket struct {
	time   uint64
	tie    uint64 // of the communicator, so alike on all ranks
	agreed bool
	called bool          // turn has been signalled
	turn   chan struct{} // of capacity 1
}

// A launchQueue orders the launches of one GPU's Concurrent groups.
type launchQueue struct {
	mu      sync.Mutex
	clock   uint64
	tickets []*ticket
}

// propose adds t, and returns the time to propose to the launch's other ranks.
// All of them must be about to do the same, because t holds up later tickets.
func (q *launchQueue) propose(t *ticket) uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.clock++
	t.time, t.agreed, t.called = q.clock, false, false
	q.tickets = append(q.tickets, t)
	return t.time
}

// agree gives t the largest of the ranks' proposals. Then t.turn says when to launch.
func (q *launchQueue) agree(t *ticket, time uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.time, t.agreed = time, true
	q.clock = max(q.clock, time)
	q.callFirst()
}

// remove ends t's launch, or gives it up.
func (q *launchQueue) remove(t *ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tickets = slices.DeleteFunc(q.tickets, func(other *ticket) bool { return other == t })
	select {
	case <-t.turn:
	default:
	}
	q.callFirst()
}

func (q *launchQueue) callFirst() {
	if len(q.tickets) == 0 {
		return
	}
	first := slices.MinFunc(q.tickets, func(a, b *ticket) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.tie, b.tie)) })
	if first.agreed && !first.called {
		first.called = true
		first.turn <- struct{}{}
	}
}
