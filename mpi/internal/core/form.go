package core

import (
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Form is the arguments by which the blocking, immediate and persistent forms of a call differ.
type Form struct {
	Mode   abi.Mode
	Status abi.Status // of a blocking call that has one
	call   *abi.Call  // of one that returns a request, through its last argument
}

// FormOf decodes a call's arguments from the i-th on.
func FormOf(c *abi.Call, i int) Form {
	f := c.Function()
	switch last := len(f.Params) - 1; {
	case f.Mode != abi.Blocking:
		c.NotNull(last)
		return Form{Mode: f.Mode, call: c}
	case i == last:
		return Form{Status: c.Status(i)}
	}
	return Form{}
}

// Blocking reports whether the call returns only when its work has ended.
func (f Form) Blocking() bool { return f.Mode == abi.Blocking }

// Hand ends a call that is not persistent, and whose work has started: it waits, or returns a request.
// That retains its owner, the communicator, window or file whose handler takes its errors.
func (f Form) Hand(owner *Object, w Work) error {
	if f.Blocking() {
		receipt, err := w.Wait()
		f.Status.Set(receipt)
		return err
	}
	f.NewRequest(owner).Begin(w)
	return nil
}

// HandOne is a quicker Hand for an immediate call whose work is one request of the engine.
func (f Form) HandOne(owner *Object, only engine.Request, receiver *Comm) {
	r := f.NewRequest(owner)
	r.First, r.Others, r.Receiver, r.Finish = only, nil, receiver, nil
	r.activate()
}

// Run ends a call of any form. A persistent request calls start at each MPI_Start, and retains the
// held objects until it is freed; an immediate one retains them until it ends.
func (f Form) Run(owner *Object, start func() (Work, error), held ...*Object) error {
	var w Work
	if f.Mode != abi.Persistent {
		var err error
		if w, err = start(); err != nil {
			return err
		}
	}
	if f.Blocking() {
		return f.Hand(owner, w)
	}
	r := f.NewRequest(owner)
	for _, o := range held {
		o.Retain()
		r.held = append(r.held, o)
	}
	if f.Mode == abi.Persistent {
		r.Persist(start)
	} else {
		r.Begin(w)
	}
	return nil
}

// NewRequest gives the program an inactive request. The form is not blocking.
func (f Form) NewRequest(owner *Object) *Request {
	r := newRequest(owner)
	r.origin = OriginOf(f.call)
	Ref[*Request]{Requests, f.call.Address(len(f.call.Function().Params) - 1), f.call.Language}.store(r.Handle)
	return r
}
