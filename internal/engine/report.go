package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/match"
)

// libraryCall is a call of a library that waits on a communicator for the program.
type libraryCall struct {
	call fmt.Stringer
	site callsite.Stack
}

// OnBehalfOf makes reports show the waits on c as another call, at the line that made it,
// until it is called with nil.
func (c *Comm) OnBehalfOf(call fmt.Stringer) {
	c.engine.lock.Lock()
	defer c.engine.lock.Unlock()
	if c.onBehalf == nil {
		c.onBehalf = new(libraryCall)
	}
	c.onBehalf.call = call
	if call != nil {
		c.onBehalf.site.Capture()
	}
}

// LongestWait is the largest Waited of Blocked, without the cost of the rest.
func (e *Engine) LongestWait() time.Duration {
	e.lock.Lock()
	defer e.lock.Unlock()
	_, longest := e.countBlocked()
	return longest
}

func (e *Engine) countBlocked() (calls int, longest time.Duration) {
	now := e.clock.Now()
	longest = e.polling.waited(now, e.traffic())
	if longest > 0 {
		calls++
	}
	for _, b := range e.blocked.stuck() {
		calls++
		longest = max(longest, now-b.Since)
	}
	return calls, longest
}

// Blocked lists the calls that wait now.
func (e *Engine) Blocked() (calls []activity.Call) {
	e.lock.Lock()
	defer e.lock.Unlock()
	now := e.clock.Now()
	for _, b := range e.blocked.stuck() {
		o := b.ops[len(b.ops)-1]
		call := e.describe(o.name(), o.comm, o.entry.Envelope, &b.site, now-b.Since)
		if o.kind == accessOp {
			call.Op += fmt.Sprintf(" of rank %d's part of a window", o.comm.members[o.entry.Source])
		}
		for _, o := range b.ops {
			call.Awaiting = append(call.Awaiting, o.awaited()...)
			if o.kind == accessOp { // these form no cycles, because a target serves them while it waits
				call.Awaiting = append(call.Awaiting, o.comm.window.awaited(o)...)
			}
		}
		slices.Sort(call.Awaiting)
		call.Awaiting = slices.Compact(call.Awaiting)
		calls = append(calls, call)
	}
	if waited := e.polling.waited(now, e.traffic()); waited > 0 {
		p := &e.polling.call
		call := e.describe(p.name, p.comm, p.Envelope, &p.site, waited)
		if !p.Collective() {
			call.Op, call.Awaiting = "a loop of "+call.Op, p.comm.sources(p.Source)
		}
		calls = append(calls, call)
	}
	return calls
}

func (e *Engine) describe(name string, c *Comm, k match.Envelope, site *callsite.Stack, waited time.Duration) activity.Call {
	call := activity.Call{Op: name, Comm: c.id, Members: c.members, Tag: k.Tag, Waited: waited}
	if k.Collective() {
		call.Collective, call.Seq, call.Tag = true, c.seqOf(k.Tag), 0
		if r := e.collectives.history.Find(c.id, call.Seq); r != nil {
			call.Op = r.String()
		}
	}
	if k.Private() && !k.Collective() {
		call.Op, call.Tag = "a handshake that makes a communicator", AnyTag
	}
	if function := site.Function(); function != "" && !strings.HasPrefix(call.Op, strings.TrimSuffix(function, "_c")+"(") {
		call.Op = inFunction(function, call.Op)
	}
	if l := c.onBehalf; l != nil && l.call != nil {
		call.Op, site = l.call.String(), &l.site
	}
	call.Site = site.String()
	return call
}

// inFunction renames a wait after the MPI function that the program has called. One that completes
// requests, or both sends and receives, also says which operation is pending.
func inFunction(function, op string) string {
	completes := strings.HasPrefix(function, "MPI_Wait") || strings.HasPrefix(function, "MPI_Test")
	if !completes && !strings.HasPrefix(function, "MPI_Sendrecv") {
		return function
	}
	switch pending := strings.TrimPrefix(op, "Test on a "); {
	case pending == sendOp.String():
		return function + " on a send"
	case pending == recvOp.String():
		return function + " on a receive"
	case strings.HasPrefix(pending, "MPI_"):
		return function + " on " + pending
	}
	return function
}
