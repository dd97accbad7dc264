package kv

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rankwire/rankwire/devicewire/kv/internal/directory"
	"github.com/rankwire/rankwire/internal/jobenv"
)

// This file gives a group its name at the NATS server, and finds other groups there.

const (
	// askTimeout is how long a group may take to answer. One that misses
	// silencesToReplace questions loses its name to a group that wants it.
	askTimeout        = time.Second
	silencesToReplace = 2
	// repeatEvery is the pause before a message that NATS may have lost is repeated.
	repeatEvery = 100 * time.Millisecond
	// Groups that claim a name within tieWindow of each other did not see each other.
	tieWindow = 5 * time.Second

	startsTopic = "starts"
)

func nameTopic(name string) string { return "name " + name }

var errRestarted = errors.New("another start of the group has its name")

// A notice is a message at the NATS server.
type notice struct {
	Card card `msgpack:"card"` // of the sender's group

	// A notice to one rank asks it for a link; see dial.
	Rank      int       `msgpack:"rank,omitempty"`
	Direction direction `msgpack:"direction,omitempty"` // as the sender sees it
	Attempt   int64     `msgpack:"attempt,omitempty"`
}

// A remote is an engine's part in the pool of jobs that share a server and a secret.
type remote struct {
	engine    *Engine
	directory *directory.Directory[notice]
	claimed   time.Time
	alive     context.Context // ends, with the cause, when the group can no longer use its name
	end       context.CancelCauseFunc

	// Guarded by the engine's mutex.
	queries  map[string][]*query // by name; a goroutine asks for each name that is here
	attempts int64               // the number of the latest link that this rank receives on
}

// A query waits for a group to answer.
type query struct {
	ctx      context.Context
	address  string
	since    time.Time
	patience time.Duration // negative for no limit
	found    func(*peer, *failure)
}

func withPatience(ctx context.Context, patience time.Duration, cause error) (context.Context, context.CancelFunc) {
	if patience < 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, patience, cause)
}

// dialServer connects to the NATS server, and waits for the group's name to be free.
func (o *opening) dialServer(ctx context.Context) error {
	cfg := &o.config
	if cfg.Network.NATS == "" {
		return nil
	}
	ctx, cancel := withPatience(ctx, cfg.Network.JoinTimeout, nil)
	defer cancel()
	d, err := directory.Dial[notice](ctx, jobenv.Server(cfg.Network), cfg.Secret)
	if err != nil {
		return err
	}
	r := &remote{engine: o.Engine, directory: d, queries: map[string][]*query{}}
	r.alive, r.end = context.WithCancelCause(context.Background())
	o.remote = r
	if o.self.Rank > 0 {
		return nil
	}
	// The group that this one replaces may still be closing, or may be frozen.
	for silences := 0; silences < silencesToReplace; {
		holder, err := r.ask(cfg.Name)
		if errors.Is(err, directory.ErrAbsent) {
			break
		}
		if err != nil {
			silences++
			continue
		}
		select {
		case <-time.After(repeatEvery):
		case <-ctx.Done():
			return fmt.Errorf("%w: %s is running", ErrNameTaken, holder.address())
		}
	}
	return nil
}

// listen makes this rank reachable.
func (o *opening) listen(ctx context.Context) error {
	r := o.remote
	if r == nil {
		return nil
	}
	r.claimed = time.Now()
	d, own := r.directory, &o.card
	ctx, cancel := context.WithTimeout(ctx, max(o.config.Network.JoinTimeout, defaultConnectTimeout))
	defer cancel()
	return errors.Join(
		d.Listen(startsTopic, r.hearStart),
		d.Listen(rankTopic(own, o.self.Rank), r.hearDial),
		d.Answer(nameTopic(own.Group.Name), own.Instance, notice{Card: *own}),
		d.Flush(ctx))
}

// announce tells the pool that the name has a new holder, so that nobody waits for
// heartbeats to give up on the one before.
func (r *remote) announce() {
	ctx, cancel := context.WithTimeout(r.alive, askTimeout)
	defer cancel()
	// Without the announcement others still find this group, only later.
	_ = r.directory.Tell(startsTopic, notice{Card: r.engine.card})
	_ = r.directory.Flush(ctx)
}

func (r *remote) close() {
	r.end(ErrClosed)
	r.directory.Close()
}

