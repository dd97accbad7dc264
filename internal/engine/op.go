package engine

import (
	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/match"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/engine/wait"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/transport"
)

type opKind uint8

const (
	sendOp opKind = iota
	recvOp
	probeOp
	collectiveOp // its transfers are ops too
	prefetchOp   // gets an offered message into the engine's memory, ahead of its receive
	accessOp     // a one-sided call
	taskOp       // work outside the engine, which a request stands for
	refusedOp    // only holds the error of a non-blocking call
)

func (k opKind) String() string {
	return [...]string{"Send", "Recv", "Probe", "collective", "Recv", "one-sided call", "task", "call"}[k]
}

// opState is explained in the package's comment.
type opState uint8

const (
	spare opState = iota
	unmatched
	moving
	finished
	suspended // a withdrawn request, which is posted again if it is waited for again
)

// op is an operation in progress. Ops are reused.
type op struct {
	table *opTable
	id    frame.OpID // goes stale when the op is released
	kind  opKind
	state opState
	age   uint32 // rounds of the timers for which it has been unmatched
	comm  *Comm
	// entry has the peer's rank in the communicator, and the tag.
	entry  match.Entry[op]
	err    error
	waiter *wait.Waiter // whom to wake
	next   *op          // among the spares

	transfer
	step
	handle

	// The fields of rare are used by few ops. Whoever sets one sets hasRare, so that
	// the others need not be cleared.
	hasRare bool
	rare
}

// transfer is the data of a send or a receive.
type transfer struct {
	peer      *peer
	signature uint64
	buf       []byte
	size      int // of the message
	moved     int // bytes of it that need nothing more
}

// step ties an op to a collective.
type step struct {
	parent *run // that this transfer serves
	// A reducing receive combines its message with operand, and on the left of it if
	// messageLeft.
	operand     []byte
	messageLeft bool

	run   *run // of a collectiveOp, while it lasts
	label *mismatch.Label
}

// handle is what an op needs because a program holds a Request for it.
type handle struct {
	use     uint32 // tells this use of the op from earlier ones
	request bool   // the program has yet to wait for it
	tested  bool
	// waitedAlone says that its waiter, if it has one, waits for nothing else.
	waitedAlone bool
	site        callsite.Short
}

type rare struct {
	alloc     func(bytes int) []byte // makes buf when the size is known
	decode    func(Status) error
	withdrawn bool

	region layout.Region // strided data; buf is then all the memory around it
	// operands is the operand of a reducing receive whose run is piecewise.
	operands layout.Region
	part     *Part // that a step of a ragged collective sizes to its message
	// synchronous says that a send may end only once its receive has matched.
	synchronous bool
	// detached says that nobody will reap the op of an access.
	detached bool
	// drain is told when the op ends, and knows it by drainIndex.
	drain      *Drain
	drainIndex int

	// loan is the peer's to use until the op ends. It covers loaned.
	loan   transport.Loan
	loaned []byte

	fetch
	partial  []byte     // the start of an element that the end of a piece has cut
	claimed  bool       // a prefetchOp's message has left the unexpected queue
	claimant frame.OpID // for this receive, if for any
}

func (o *op) active() bool { return o.state == unmatched || o.state == moving }

// withdrawable reports whether the op can end with no effect on any rank.
func (o *op) withdrawable() bool { return o.state == unmatched && o.kind != sendOp && o.parent == nil }

// awaits reports whether the op is unmatched, and only a world rank can change that.
func (o *op) awaits(rank int) bool {
	return o.state == unmatched && o.entry.Source >= 0 && o.comm.members[o.entry.Source] == rank
}

func (o *op) name() string {
	if o.kind == collectiveOp || o.kind == accessOp || o.kind == taskOp {
		return o.label.Text
	}
	return o.kind.String()
}

// needsRank reports whether a peer may soon be held up until this rank works on the op. A small
// message is sent without its receiver, and a loan is read without its lender.
func (o *op) needsRank() bool {
	if o.kind == recvOp {
		return len(o.buf) > smallBytes || o.hasRare
	}
	return !o.lent()
}

// lend opens part of the op's buffer to its peer.
func (o *op) lend(part []byte, access transport.Access) transport.Loan {
	o.hasRare, o.loan, o.loaned = true, o.peer.Direct.Lend(o.peer.Rank, part, access), part
	if o.kind == sendOp && o.lent() {
		o.countLoan(1)
	}
	return o.loan
}

// countLoan counts a send's loan as it begins or ends.
func (o *op) countLoan(change int) {
	t, p := o.table, o.peer
	t.borrowers += min(p.borrowed+change, 1) - min(p.borrowed, 1)
	p.borrowed += change
	t.lentSends += change
}

func (o *op) lent() bool { return o.hasRare && o.loan != transport.Loan{} }

// Sent implements link.Owner.
func (o *op) Sent(n int) { o.count(n) }

// count records that n more bytes of the op's message are done with.
func (o *op) count(n int) {
	o.moved += n
	if o.moved >= o.size {
		o.finish(nil)
	}
}

// finish ends an op. Nothing may refer to its buffer any more.
func (o *op) finish(err error) {
	t := o.table
	o.state, o.err = finished, err
	t.active--
	t.news++
	if o.kind == sendOp && o.lent() {
		o.countLoan(-1)
	}
	if o.hasRare && o.drain != nil {
		o.drain.ended(o)
	}
	switch {
	case o.parent != nil:
		if r := o.parent; r.transferEnded(o.kind) {
			t.ready.Push(r.op.id)
		}
		o.release()
	case o.waiter != nil:
		o.waiter.Wake()
	case o.kind == prefetchOp && o.claimed:
		t.ready.Push(o.id)
	case o.hasRare && o.detached:
		o.release()
	}
}
