package engine

import (
	"cmp"
	"context"
	"fmt"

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

// run is a collective in progress. It gets an op only if it has to wait.
type run struct {
	group *Group
	tag   int
	check uint64
	op    *op
	name  *Label

	plan     *plan
	steps    []schedule.Step // those left
	buffers  [3][]byte       // by schedule.Buffer
	elemSize int
	kernel   reduce.Kernel
	foreign  bool
	then     func(*Call)
	fault    error

	sends, recvs int  // unfinished
	next         *run // among spares
}

// Do runs a collective to its end.
func (g *Group) Do(ctx context.Context, c *Call) error {
	e := g.e
	began := e.enter()
	if c.Err == nil && ctx.Err() != nil {
		c.Err = cancellation(ctx)
	}
	r, err := g.start(c)
	if err == nil {
		if e.interpret(r, sprinting); len(r.steps) == 0 && r.then == nil && r.fault == nil && g.dispute == nil {
			e.recycle(r)
		} else {
			o := e.adopt(r)
			g.inCall = true
			e.complete(ctx, o)
			g.inCall = false
			_, err = e.reap(o)
		}
	}
	e.conclude(c.Signature.Name.Text, began, -1, max(len(c.Dst), len(c.Src)))
	return err
}

// Start begins a collective.
func (g *Group) Start(c *Call) Request {
	began := g.e.enter()
	var o *op
	r, err := g.start(c)
	if err == nil {
		o = g.e.adopt(r)
	}
	return g.handOut(o, err, c.Signature.Name.Text, began, -1, max(len(c.Dst), len(c.Src)))
}

func (g *Group) start(c *Call) (*run, error) {
	e := g.e
	if c.Err != nil || g.inCall || g.err != nil || g.lost != nil {
		return nil, g.refuse(c)
	}
	r := e.spareRuns
	if r == nil {
		r = new(run)
	}
	e.spareRuns = r.next
	g.seq++
	r.group, r.tag, r.check, r.name = g, collectiveTag|int(uint32(g.seq)), c.Signature.check(), c.Signature.Name
	r.load(c)
	e.interpret(r, opening)
	// The rest of the bookkeeping passes the time that those messages take.
	e.history.add(g, &c.Signature)
	if g.mail > 0 {
		e.vetMail(r)
	}
	return r, nil
}

func (g *Group) refuse(c *Call) error {
	if g.inCall && c.Err == nil {
		c.Err = errConcurrent
	}
	if c.Err != nil {
		g.e.revoke(g, fmt.Errorf("in %s%s: %w", c.Signature.Name.Text, atCaller(), c.Err))
	}
	return g.opError(c.Signature.Name.Text, -1, cmp.Or(g.err, g.lost))
}

func (r *run) load(c *Call) {
	r.plan = r.group.planFor(c)
	r.plan.users++
	r.steps, r.elemSize, r.kernel, r.foreign, r.then = r.plan.Steps, c.ElemSize, c.Kernel, c.Foreign, c.Then
	r.buffers[schedule.Src], r.buffers[schedule.Dst] = c.Src, c.Dst
	r.group.e.heat.Note(c.Src)
	r.group.e.heat.Note(c.Dst)
	if r.plan.Scratch > 0 {
		r.buffers[schedule.Scratch] = r.group.e.buffers.get(r.plan.Scratch * c.ElemSize)
	}
}

func (e *Engine) unload(r *run) {
	if r.plan.users--; r.plan.Scratch > 0 {
		e.buffers.put(r.buffers[schedule.Scratch])
	}
	r.buffers[schedule.Src], r.buffers[schedule.Dst], r.buffers[schedule.Scratch] = nil, nil, nil
}

func (e *Engine) recycle(r *run) {
	e.unload(r)
	r.next, e.spareRuns = e.spareRuns, r
}

// adopt gives a run the op by which frames, failures and waiters find it.
func (e *Engine) adopt(r *run) *op {
	o := e.newOp(runOp, r.group, AnySource, r.tag)
	o.state, o.run, o.label, r.op = moving, r, r.name, o
	e.runs.add(&o.entry)
	e.advance(r)
	return o
}

// running returns the unfinished collective with a tag.
func (g *Group) running(tag int) *run {
	if n := g.e.runs.first(envelope{g, AnySource, tag}); n != nil {
		return n.item.run
	}
	return nil
}

// advance takes a collective's steps until one has to wait, or ends it.
func (e *Engine) advance(r *run) {
	switch e.interpret(r, posting); {
	case r.fault != nil:
		e.revoke(r.group, r.fault)
	case len(r.steps) > 0:
	case r.group.dispute != nil: // which ends in an error
	case r.then != nil:
		next := new(Call)
		if r.then(next); next.Err != nil {
			r.fault = fmt.Errorf("in %s: %w", r.name.Text, next.Err)
		} else {
			e.unload(r)
			r.load(next)
		}
		e.advance(r)
	default:
		e.endRun(r, nil)
	}
}

// stepDone frees a collective's transfer, and lets the collective go on if it can.
func (e *Engine) stepDone(child *op) {
	r := child.parent
	if child.kind == sendOp {
		r.sends--
	} else {
		r.recvs--
	}
	e.release(child)
	if len(r.steps) > 0 && r.steps[0].Op >= schedule.WaitRecvs && !r.blocked() {
		e.ready.push(r.op.id)
	}
}

func (e *Engine) endRun(r *run, err error) {
	o := r.op
	e.runs.remove(&o.entry)
	o.run, r.op, r.steps, r.then, r.fault = nil, nil, nil, nil, nil
	e.recycle(r)
	e.finish(o, err)
}