func (r *remote) hearStart(n notice) {
	e, name := r.engine, n.Card.Group.Name
	if name == e.card.Group.Name {
		r.hearRival(n.Card)
		return
	}
	e.mu.Lock()
	if p := e.peers[name]; p != nil && !p.local && p.Instance != n.Card.Instance {
		p.disconnect(errRestarted)
	}
	wanted := len(r.queries[name]) > 0
	e.mu.Unlock()
	if wanted {
		r.learn(n.Card, func(p *peer) { r.settle(name, p) })
	}
}

// hearRival gives the name up to a group that took it while this one was frozen or
// cut off. Of two that start together, the later keeps it.
func (r *remote) hearRival(rival card) {
	e := r.engine
	if rival.Instance == e.card.Instance || time.Since(r.claimed) < tieWindow && rival.Started < e.card.Started {
		return
	}
	cause := fmt.Errorf("%w: %s has replaced this group", ErrNameTaken, rival.address())
	r.end(cause)
	r.directory.Close()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.peers {
		if !p.local {
			p.disconnect(cause)
		}
	}
}

// learn takes note of a group that has been heard from, and calls then with the
// mutex held. It ignores a group that a running one has replaced.
func (r *remote) learn(c card, then func(*peer)) {
	e, name := r.engine, c.Group.Name
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.peers[name]
	if p == nil || p.Instance != c.Instance {
		e.mu.Unlock()
		p = e.newPeer(c)
		e.mu.Lock()
	}
	known := e.peers[name]
	switch {
	case e.closed || r.alive.Err() != nil || known != nil && known.local:
		return
	case known == nil:
	case known.Instance == c.Instance:
		p = known
	case known.current() && known.Started > c.Started:
		return
	default:
		known.disconnect(errRestarted)
	}
	if known != p {
		e.peers[name] = p
		// A rank that no route needs never links, and would keep the group for ever.
		time.AfterFunc(defaultConnectTimeout, func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			p.dropIfUnlinked()
		})
	}
	p.suspect = false
	then(p)
}

func (r *remote) ask(name string) (card, error) {
	ctx, cancel := context.WithTimeout(r.alive, askTimeout)
	defer cancel()
	answer, err := r.directory.Ask(ctx, nameTopic(name))
	return answer.Card, err
}

// lookUp adds a query. The mutex is held.
func (r *remote) lookUp(q *query) {
	name, _ := splitAddress(q.address)
	_, asking := r.queries[name]
	r.queries[name] = append(r.queries[name], q)
	if !asking {
		r.engine.running.Go(func() { r.search(name) })
	}
}

// search asks for a name until no query waits for it.
func (r *remote) search(name string) {
	for {
		c, err := r.ask(name)
		if err == nil {
			r.learn(c, func(p *peer) { r.settle(name, p) })
		}
		if !r.expire(name, err) {
			return
		}
		if err != nil {
			select {
			case <-time.After(repeatEvery):
			case <-r.alive.Done():
			}
		}
	}
}

// settle answers the queries for a name with the group that has it. The mutex is held.
func (r *remote) settle(name string, p *peer) {
	queries, asking := r.queries[name]
	if asking {
		r.queries[name] = nil
	}
	for _, q := range queries {
		if p.matches(q.address) {
			q.found(p, nil)
		} else {
			q.found(nil, place{Rank: wholeGroup, Group: name}.lost(errRestarted))
		}
	}
}

// expire fails the queries for a name that have waited long enough, and reports
// whether any are left. Silence is why the latest question got no answer.
func (r *remote) expire(name string, silence error) bool {
	e := r.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	var left []*query
	for _, q := range r.queries[name] {
		waited := time.Since(q.since)
		_, instance := splitAddress(q.address)
		// A group with an address has started already, so its absence means its end.
		gone := instance != "" && errors.Is(silence, directory.ErrAbsent) && waited > askTimeout
		switch {
		case r.alive.Err() != nil:
			q.found(nil, e.self.failure(context.Cause(r.alive)))
		case q.ctx.Err() != nil:
		case gone || q.patience >= 0 && waited > q.patience:
			cause := fmt.Errorf("no group with this name and secret has answered for %v", waited.Round(repeatEvery))
			if silence != nil && !errors.Is(silence, directory.ErrAbsent) {
				cause = fmt.Errorf("%w (%s)", cause, silence.Error())
			}
			q.found(nil, place{Rank: wholeGroup, Group: name}.lost(cause))
		default:
			left = append(left, q)
		}
	}
	r.queries[name] = left
	if len(left) == 0 {
		delete(r.queries, name)
	}
	return len(left) > 0
}
