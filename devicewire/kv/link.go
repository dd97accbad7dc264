package kv

import (
	"context"
	"errors"
	"sync"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// A linkKind is the purpose of a link. Two ranks have at most one link of each kind.
type linkKind struct {
	direction direction // of the requests that it serves
	sibling   bool      // it carries votes between two receivers, and no bytes
}

var siblingKind = linkKind{receiving, true}

// A link is a connection with one rank. Each has its own communicators, so that
// it fails alone.
type link struct {
	linkKind
	engine *Engine
	peer   *peer // nil for a sibling, and with Config.Paths
	dial   *dial // nil within the job

	usable context.Context // ends when the link is broken off
	stop   context.CancelCauseFunc
	opened chan struct{} // closed when it is connected or lost

	// Set while it opens.
	control  *collective.Comm // on which waiting for the next message is no stall
	data     *collective.Comm // nil for a sibling
	channel  *channel         // nil for a sibling
	contract kvplan.Contract  // of the other end

	// Guarded by the engine's mutex.
	place      place // of the other end
	connected  bool
	revocable  bool // its communicators are made, and not yet freed
	outbox     []message
	queue      []*leg // those with something to send, served in turn
	mail, legs sync.Cond
	leaving    bool
	sending    bool // the goroutine that serves queue is running
	lost       *failure
}

func (e *Engine) newLink(other place, kind linkKind) *link {
	l := &link{linkKind: kind, engine: e, place: other, opened: make(chan struct{})}
	l.usable, l.stop = context.WithCancelCause(e.life)
	l.mail.L, l.legs.L = &e.mu, &e.mu
	e.links[l] = true
	return l
}

// open is collective over the two ranks. After an error the link is lost.
func (l *link) open(ctx context.Context, pair *collective.Comm) error {
	err := l.makeComms(ctx, pair)
	e := l.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	defer close(l.opened)
	l.revocable, l.place.Host = true, pair.Host(other(pair))
	if err == nil {
		err = context.Cause(l.usable)
	}
	if err != nil {
		l.cut(err)
		return err
	}
	l.connected = true
	if l.channel != nil {
		e.counters.LinksOpened++
	}
	return nil
}

func (l *link) makeComms(ctx context.Context, pair *collective.Comm) (err error) {
	l.control, err = pair.DupTolerant(ctx)
	if err != nil || l.sibling {
		return err
	}
	l.data, err = pair.Dup(ctx)
	if err != nil {
		return err
	}
	type end struct {
		Contract kvplan.Contract `msgpack:"contract"`
		Staging  stagingInfo     `msgpack:"staging"`
	}
	cfg, staging := &l.engine.config, l.engine.staging
	ends, err := collective.AllgatherValue(ctx, l.data, end{cfg.Contract, staging.stagingInfo})
	if err != nil {
		return err
	}
	theirs := ends[other(l.data)]
	l.contract, l.channel = theirs.Contract, newChannel(staging, theirs.Staging, l.direction)
	return l.channel.open(ctx, l.data, cfg)
}

// serve runs the link until either side has left or it has failed, and frees it.
func (l *link) serve() {
	e := l.engine
	defer l.stop(ErrClosed)
	defer context.AfterFunc(e.life, func() { l.abort(context.Cause(e.life)) })()
	var writers sync.WaitGroup
	l.sending = l.direction == sending
	if l.direction == sending {
		writers.Go(func() { l.abort(l.sendLegs()) })
	}
	writers.Go(func() { l.abort(l.sendMail()) })
	err := l.read()

	e.mu.Lock()
	if err != nil {
		l.cut(err)
	} else {
		e.lose(l, ErrClosed)
	}
	e.mu.Unlock()
	writers.Wait()

	healthy := l.control.Err() == nil
	if err := l.free(e.life); err != nil && healthy {
		e.mu.Lock()
		defer e.mu.Unlock()
		if l.dial == nil || e.closed { // a long-running engine outlives any number of peers
			e.closeErr = errors.Join(e.closeErr, err)
		}
	}
}

// abort ends all calls between the two ranks, on both, if err is not nil. The
// reader then declares the link lost, so that nothing is heard after that.
func (l *link) abort(err error) {
	if err != nil {
		l.engine.mu.Lock()
		defer l.engine.mu.Unlock()
		l.revoke(err)
	}
}

// cut breaks the link and declares it lost. The mutex is held.
func (l *link) cut(cause error) {
	l.revoke(cause)
	l.engine.lose(l, cause)
}

func (l *link) revoke(cause error) {
	l.stop(cause)
	if !l.revocable {
		return
	}
	for _, c := range []*collective.Comm{l.control, l.data} {
		if c != nil {
			c.Revoke(cause)
		}
	}
	if l.channel != nil {
		l.channel.carrier.abort(cause)
	}
}

func (l *link) free(ctx context.Context) (err error) {
	if l.channel != nil {
		err = l.channel.close(ctx)
	}
	l.engine.mu.Lock()
	defer l.engine.mu.Unlock()
	l.revocable = false
	for _, c := range []*collective.Comm{l.control, l.data} {
		if c != nil {
			c.Free()
		}
	}
	return err
}

// read handles messages until the other end's last.
func (l *link) read() error {
	for {
		m, _, err := collective.RecvValue[message](context.Background(), l.control, other(l.control), tagMessage)
		switch {
		case err != nil:
			return err
		case m.Kind == kindBye:
			return nil
		case m.Kind == kindData:
			if err := l.receive(&m); err != nil {
				return err
			}
		default:
			l.engine.handle(l, &m)
		}
	}
}

func other(pair *collective.Comm) int { return 1 - pair.Rank() }

func (l *link) send(m message) error {
	return collective.SendValue(context.Background(), l.control, m, other(l.control), tagMessage)
}

// post queues a message, so that a slow link holds nobody else up.
func (l *link) post(m message) {
	if !l.leaving {
		l.outbox = append(l.outbox, m)
		l.mail.Signal()
	}
}

// leave makes the writers say bye after what is under way.
func (l *link) leave() {
	if !l.connected {
		l.stop(ErrClosed)
	}
	l.leaving = true
	l.mail.Signal()
	l.legs.Signal()
}

func (l *link) sendMail() error {
	e := l.engine
	for {
		e.mu.Lock()
		for len(l.outbox) == 0 && (!l.leaving || l.sending) {
			l.mail.Wait()
		}
		mail := l.outbox
		l.outbox = nil
		e.mu.Unlock()
		if len(mail) == 0 {
			return l.send(message{Kind: kindBye})
		}
		for _, m := range mail {
			if err := l.send(m); err != nil {
				return err
			}
		}
	}
}

// sendLegs gives each request that has something ready one batch in turn. It
// gives the staging back whenever it is idle.
func (l *link) sendLegs() (err error) {
	e := l.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for !l.leaving && err == nil {
		switch {
		case len(l.queue) > 0:
			err = l.sendNext()
		case l.channel.borrows():
			e.mu.Unlock()
			err = l.channel.giveBack()
			e.mu.Lock()
		default:
			l.legs.Wait()
		}
	}
	l.sending, l.queue = false, nil
	l.mail.Signal()
	return err
}

// sendNext serves the first leg of the queue. It releases the mutex meanwhile.
func (l *link) sendNext() (err error) {
	next := l.queue[0]
	l.queue[0], l.queue = nil, l.queue[1:]
	if part, last, ok := next.nextPart(); ok {
		l.engine.mu.Unlock()
		err = next.send(part, last)
		l.engine.mu.Lock()
	}
	next.queued = false
	next.schedule()
	return err
}
