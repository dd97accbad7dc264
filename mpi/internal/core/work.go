package core

import (
	"cmp"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Work is an operation that has started. The zero value has ended, with an empty status.
type Work struct {
	// First and Others are its requests in the engine, which all make progress by themselves.
	First  engine.Request
	Others []engine.Request
	// Receiver, if not nil, says that First is a receive on that communicator.
	Receiver *Comm
	// Finish, if not nil, runs once on a thread of the program when they have all ended, with their
	// first error. It may fill in the receipt, and returns the error of the whole.
	Finish func(r *abi.Receipt, err error) error
}

// Go runs a function on a goroutine, as work that ends when it returns. It is for what takes several
// steps, or blocks outside the engine, and must go on whatever the program does meanwhile.
func Go(name *mismatch.Label, steps func() error) Work {
	request, end := Endpoint.StartTask(name)
	caller := callsite.Caller()
	go func() {
		callsite.EnterFrom(caller)
		if address, faulted := memory.Try(func() { end(steps()) }); faulted {
			crashAt(address, callAt(name.Text, caller.Address))
		}
	}()
	return Work{First: request}
}

// Receipt translates the status of a receive or a probe.
func (c *Comm) Receipt(s engine.Status) abi.Receipt {
	if s.Source == engine.NoRank {
		return abi.Receipt{Source: engine.NoRank, Tag: engine.AnyTag, Cancelled: s.Tag == engine.Withdrawn.Tag}
	}
	return abi.Receipt{Source: s.Source - c.FirstPeer, Tag: s.Tag, Bytes: s.Bytes}
}

// progress is work and its outcome so far.
type progress struct {
	Work
	receipt abi.Receipt
	err     error
	ended   bool
}

// partEnded takes the outcome of First, and moves on to the next part or ends the work.
func (p *progress) partEnded(s engine.Status, err error) {
	if p.Receiver != nil {
		p.receipt, p.Receiver = p.Receiver.Receipt(s), nil
	}
	if err != nil {
		p.err = cmp.Or(p.err, err)
	}
	if len(p.Others) > 0 {
		p.First, p.Others = p.Others[0], p.Others[1:]
		return
	}
	p.ended = true
	if p.Finish != nil {
		p.finish()
	}
}

// finish is apart so that only work with a Finish has its receipt on the heap.
func (p *progress) finish() {
	receipt := p.receipt
	p.err = p.Finish(&receipt, p.err)
	p.receipt, p.Finish = receipt, nil
}

func (p *progress) wait() {
	for !p.ended {
		p.partEnded(p.First.Wait(Forever))
	}
}

// Wait blocks until the work has ended.
func (w Work) Wait() (abi.Receipt, error) {
	p := progress{Work: w, receipt: abi.Empty}
	p.wait()
	return p.receipt, p.err
}
