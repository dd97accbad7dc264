package engine

import (
	"context"
	"slices"

	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/queue"
	"github.com/rankwire/rankwire/internal/engine/wait"
	"github.com/rankwire/rankwire/internal/schedule"
)

// blockedCall is a goroutine that waits for one op, or for any of several.
type blockedCall struct {
	wait.Waiter
	ops    []*op
	site   callsite.Stack
	onMain bool // of the rank's goroutines, it is the one that joined the job
	index  int

	goroutine uintptr
	mainWork  uint64 // Engine.mainWork when it began
}

// blockedCalls lists them, for reports and for the search for cycles.
type blockedCalls struct {
	mainGoroutine uintptr
	all           []*blockedCall
	spares        queue.Spares[blockedCall]
	nextAny       int // where WaitAny goes on looking in a long list
}

// stuck returns the calls that cannot go on until a peer acts.
func (bs *blockedCalls) stuck() (stuck []*blockedCall) {
	for _, b := range bs.all {
		if !b.Done() && (b.onMain || slices.ContainsFunc(b.ops, func(o *op) bool { return !o.listens() })) {
			stuck = append(stuck, b)
		}
	}
	return stuck
}

// listens reports whether an op is how a service waits for work. That is no stall, unless it
// holds up the rank's main goroutine.
func (o *op) listens() bool { return o.comm.serves() && o.withdrawable() }

// serves reports whether c is a service's. All of an MPI program's communicators are tolerant.
func (c *Comm) serves() bool { return c.tolerant && !c.engine.comms.embedded }

// awaited lists the world ranks that have yet to meet an op or its transfers.
func (o *op) awaited() (ranks []int) {
	c := o.comm
	switch {
	case o.kind == collectiveOp && o.run != nil:
		passesSends := len(o.run.steps) == 0 || o.run.steps[0].Op != schedule.Wait
		for step := range o.table.all(0) {
			if step.parent == o.run && step.state == unmatched && (step.kind != sendOp || !passesSends) {
				ranks = append(ranks, c.members[step.entry.Source])
			}
		}
		slices.Sort(ranks)
		return slices.Compact(ranks)
	case o.state != unmatched:
		return nil
	}
	return c.sources(o.entry.Source)
}

// sources lists the world ranks that a rank of the communicator, or AnySource, stands for.
func (m *membership) sources(source int) []int {
	if source == AnySource {
		return slices.Delete(slices.Clone(m.members), m.rank, m.rank+1)
	}
	return []int{m.members[source]}
}

// await polls until an op ends, and reports false if ctx ends first.
func (e *Engine) await(ctx context.Context, o *op) bool {
	e.offerHelp(o.run)
	for idle, turns := 0, 0; idle <= e.waiters.Pace.Polls && turns < 1024 && !e.lock.Wanted(); turns++ {
		if !e.progress() {
			idle++
		} else if o.state == finished {
			return true
		}
	}
	if o.state != finished {
		b := e.blocked.spares.Get()
		b.ops = append(b.ops, o)
		e.block(ctx, b)
	}
	return o.state == finished
}

// offerHelp lets the receivers of lent buffers know that this rank has time. One that
// sends to more ranks than it receives from has none: they would all wait for its one core.
// If it waits for a collective that sends, receives that are posted for later do not count.
func (e *Engine) offerHelp(awaited *run) {
	if t := &e.ops; t.lentSends > 0 {
		others := t.active - t.lentSends
		if awaited != nil && awaited.sends > 0 {
			others = 1 + awaited.recvs // its own op is active too
		}
		e.sender.setIdle(t.borrowers <= max(others, 1))
	}
}

// block waits for one of a call's ops to end, and reports false if ctx ends first. It
// recycles the call.
func (e *Engine) block(ctx context.Context, b *blockedCall) bool {
	b.site.Capture()
	b.Large = false
	for _, o := range b.ops {
		b.Large = b.Large || (o.kind == sendOp || o.kind == recvOp) && o.room() > peekBytes
		o.waiter, o.waitedAlone = &b.Waiter, len(b.ops) == 1
	}
	e.waitListed(ctx, b)
	for _, o := range b.ops {
		o.waiter = nil
	}
	clear(b.ops)
	b.ops = b.ops[:0]
	if cap(b.ops) > queue.Keep {
		b.ops = nil
	}
	e.blocked.spares.Put(b)
	return b.Done()
}

// waitListed waits until a call is woken or ctx ends, and lists it as blocked meanwhile.
func (e *Engine) waitListed(ctx context.Context, b *blockedCall) {
	bs := &e.blocked
	b.goroutine, b.mainWork = callsite.Goroutine(), e.mainWork()
	b.onMain, b.index = b.goroutine == bs.mainGoroutine, len(bs.all)
	b.Aside = !b.onMain
	bs.all = append(bs.all, b)
	began, ended := e.waiters.Wait(ctx, &b.Waiter, nil)
	e.observer.waited(began, ended)
	if e.listening(b) {
		e.observer.stats.Listening += ended - began
	}
	last := bs.all[len(bs.all)-1]
	bs.all[b.index], last.index = last, b.index
	bs.all = bs.all[:len(bs.all)-1]
}
