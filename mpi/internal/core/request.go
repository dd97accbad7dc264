package core

import (
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Request is an MPI_Request. One that has been freed stays in the table, to be used again.
type Request struct {
	Object
	// Special is set for the kinds that have calls of their own.
	Special Special

	owner   *Object // nil while it is spare
	origin  Origin
	held    []*Object
	restart func() (Work, error) // of a persistent one
	active  bool
	progress
}

// Special is what a generalized or a partitioned request adds.
type Special interface {
	// Report amends the status of a request that has ended. It may be called more than once.
	Report(abi.Status) error
	Cancel() error
	Free() error
}

// Requests is their table.
var Requests = NewTable[*Request]("Request", abi.ErrRequest, nil)

// spareRequests bounds those that are kept for reuse.
const spareRequests = 4096

var spares struct {
	Mutex
	list []*Request
}

func newRequest(owner *Object) (r *Request) {
	spares.Lock()
	if last := len(spares.list) - 1; last >= 0 {
		r, spares.list = spares.list[last], spares.list[:last]
	}
	spares.Unlock()
	if r == nil {
		r = Requests.Add(new(Request))
	}
	owner.Retain()
	r.owner = owner
	return r
}

// RequestAt returns the request of a handle, or nil for MPI_REQUEST_NULL.
func RequestAt(handle abi.Word) *Request {
	r := Requests.Lookup(handle)
	if r != nil && r.owner != nil {
		return r
	}
	if handle = Requests.Narrow(handle); handle != Requests.null {
		Requests.refuse(handle)
	}
	return nil
}

// Begin makes an inactive request stand for work.
func (r *Request) Begin(w Work) {
	r.Work = w
	r.activate()
}

func (r *Request) activate() { r.receipt, r.err, r.ended, r.active = abi.Empty, nil, false, true }

// Persist makes a new request a persistent one, whose work start begins.
func (r *Request) Persist(start func() (Work, error)) { r.restart = start }

// Start starts a persistent request.
func (r *Request) Start() error {
	if r.restart == nil || r.active {
		return r.owner.Own(abi.Errorf(abi.ErrRequest, "the request is not persistent, or is active"))
	}
	w, err := r.restart()
	if err == nil {
		r.Begin(w)
	}
	return r.owner.Own(err)
}

// Active reports whether the request has been started, and not yet completed. It is false for nil.
func (r *Request) Active() bool { return r != nil && r.active }

// Ended reports whether an active request is known to need no more waiting.
func (r *Request) Ended() bool { return r.ended }

// Wait blocks until an active request has ended.
func (r *Request) Wait() { r.wait() }

// Test reports whether an active request has ended. If poll is set, it first makes some progress.
func (r *Request) Test(poll bool) bool {
	for !r.ended && (poll || r.First.Ended()) {
		s, done, err := r.First.Test()
		if !done {
			break
		}
		r.partEnded(s, err)
	}
	return r.ended
}

// BatchSize is the most requests that WaitAll takes. The engine chooses how to store large messages
// by what one call waits for in all.
const BatchSize = 64

// WaitAll blocks until those requests that are active have ended. It enters the engine once for all of them.
func WaitAll(requests []*Request) {
	const few = 8 // clearing room for more would slow a short list
	if len(requests) <= few {
		waitAll(requests, make([]engine.Request, few), make([]engine.Outcome, few))
	} else {
		waitAll(requests, make([]engine.Request, BatchSize), make([]engine.Outcome, BatchSize))
	}
}

func waitAll(requests []*Request, parts []engine.Request, outcomes []engine.Outcome) {
	for i, r := range requests {
		if r.Active() && !r.ended {
			parts[i] = r.First
		}
	}
	_ = engine.WaitAll(Forever, parts[:len(requests)], outcomes) // each outcome has its own error
	for i, r := range requests {
		if r.Active() && !r.ended {
			r.partEnded(outcomes[i].Status, outcomes[i].Err)
			r.wait()
		}
	}
}

// WaitAny blocks until one of some requests has ended, and returns its index. It passes over those
// that are not active, of which there must be fewer than all.
func WaitAny(requests []*Request) int {
	var few [16]engine.Request
	parts := few[:0]
	for i, r := range requests {
		switch {
		case !r.Active():
			parts = append(parts, engine.Request{})
		case r.ended || r.First == engine.Request{} && r.Test(false):
			return i
		default:
			parts = append(parts, r.First)
		}
	}
	for {
		i, s, err := engine.WaitAny(Forever, parts)
		r := requests[i]
		r.partEnded(s, err)
		if r.Test(false) {
			return i
		}
		parts[i] = r.First
	}
}

// Report fills in the status of a request that has ended, and returns its error.
func (r *Request) Report(status abi.Status) error {
	status.Set(r.receipt)
	err := r.err
	if r.Special != nil && err == nil {
		err = r.Special.Report(status)
	}
	return r.owner.Own(err)
}

// Complete is Report, after which the request is inactive, and freed unless it is persistent.
func (r *Request) Complete(handle Ref[*Request], status abi.Status) error {
	err := r.Report(status)
	r.active = false
	if r.restart != nil {
		return err
	}
	handle.SetNull()
	if freeErr := r.recycle(); err == nil {
		err = freeErr
	}
	return err
}

// Cancel withdraws a receive that has matched nothing. Any other operation goes on. It changes
// nothing in the request, which a thread that waits for it may recycle at once.
func (r *Request) Cancel() error {
	switch owner := r.owner; {
	case r.Special != nil:
		return owner.Own(r.Special.Cancel())
	case r.active && r.Receiver != nil && r.Others == nil:
		r.First.Withdraw()
	}
	return nil
}

func (r *Request) recycle() (err error) {
	if r.Special != nil {
		err = r.Special.Free()
	}
	for _, o := range r.held {
		o.Release()
	}
	r.owner.Release()
	r.Special, r.owner, r.held, r.restart, r.active, r.err = nil, nil, r.held[:0], nil, false, nil
	spares.Lock()
	kept := len(spares.list) < spareRequests
	if kept {
		spares.list = append(spares.list, r)
	}
	spares.Unlock()
	if !kept {
		r.Release()
	}
	return err
}
