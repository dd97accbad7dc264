package devicewire

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
)

// A Prepared is a sequence of collectives that the ranks have compared once, and
// can start any number of times without waiting for each other. It is used as
// its group is, by one goroutine at a time.
type Prepared struct {
	group   *Group
	number  int // among the group's, alike on all ranks
	steps   []step
	scratch device.Buffer
	// The work runs on the group's own stream, after ready and before done.
	ready, done device.Event

	capturer Capturer // nil if the wire cannot be captured
	graph    device.Graph

	running bool          // between Start and Wait
	queued  chan struct{} // without a graph: closed when the latest Start has queued its work
}

// Prepare records the collectives that body calls on s, and runs none of them.
// Between them body may also call s.Copy, s.Fill and s.Launch; anything else on
// s is an error, as are Send, Recv, Transfer and the group's calls on another
// stream. The buffers must stay where they are until the Prepared is closed.
//
// Prepare is collective. If a rank's body fails or the ranks' collectives differ,
// it fails on all ranks and leaves the group usable.
func (g *Group) Prepare(ctx context.Context, body func(s device.Stream) error) (*Prepared, error) {
	if err := g.refuseInBody(kindPrepare); err != nil {
		return nil, err
	}
	steps, problem := g.record(body)
	calls := []call{{Operation: Operation{Kind: kindPrepare}}}
	if err := g.enter(ctx, &calls[0]); err != nil {
		return nil, err
	}
	defer g.leave()
	p := &Prepared{group: g, steps: steps}
	if problem == nil {
		problem = p.allocate()
	}
	for _, s := range p.steps {
		if s.local == nil {
			calls = append(calls, s.call)
		}
	}
	err := g.compare(ctx, problem, calls...)
	if err == nil {
		err = g.fail(p.capture(ctx))
	}
	if err != nil {
		return nil, errors.Join(err, p.release())
	}
	g.preparedCount++
	p.number = g.preparedCount
	g.prepared[p] = true
	return p, nil
}

func (p *Prepared) allocate() (err error) {
	g, need := p.group, 0
	if g.preparedStream == nil {
		g.preparedStream, err = g.Device().NewStream()
		if err != nil {
			return err
		}
	}
	for _, event := range []*device.Event{&p.ready, &p.done} {
		*event, err = g.Device().NewEvent(device.Plain)
		if err != nil {
			return err
		}
	}
	for i := range p.steps {
		if s := &p.steps[i]; s.local == nil {
			need = max(need, g.scratchBytes(&s.call))
		}
	}
	if need > 0 {
		p.scratch, err = g.newScratch(need)
	}
	return err
}

// capture records the steps in a graph, if the wire allows it.
func (p *Prepared) capture(ctx context.Context) (err error) {
	if c, ok := p.group.wire.(Capturer); ok && c.CanCapture() {
		p.capturer = c
		p.graph, err = c.Capture(p.group.preparedStream, func() error { return p.runSteps(ctx) })
	}
	return err
}

func (p *Prepared) runSteps(ctx context.Context) (err error) {
	g := p.group
	for i := 0; i < len(p.steps) && err == nil; i++ {
		if s := &p.steps[i]; s.local != nil {
			err = s.local(g.preparedStream)
		} else {
			err = g.run(ctx, g.preparedStream, &s.call, p.scratch)
		}
	}
	return err
}

// Start runs the sequence after the work queued on s so far. It does not wait for
// the other ranks, and later work on s does not wait for the sequence: that
// takes [Prepared.Wait], which must come before the next Start and before any
// other use of the buffers.
//
// All ranks make their Starts and their other calls of the group in the same
// order. On NCCL nothing checks that. There a Start and its Wait may also be part
// of the caller's own [device.Stream.Capture], unless the group is Concurrent;
// elsewhere that is [device.ErrUnsupported]. Any other error fails the group.
func (p *Prepared) Start(ctx context.Context, s device.Stream) error {
	g := p.group
	if err := cmp.Or(g.knownErr(), g.refuseInBody(kindStart)); err != nil {
		return err
	}
	if err := g.claim(kindStart); err != nil {
		return err
	}
	defer g.leave()
	switch {
	case s == nil || p.running || !g.prepared[p]:
		return g.fail(fmt.Errorf("%w: Start needs a stream, and a Prepared that is open and was waited for", collective.ErrArgument))
	case p.capturer == nil && s.Capturing():
		return fmt.Errorf("devicewire: %w: only a group on NCCL that is not Concurrent can be captured, and this one is on %s", device.ErrUnsupported, g.choice.Wire)
	}
	if err := s.Record(p.ready); err != nil {
		return g.fail(err)
	}
	p.running = true
	if p.capturer != nil {
		return g.fail(p.queue(ctx))
	}
	start := p.startCall()
	g.describe(&start)
	previous, queued := g.started, make(chan struct{})
	g.started, p.queued = queued, queued
	go func() {
		defer close(queued)
		if previous != nil {
			<-previous
		}
		_ = g.fail(p.compareAndQueue(context.WithoutCancel(ctx))) // Wait reports it
	}()
	return nil
}

