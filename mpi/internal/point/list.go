package point

import (
	"fmt"
	"sync/atomic"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

type requestRef = core.Ref[*core.Request]

var errInStatus = abi.Named("MPI_ERR_IN_STATUS")

// setEmpty fills in the status of a request that is null or inactive.
func setEmpty(status abi.Status) {
	if status != 0 {
		status.Set(abi.Empty)
		*status.Code() = 0
	}
}

// list is an array of requests in a call that completes some.
type list struct {
	handles requestRef
	count   int
	// keep says that the call only looks, as MPI_Request_get_status does.
	keep bool
}

func listOf(count int, handles requestRef, keep bool) list {
	if count < 0 {
		abi.Refuse(abi.ErrCount, "the count of requests is %d", count)
	}
	return list{handles, count, keep}
}

func (l list) at(i int) *core.Request { return core.RequestAt(l.handles.At(i).Word()) }

// foundNothing ends a call that has completed none, and has stored only some results.
func (l list) foundNothing(c *abi.Call, results ...abi.Out) {
	core.FoundNothing(c, l.handles.Memory(l.count), results...)
}

// finish reports a request that has ended, or is not active.
func (l list) finish(i int, r *core.Request, status abi.Status) error {
	switch {
	case !r.Active():
		setEmpty(status)
		return nil
	case l.keep:
		return r.Report(status)
	}
	return r.Complete(l.handles.At(i), status)
}

// failures gathers the errors of a call that finishes many requests. MPI has it set the statuses'
// error codes only if one fails.
type failures struct {
	statuses abi.Status
	first    error
}

// add takes the outcome for the next status, which is the i-th.
func (f *failures) add(i int, err error) {
	if err != nil || f.first != nil {
		f.note(i, err)
	}
}

func (f *failures) note(i int, err error) {
	if f.first == nil {
		f.first = &abi.Error{Code: errInStatus.Value, Cause: fmt.Errorf("a request failed: %w", err)}
		for earlier := range i {
			f.setCode(earlier, nil)
		}
	}
	f.setCode(i, err)
}

func (f *failures) setCode(i int, err error) {
	if f.statuses != 0 {
		*f.statuses.At(i).Code() = int32(core.CodeOf(err))
	}
}

func (l list) waitAll(statuses abi.Status) error {
	f := failures{statuses: statuses}
	for first := 0; first < l.count; first += core.BatchSize {
		var room [core.BatchSize]*core.Request
		batch := room[:min(len(room), l.count-first)]
		for i := range batch {
			batch[i] = l.at(first + i)
		}
		core.WaitAll(batch)
		for i, r := range batch {
			f.add(first+i, l.finish(first+i, r, statuses.At(first+i)))
		}
	}
	return f.first
}

func (l list) testAll(c *abi.Call, flag abi.Out, statuses abi.Status) error {
	for i := range l.count {
		if r := l.at(i); r.Active() && !r.Test(true) {
			flag.SetFlag(false)
			l.foundNothing(c, flag)
			return nil
		}
	}
	flag.SetFlag(true)
	return l.waitAll(statuses)
}

// shortList is the most requests that are searched from the start in every call.
const shortList = 64

// lastFound is where the latest search of a longer list ended. The next one starts there, so that a
// loop over the list takes linear time.
var lastFound atomic.Int64

// anyEnded returns the index of a request that has ended, or -1. It makes progress once, or if
// block is set until there is one.
func (l list) anyEnded(block bool) (index int, anyActive bool) {
	if l.count <= shortList {
		return l.search(0, block)
	}
	start := int(lastFound.Load()) % l.count
	index, anyActive = l.search(start, false)
	if block && anyActive && index < 0 {
		index, _ = l.search(start, true)
	}
	if index >= 0 {
		lastFound.Store(int64(index))
	}
	return index, anyActive
}

func (l list) search(start int, block bool) (index int, anyActive bool) {
	var few [16]*core.Request
	requests := few[:0]
	for n := range l.count {
		i := start + n
		if i >= l.count {
			i -= l.count
		}
		r := l.at(i)
		if r.Active() {
			if r.Ended() || !block && r.Test(!anyActive) {
				return i, true
			}
			anyActive = true
		}
		if block {
			requests = append(requests, r)
		}
	}
	if block && anyActive {
		return (start + core.WaitAny(requests)) % l.count, true
	}
	return -1, anyActive
}

// one finishes any one request, and reports false if all are still in progress.
func (l list) one(block bool, index abi.Out, status abi.Status) (done bool, err error) {
	i, anyActive := l.anyEnded(block)
	if i >= 0 {
		index.Set(i)
		return true, l.finish(i, l.at(i), status)
	}
	index.Set(abi.Undefined.Value)
	if !anyActive {
		setEmpty(status)
	}
	return !anyActive, nil
}

func (l list) testAny(c *abi.Call, index, flag abi.Out, status abi.Status) error {
	done, err := l.one(false, index, status)
	flag.SetFlag(done)
	if !done {
		l.foundNothing(c, index, flag)
	}
	return err
}

func (l list) some(c *abi.Call, block bool, count abi.Out, indices abi.Ints, statuses abi.Status) error {
	first, anyActive := l.anyEnded(block)
	if !anyActive {
		count.Set(abi.Undefined.Value)
		return nil
	}
	if first >= 0 && l.count > 1 { // one that had ended before must not hide those that can end now
		core.Endpoint.CatchUp()
	}
	f, n := failures{statuses: statuses}, 0
	for i := 0; first >= 0 && i < l.count; i++ {
		if r := l.at(i); r.Active() && r.Test(false) {
			indices.Set(n, i)
			f.add(n, l.finish(i, r, statuses.At(n)))
			n++
		}
	}
	count.Set(n)
	if first < 0 {
		l.foundNothing(c, count)
	}
	return f.first
}
