package engine

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/internal/schedule"
)

// Call is one rank's arguments to a collective, already checked.
type Call struct {
	Signature Signature
	schedule.Problem
	Dst, Src []byte
	Kernel   reduce.Kernel
	Foreign  bool  // the kernel is the user's, and may panic
	Err      error // a bad argument, which revokes the group
	// Then fills in a second call from the results of this one, such as lengths.
	// Both run as one collective with this signature. It is called with the lock held.
	Then func(next *Call)
	// Choice forces an algorithm, for tests.
	Choice schedule.Choice
}

// run interprets a schedule.
type run struct {
	name     *Label
	plan     *plan
	steps    []schedule.Step // those left
	buffers  [3][]byte       // by schedule.Buffer
	elemSize int
	kernel   reduce.Kernel
	foreign  bool
	then     func(*Call)
	fault    error

	sends, recvs int   // unfinished
	own          *plan // for schedules that are not worth keeping
}

// plan is a schedule that is kept for the next call of the same shape.
type plan struct {
	schedule.Schedule
	shape schedule.Shape
	users int
}

const planSlots = 16

// Topology describes the group to package schedule.
func (g *Group) Topology() *schedule.Topology {
	if g.topology == nil {
		g.topology = g.e.topology(g)
	}
	return g.topology
}

func (g *Group) planFor(r *run, c *Call) *plan {
	if c.Kind.Varies() || c.Choice.Algorithm != nil {
		if r.own == nil {
			r.own = new(plan)
		}
		if c.Choice.Algorithm != nil {
			r.own.BuildWith(g.Topology(), &c.Problem, c.Choice)
		} else {
			r.own.Build(g.Topology(), &c.Problem)
		}
		return r.own
	}
	if g.plans == nil {
		g.plans = new([planSlots]*plan)
	}
	slot := &g.plans[(uint64(c.Count<<6|int(c.Kind)<<2|int(c.Alias))*0x9e3779b97f4a7c15>>60+uint64(c.Root))%planSlots]
	p := *slot
	if p != nil && p.shape == c.Shape {
		return p
	}
	if p == nil || p.users > 0 {
		p = new(plan)
		*slot = p
	}
	p.shape = c.Shape
	p.Build(g.Topology(), &c.Problem)
	return p
}

// Do runs a collective to its end.
func (g *Group) Do(ctx context.Context, c *Call) error {
	e := g.e
	began := e.enter()
	if c.Err == nil && ctx.Err() != nil {
		c.Err = cancellation(ctx)
	}
	o, err := g.start(c)
	if err == nil {
		g.inCall = true
		e.complete(ctx, o)
		g.inCall = false
		_, err = e.reap(o)
	}
	e.conclude(c.Signature.Name.Text, began, -1, max(len(c.Dst), len(c.Src)))
	return err
}

// Start begins a collective.
func (g *Group) Start(c *Call) Request {
	e := g.e
	began := e.enter()
	o, err := g.start(c)
	return g.handOut(o, err, c.Signature.Name.Text, began, -1, max(len(c.Dst), len(c.Src)))
}

func (g *Group) start(c *Call) (*op, error) {
	e := g.e
	if g.inCall && c.Err == nil {
		c.Err = errConcurrent
	}
	if c.Err != nil {
		e.revoke(g, fmt.Errorf("in %s: %w", c.Signature.Name.Text, c.Err))
	}
	if g.err != nil || g.lost != nil {
		return nil, g.opError(c.Signature.Name.Text, -1, cmp.Or(g.err, g.lost))
	}
	g.seq++
	o := e.newOp(runOp, g, AnySource, collectiveTag|int(uint32(g.seq)))
	o.state, o.check = moving, c.Signature.check()
	if g.current != nil {
		e.posted.add(&g.current.entry)
	}
	g.current = o
	if g.mail > 0 {
		e.vetMail(o)
	}

	if o.run == nil {
		o.run = new(run)
	}
	o.run.name = c.Signature.Name
	g.load(o.run, c)
	e.advance(o)
	e.history.add(g, &c.Signature) // while the first messages are on their way
	return o, nil
}

func (g *Group) load(r *run, c *Call) {
	r.plan = g.planFor(r, c)
	r.plan.users++
	r.steps, r.elemSize, r.kernel, r.foreign, r.then = r.plan.Steps, c.ElemSize, c.Kernel, c.Foreign, c.Then
	r.buffers[schedule.Src], r.buffers[schedule.Dst] = c.Src, c.Dst
	if r.plan.Scratch > 0 {
		r.buffers[schedule.Scratch] = g.e.buffers.get(r.plan.Scratch * c.ElemSize)
	}
}

func (e *Engine) unload(r *run) {
	if r.plan == nil {
		return
	}
	if r.plan.users--; r.plan.Scratch > 0 {
		e.buffers.put(r.buffers[schedule.Scratch])
	}
	clear(r.buffers[:])
	r.plan, r.steps, r.then = nil, nil, nil
}

