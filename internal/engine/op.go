package engine

import "github.com/rankwire/rankwire/transport"

type opKind uint8

const (
	sendOp opKind = iota
	recvOp
	probeOp
	runOp     // a collective, whose transfers are ops too
	refusedOp // only holds the error of a non-blocking call
)

type opState uint8

const (
	spare     opState = iota
	unmatched         // the peer has not answered, and may never
	moving
	finished
)

// opID names an op in frames and queues. It goes stale when the op ends.
type opID uint64

// op is an operation in progress. Ops are reused.
type op struct {
	id     opID // a generation above an index
	kind   opKind
	state  opState
	lent   bool // the peer may touch buf
	left   bool // a reducing receive takes the message as its left operand
	entry  entry[op]
	check  uint64
	buf    []byte
	size   int // of the message
	moved  int // bytes of it that need nothing more
	peer   *peer
	err    error
	parent *run    // the collective that it serves
	waiter *waiter // whom to wake
	order  uint64  // among posted receives
	with   []byte  // the other operand of a reducing receive
	next   *op     // among spares
	run    *run    // of a collective, while it lasts
	label  *Label  // and its name
	age    uint32  // rounds of chores for which it has been unmatched

	// Fields below are set only by rarer operations, and reset if `rare`.
	rare bool
	extra
}

type extra struct {
	alloc   func(bytes int) []byte // makes buf when the size is known
	decode  func(Status) error
	carry   []byte // the start of an element that a piece cut
	carried [16]byte
	mail    *message // that this receive fills

	// A receive of an offered message.
	remote opID
	loan   transport.Loan
	at     int // it pulls [at, end) itself
	end    int
	helped bool
	began  int64
	took   int64
}

func (o *op) group() *Group { return o.entry.group }

func (o *op) active() bool { return o.state == unmatched || o.state == moving }

func (e *Engine) newOp(kind opKind, g *Group, peer, tag int) *op {
	o := e.spareOps
	if o == nil {
		o = &op{id: opID(len(e.ops)) | 1<<32}
		o.entry.item = o
		e.ops = append(e.ops, o)
	}
	e.spareOps = o.next
	o.kind, o.state, o.moved, o.size, o.age = kind, unmatched, 0, 0, 0
	o.entry.group, o.entry.source, o.entry.tag = g, peer, tag
	g.ops++
	e.unfinished++
	return o
}

func (e *Engine) release(o *op) {
	o.id += 1 << 32
	o.state, o.buf, o.with, o.peer, o.err, o.parent, o.waiter = spare, nil, nil, nil, nil, nil, nil
	if o.rare {
		o.rare, o.extra = false, extra{}
	}
	o.next, e.spareOps = e.spareOps, o
}

// lookup returns the op with an id if it is still unfinished.
func (e *Engine) lookup(id opID) *op {
	if i := int(uint32(id)); i < len(e.ops) && e.ops[i].id == id && e.ops[i].active() {
		return e.ops[i]
	}
	return nil
}

// count records that n more bytes of an op's message are done with.
func (e *Engine) count(o *op, n int) {
	if o.moved += n; o.moved >= o.size {
		e.finish(o, o.err)
	}
}

// finish ends an op. Nothing may refer to its buffer any more.
func (e *Engine) finish(o *op, err error) {
	o.state, o.err = finished, err
	o.group().ops--
	e.unfinished--
	if o.lent {
		if o.lent = false; o.kind == sendOp {
			e.lending--
		}
	}
	switch {
	case o.parent != nil:
		e.stepDone(o)
	case o.waiter != nil:
		e.satisfy(o.waiter)
	case o.mail != nil:
		e.filled(o)
	}
}