func (p *Prepared) startCall() call {
	return call{Operation: Operation{Kind: kindStart, Root: p.number}}
}

// compareAndQueue is for wires that wait for their peers on the host. No caller
// waits meanwhile, so it also checks that the ranks started the same Prepared.
func (p *Prepared) compareAndQueue(ctx context.Context) error {
	g := p.group
	if err := g.Err(); err != nil {
		return err
	}
	if err := g.compare(ctx, nil, p.startCall()); err != nil {
		return err
	}
	return p.queue(ctx)
}

// queue puts the sequence on the group's stream.
func (p *Prepared) queue(ctx context.Context) error {
	s := p.group.preparedStream
	if err := s.Wait(p.ready); err != nil {
		return err
	}
	var err error
	if p.graph != nil && !s.Capturing() {
		err = p.capturer.Replay(ctx, s, p.graph)
	} else {
		err = p.runSteps(ctx)
	}
	return errors.Join(err, s.Record(p.done))
}

// Wait holds later work on s back until the sequence is done. With a graph it
// returns at once; on other wires it blocks until the other ranks have started
// too. As after any collective, [Group.Sync] then tells whether the results are
// right. An error, the end of ctx included, fails the group.
func (p *Prepared) Wait(ctx context.Context, s device.Stream) error {
	g := p.group
	if g.closed.Load() {
		return ErrClosed
	}
	if err := g.refuseInBody(kindWait); err != nil {
		return err
	}
	if err := g.claim(kindWait); err != nil {
		return err
	}
	defer g.leave()
	if s == nil || !p.running {
		return g.fail(fmt.Errorf("%w: Wait needs a stream, and a Prepared that was started", collective.ErrArgument))
	}
	p.running = false
	if p.queued != nil {
		g.describe(&call{Operation: Operation{Kind: kindWait}})
	}
	// Even after a failure s must follow the sequence, so that its end frees the buffers.
	failure := g.awaitStart(ctx, p.queued)
	if err := s.Wait(p.done); err != nil {
		return g.fail(err)
	}
	return failure
}

// awaitStart returns once a Start's goroutine, if there is one, has ended. The
// end of ctx fails the group, which makes it do so.
func (g *Group) awaitStart(ctx context.Context, queued <-chan struct{}) error {
	if queued == nil {
		return nil
	}
	select {
	case <-queued:
	case <-ctx.Done():
		_ = g.fail(context.Cause(ctx))
		<-queued
	}
	if cause := g.cause.Load(); cause != nil {
		return cause
	}
	return nil
}

// Close waits for the sequence if it is running, and releases it. It is not
// collective. Graphs that captured it must be closed first. [Group.Close] closes
// every Prepared that is left.
func (p *Prepared) Close(ctx context.Context) error {
	g := p.group
	if err := g.claimToClose(); err != nil {
		return err
	}
	defer g.busy.Store(false)
	if !g.prepared[p] {
		return nil
	}
	delete(g.prepared, p)
	return errors.Join(g.drainPrepared(ctx), p.release())
}

// drainPrepared returns when nothing that was started is left on the device.
func (g *Group) drainPrepared(ctx context.Context) error {
	_ = g.awaitStart(ctx, g.started) // the group keeps it
	defer g.stopTimeout(g.startTimeout())
	if err := g.preparedStream.Sync(ctx); err != nil {
		_ = g.fail(err) // which drains the stream
		return g.preparedStream.Sync(context.WithoutCancel(ctx))
	}
	return nil
}

func (p *Prepared) release() error {
	var errs []error
	if p.graph != nil {
		errs = append(errs, p.graph.Close())
	}
	for _, event := range []device.Event{p.ready, p.done} {
		if event != nil {
			errs = append(errs, event.Close())
		}
	}
	return errors.Join(append(errs, p.group.free(&p.scratch))...)
}

func (g *Group) closePrepared(ctx context.Context) error {
	if g.preparedStream == nil {
		return nil
	}
	errs := []error{g.drainPrepared(ctx)}
	for p := range g.prepared {
		errs = append(errs, p.release())
	}
	clear(g.prepared)
	return errors.Join(append(errs, g.preparedStream.Close())...)
}
