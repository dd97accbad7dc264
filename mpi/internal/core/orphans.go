package core

import (
	"slices"

	"github.com/rankwire/rankwire/internal/engine"
)

// orphans are the requests that the program has freed while they were active. They end by themselves,
// and are recycled whenever their number has doubled.
var orphans struct {
	Mutex
	list  []*Request
	sweep int
}

// Free gives up the program's handle of a request.
func (r *Request) Free() error {
	if !r.active || r.Test(false) {
		return r.retire()
	}
	orphans.Lock()
	orphans.list = append(orphans.list, r)
	due := len(orphans.list) > orphans.sweep
	orphans.Unlock()
	if due {
		sweepOrphans()
	}
	return nil
}

// retire recycles a request that nobody will complete. MPI makes its error fatal.
func (r *Request) retire() error {
	if r.active && r.err != nil {
		Fail(r.err)
	}
	return r.recycle()
}

// sweepOrphans recycles the freed requests that have ended.
func sweepOrphans() {
	orphans.Lock()
	list := orphans.list
	orphans.list = nil
	orphans.Unlock()
	list = slices.DeleteFunc(list, func(r *Request) bool {
		ended := r.Test(false)
		if ended {
			_ = r.retire() // no call is left to return it
		}
		return ended
	})
	orphans.Lock()
	orphans.list = append(list, orphans.list...)
	orphans.sweep = 2 * len(orphans.list)
	orphans.Unlock()
}

// AwaitOrphans waits for the freed requests that a communicator owns.
func (c *Comm) AwaitOrphans() {
	var owned []*Request
	orphans.Lock()
	orphans.list = slices.DeleteFunc(orphans.list, func(r *Request) bool {
		if r.owner == &c.Object {
			owned = append(owned, r)
		}
		return r.owner == &c.Object
	})
	orphans.Unlock()
	for _, r := range owned {
		r.Wait()
		_ = r.retire() // as in sweepOrphans
	}
}

// finishRequests ends the requests that are left at MPI_Finalize. The engine would call each an
// error, but a peer may still need a send. Receives stay posted while the engine closes, because
// nothing tells a harmless one from one whose message is yet to be sent.
func finishRequests() {
	for r := range Requests.All() {
		if !r.active || r.Special != nil {
			continue
		}
		if r.Receiver != nil && !r.First.Ended() {
			r.Receiver, r.First = nil, engine.Request{}
		}
		r.wait()
		if r.err != nil {
			Warn("a request that was never completed failed: %v", r.err)
		}
	}
}
