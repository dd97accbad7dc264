package engine

import (
	"fmt"

	"github.com/rankwire/rankwire/internal/engine/match"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/engine/queue"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/internal/schedule"
)

// Collective is one rank's arguments to a collective, already checked.
type Collective struct {
	Signature mismatch.Signature
	schedule.Problem
	Dst, Src []byte
	// A buffer that has a layout is the region of that layout, in units of Unit bytes,
	// from the byte DstStart or SrcStart of its packed form on.
	DstLayout, SrcLayout     *layout.Layout
	Unit, DstStart, SrcStart int
	PackSrc                  bool // the strided buffers overlap, so the source is copied first
	// Ragged replaces both buffers of a Sparse call.
	Ragged *Ragged
	// Blocks replaces both buffers of a call that moves each block straight to its rank.
	Blocks *Blocks
	// Lenient lets such a call receive a message that is shorter than its place, unless it is empty.
	Lenient bool

	Kernel  reduce.Kernel
	Foreign bool  // the kernel is the user's, and may panic
	Err     error // a bad argument, which revokes the communicator
	// Then fills in a second phase from the results of this one, such as lengths. Both run
	// as one collective with this signature. It is called with the lock held.
	Then func(next *Collective)
	// ThenSrc is the program's memory that the second phase will read.
	ThenSrc []byte
	// Choice forces an algorithm, for tests.
	Choice schedule.Choice
	// Key lets [Comm.Repeat] make the call again.
	Key Key
}

// source is the program's memory that the call reads.
func (call *Collective) source() []byte {
	if call.Then != nil {
		return call.ThenSrc
	}
	return call.Src
}

// run is a collective in progress. It gets an op only if it has to wait.
type run struct {
	comm *Comm
	tag  int
	hash uint64
	name *mismatch.Label
	op   *op

	plan     *schedule.Plan
	steps    []schedule.Step // those left
	buffers  [3][]byte       // by schedule.Buffer
	elemSize int
	kernel   reduce.Kernel
	foreign  bool
	lenient  bool
	then     func(*Collective)
	fault    error // of its operator or its second phase

	sends, recvs int // unfinished

	// Only a run that is irregular uses, and clears, the fields of spread.
	irregular bool
	spread
}

// collectives starts, advances and ends runs.
type collectives struct {
	cfg      *Config
	ops      *opTable
	peers    *peerTable
	sender   *sender
	receiver *receiver
	disputes *disputes
	buffers  *queue.Buffers
	heat     *memory.Heat

	spares  queue.Spares[run]
	history mismatch.History
	relay   relay
}

// start begins the next collective of a communicator, and makes its first sends.
func (cs *collectives) start(c *Comm, call *Collective) *run {
	r := cs.next(c, call.Signature.Hash(), call.Signature.Name)
	cs.load(r, call)
	cs.interpret(r, stopAtReceive)
	cs.record(r, &call.Signature)
	return r
}

// next returns a run for the next collective of a communicator.
func (cs *collectives) next(c *Comm, hash uint64, name *mismatch.Label) *run {
	r := cs.spares.Get()
	c.started++
	r.comm, r.tag, r.hash, r.name = c, match.CollectiveTag|int(uint32(c.started)), hash, name
	return r
}

// record does the bookkeeping of a run, in the time that its first messages take.
func (cs *collectives) record(r *run, s *mismatch.Signature) {
	c := r.comm
	cs.history.Add(c.id, c.started, s).CaptureNear()
	if c.unexpected.Len() > 0 {
		cs.checkEarlyMessages(r)
	}
}

// checkEarlyMessages compares a new collective with the messages that came ahead of it.
// Its schedule may have no receive for one that disagrees.
func (cs *collectives) checkEarlyMessages(r *run) {
	for m := range r.comm.unexpected.WithTag(r.tag) {
		if m.Body.head.Signature != r.hash {
			cs.disputes.open(r.comm, m.Body.from, r.tag, "")
		}
	}
}

// load gives a run the schedule and the buffers of a phase.
func (cs *collectives) load(r *run, call *Collective) {
	plans := r.comm.plans
	if plans == nil {
		plans = r.comm.planCache(cs.cfg)
	}
	if call.Choice.Algorithm == nil {
		r.plan = plans.Get(&call.Problem)
	} else {
		r.plan = plans.Forced(&call.Problem, call.Choice)
	}
	r.elemSize, r.kernel, r.foreign, r.lenient, r.then = call.ElemSize, call.Kernel, call.Foreign, call.Lenient, call.Then
	cs.bind(r, call.Dst, call.Src)
	if call.DstLayout != nil || call.SrcLayout != nil || call.Ragged != nil || call.Blocks != nil {
		cs.loadIrregular(r, call)
		return
	}
	cs.heat.Note(call.Src)
	cs.heat.Note(call.Dst)
}

// bind gives a run that has its plan the steps and the buffers.
func (cs *collectives) bind(r *run, dst, src []byte) {
	r.steps, r.buffers[schedule.Src], r.buffers[schedule.Dst] = r.plan.Steps, src, dst
	if r.plan.Scratch > 0 {
		r.buffers[schedule.Scratch] = cs.buffers.Get(r.plan.Scratch * r.elemSize)
	}
}

func (cs *collectives) unload(r *run) {
	r.plan.Release()
	if cs.relay.user == r {
		cs.relay.user = nil
	}
	if r.irregular {
		cs.unloadIrregular(r)
	}
	if r.plan.Scratch > 0 {
		cs.buffers.Put(r.buffers[schedule.Scratch])
	}
	r.buffers[schedule.Src], r.buffers[schedule.Dst], r.buffers[schedule.Scratch] = nil, nil, nil
}

// tryFinish takes a new run to its end without an op, if its messages come promptly, and
// reports whether it did.
func (cs *collectives) tryFinish(r *run) bool {
	cs.interpret(r, peekAtReceive)
	if len(r.steps) > 0 || r.then != nil || r.fault != nil || r.comm.dispute != nil {
		return false
	}
	r.storeResult()
	cs.unload(r)
	cs.spares.Put(r)
	return true
}

// adopt gives a run the op by which frames, failures and waiters find it.
func (cs *collectives) adopt(r *run, dst, src []byte) *op {
	o := cs.ops.start(collectiveOp, r.comm, AnySource, r.tag)
	o.state, o.run, o.label, r.op = moving, r, r.name, o
	o.buf, o.operand = dst, src // the program's buffers, which Release must refuse
	r.comm.running.Add(&o.entry)
	return o
}

// advance takes an adopted run's steps until one has to wait, or ends it. After an error
// the caller revokes the communicator.
func (cs *collectives) advance(r *run) error {
	for {
		cs.interpret(r, postReceive)
		switch {
		case r.fault != nil:
			return r.fault
		case len(r.steps) > 0 || r.comm.dispute != nil: // a dispute ends in an error
			return nil
		case r.then == nil:
			r.storeResult()
			cs.end(r, nil)
			return nil
		}
		next := new(Collective)
		r.then(next)
		if next.Err != nil {
			return fmt.Errorf("in %s: %w", r.name.Text, next.Err)
		}
		cs.unload(r)
		cs.load(r, next)
	}
}

// end finishes an adopted run, none of whose transfers is active.
func (cs *collectives) end(r *run, err error) {
	o := r.op
	r.comm.running.Remove(&o.entry)
	o.run, r.op, r.steps, r.then, r.fault = nil, nil, nil, nil, nil
	cs.unload(r)
	cs.spares.Put(r)
	o.finish(err)
}