// running returns the unfinished collective with a tag.
func (g *Group) running(tag int) *op {
	if g.current != nil && g.current.entry.tag == tag {
		return g.current
	}
	if n := g.e.posted.first(envelope{g, AnySource, tag}); n != nil {
		return n.item
	}
	return nil
}

func (r *run) bytes(s *schedule.Span) []byte {
	return r.buffers[s.Buf][s.Off*r.elemSize:][:s.Len*r.elemSize]
}

// advance takes a collective's steps until one has to wait.
func (e *Engine) advance(o *op) {
	g, r, tag := o.group(), o.run, o.entry.tag
	for ; len(r.steps) > 0 && r.fault == nil; r.steps = r.steps[1:] {
		switch s := &r.steps[0]; s.Op {
		case schedule.Send:
			if child := e.send(g, s.Peer, tag, o.check, r.bytes(&s.A)); child != nil {
				child.parent = o
				r.sends++
			}
		case schedule.Recv, schedule.RecvRight, schedule.RecvLeft:
			child := e.newOp(recvOp, g, s.Peer, tag)
			child.parent, child.check, child.buf = o, o.check, r.bytes(&s.To)
			if s.Op != schedule.Recv {
				child.with, child.left = r.bytes(&s.A), s.Op == schedule.RecvLeft
			}
			r.recvs++
			e.post(child)
		case schedule.Combine:
			r.combine(r.bytes(&s.To), r.bytes(&s.A), r.bytes(&s.B))
		case schedule.Copy:
			memory.Copy(r.bytes(&s.To), r.bytes(&s.A))
		default:
			if r.blocked() {
				return
			}
		}
	}
	switch {
	case r.fault != nil:
		e.revoke(g, r.fault)
	case g.dispute != nil: // which ends in an error
	case r.then != nil:
		e.follow(o)
	default:
		e.endRun(o, nil)
	}
}

// follow runs the second part of a collective.
func (e *Engine) follow(o *op) {
	r, next := o.run, new(Call)
	r.then(next)
	if e.unload(r); next.Err != nil {
		r.fault = fmt.Errorf("in %s: %w", r.name.Text, next.Err)
	} else {
		o.group().load(r, next)
	}
	e.advance(o)
}

// blocked reports whether the wait that is the next step has to go on.
func (r *run) blocked() bool { return r.recvs > 0 || r.sends > 0 && r.steps[0].Op == schedule.Wait }

// stepDone frees a collective's transfer, and lets the collective go on if it can.
func (e *Engine) stepDone(child *op) {
	o := child.parent
	r := o.run
	if child.kind == sendOp {
		r.sends--
	} else {
		r.recvs--
	}
	e.release(child)
	if len(r.steps) > 0 && r.steps[0].Op >= schedule.WaitRecvs && !r.blocked() {
		e.ready.push(o.id)
	}
}

func (e *Engine) endRun(o *op, err error) {
	g, r := o.group(), o.run
	if g.current == o {
		g.current = nil
	} else {
		e.posted.remove(&o.entry)
	}
	e.unload(r)
	r.fault = nil
	e.finish(o, err)
}

// fold reduces a piece of a receive's message, from an offset on, into its buffer.
func (o *op) fold(at int, piece []byte) {
	size := o.parent.run.elemSize
	if len(piece) == o.size {
		o.foldWhole(0, piece)
		return
	}
	if cut := len(o.carry); cut > 0 {
		n := min(size-cut, len(piece))
		if o.carry = append(o.carry, piece[:n]...); len(o.carry) < size {
			return
		}
		o.foldWhole(at-cut, o.carry)
		at, piece, o.carry = at+n, piece[n:], nil
	}
	n := len(piece) / size * size
	o.foldWhole(at, piece[:n])
	if n < len(piece) {
		o.rare, o.carry = true, append(o.carried[:0], piece[n:]...)
	}
}

func (o *op) foldWhole(at int, piece []byte) {
	a, b := o.with[at:][:len(piece)], piece
	if o.left {
		a, b = b, a
	}
	o.parent.run.combine(o.buf[at:][:len(piece)], a, b)
}

func (r *run) combine(dst, a, b []byte) {
	switch {
	case len(dst) == 0:
	case r.foreign:
		r.combineGuarded(dst, a, b)
	default:
		r.kernel(dst, a, b)
	}
}

// combineGuarded turns a panic into an error: it may come on any goroutine, and
// with the lock held.
func (r *run) combineGuarded(dst, a, b []byte) {
	defer func() {
		if p := recover(); p != nil && r.fault == nil {
			r.fault = fmt.Errorf("the operator of %s panicked: %v\n%s", r.name.Text, p, debug.Stack())
		}
	}()
	r.kernel(dst, a, b)
}
