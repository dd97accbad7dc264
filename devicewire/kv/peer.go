package kv

import (
	"context"
	"sync"

	"github.com/rankwire/rankwire/collective"
)

// A peer is the connection with one rank: the other end of a route, or a decode
// rank that shares a path with this one. Each has its own communicator, so that
// it fails alone.
type peer struct {
	engine   *Engine
	rank     int
	pair     *collective.Comm
	comm     *collective.Comm // on which waiting for the next message is no stall
	lane     *lane            // nil between decode ranks
	closeErr error

	// Guarded by the engine's mutex.
	outbox       []message
	queue        []*leg // those with something to send, served in turn
	mail, legs   sync.Cond
	leaving      bool
	sending      bool // the goroutine that serves queue is running
	lost         *failure
	disconnected bool
}

func newPeer(e *Engine, rank int) *peer {
	p := &peer{engine: e, rank: rank}
	p.mail.L, p.legs.L = &e.mu, &e.mu
	return p
}

func (p *peer) connect(ctx context.Context, pair *collective.Comm, cfg *Config) (err error) {
	p.pair = pair
	if p.comm, err = pair.DupTolerant(ctx); err != nil || p.lane == nil {
		return err
	}
	if cfg.Device != nil {
		return p.lane.openOnDevice(ctx, pair, cfg, !p.engine.decodes)
	}
	return p.lane.openOnHost(ctx, pair, cfg, !p.engine.decodes)
}

// run serves the peer until either side has left or the link has failed.
func (p *peer) run(ctx context.Context) {
	var writers sync.WaitGroup
	if p.sending = p.lane != nil && !p.engine.decodes; p.sending {
		writers.Go(func() { p.abort(p.sendLegs()) })
	}
	writers.Go(func() { p.abort(p.sendMail()) })
	err := p.read()
	p.abort(err)
	if err != nil {
		p.engine.lose(p, err)
	} else {
		p.engine.lose(p, ErrClosed)
	}
	writers.Wait()
	healthy := p.comm.Err() == nil
	if err := p.free(ctx); healthy {
		p.closeErr = err
	}
}

// abort ends all calls between the two ranks, on both, if err is not nil.
func (p *peer) abort(err error) {
	if err == nil {
		return
	}
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	if p.disconnected {
		return
	}
	for _, c := range []*collective.Comm{p.comm, p.pair} {
		if c != nil {
			c.Revoke(err)
		}
	}
	if p.lane != nil && p.lane.carrier != nil {
		p.lane.carrier.abort(err)
	}
}

func (p *peer) free(ctx context.Context) (err error) {
	if p.lane != nil && p.lane.carrier != nil {
		err = p.lane.carrier.close(ctx)
	}
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	p.disconnected = true
	for _, c := range []*collective.Comm{p.comm, p.pair} {
		if c != nil {
			c.Free()
		}
	}
	return err
}

// read handles messages until the peer's last. It alone declares the peer lost,
// so nothing is heard from a peer after that.
func (p *peer) read() error {
	for {
		m, _, err := collective.RecvValue[message](context.Background(), p.comm, other(p.comm), tagMessage)
		switch {
		case err != nil:
			return err
		case m.Kind == kindBye:
			return nil
		case m.Kind == kindData:
			if err := p.receive(&m); err != nil {
				return err
			}
		default:
			p.engine.handle(p, &m)
		}
	}
}

func other(pair *collective.Comm) int { return 1 - pair.Rank() }

func (p *peer) send(m message) error {
	return collective.SendValue(context.Background(), p.comm, m, other(p.comm), tagMessage)
}

// post queues a message, so that a slow peer holds nobody else up.
func (p *peer) post(m message) {
	if !p.leaving {
		p.outbox = append(p.outbox, m)
		p.mail.Signal()
	}
}

// leave makes the writers say bye after what is under way.
func (p *peer) leave() {
	p.leaving = true
	p.mail.Signal()
	p.legs.Signal()
}

func (p *peer) sendMail() error {
	e := p.engine
	for {
		e.mu.Lock()
		for len(p.outbox) == 0 && (!p.leaving || p.sending) {
			p.mail.Wait()
		}
		mail := p.outbox
		p.outbox = nil
		e.mu.Unlock()
		if len(mail) == 0 {
			return p.send(message{Kind: kindBye})
		}
		for _, m := range mail {
			if err := p.send(m); err != nil {
				return err
			}
		}
	}
}

// sendLegs gives each request that has something ready one batch in turn.
func (p *peer) sendLegs() (err error) {
	e := p.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for !p.leaving && err == nil {
		if len(p.queue) == 0 {
			p.legs.Wait()
			continue
		}
		l := p.queue[0]
		p.queue[0], p.queue = nil, p.queue[1:]
		if part, last, ok := l.nextPart(); ok {
			e.mu.Unlock()
			err = l.send(part, last)
			e.mu.Lock()
		}
		l.queued = false
		l.schedule()
	}
	p.sending, p.queue = false, nil
	p.mail.Signal()
	return err
}
