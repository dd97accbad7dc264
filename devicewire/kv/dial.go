package kv

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/devicewire/kv/internal/directory"
)

// A dial is the making of a link with a rank of another job.
//
// Such a link is a job of its own, with two ranks, so it gets shared memory or
// TCP, authentication and heartbeats as any job does, and its end concerns nobody
// else. Either end may want the link first, and repeats a notice until it is up.
// Only the receiving end numbers the attempts, so that both join the same job.
type dial struct {
	// Guarded by the engine's mutex.
	attempt int64         // 0 until the sending end has heard one
	changed chan struct{} // closed, and replaced, when attempt grows
}

func rankTopic(c *card, rank int) string { return fmt.Sprint("rank ", rank, " ", c.address()) }

// startLink returns a new link that connects in the background. The mutex is held.
func (r *remote) startLink(p *peer, d direction, rank int) *link {
	e := r.engine
	l := e.newLink(place{Rank: rank, Group: p.Group.Name}, linkKind{direction: d})
	l.peer, l.dial = p, &dial{changed: make(chan struct{})}
	if d == receiving {
		r.attempts++
		l.dial.attempt = r.attempts
	}
	e.running.Go(func() { r.runLink(l) })
	return l
}

// hearDial makes this rank's end of a link that another rank wants.
func (r *remote) hearDial(n notice) {
	if n.Rank < 0 || n.Rank >= n.Card.Group.Size || n.Direction < 0 || n.Direction >= directions {
		return
	}
	r.learn(n.Card, func(p *peer) {
		d := n.Direction.reverse()
		if old := p.links[d][n.Rank]; d == sending && old != nil && old.connected && n.Attempt > old.dial.attempt {
			old.cut(errors.New("the other end has lost the link"))
			r.engine.peers[p.Group.Name], p.suspect = p, false // losing its only link has dropped it
		}
		l := p.link(d, n.Rank)
		if d == sending && n.Attempt > l.dial.attempt {
			close(l.dial.changed)
			l.dial.attempt, l.dial.changed = n.Attempt, make(chan struct{})
		}
	})
}

// runLink is the whole life of a link with another job.
func (r *remote) runLink(l *link) {
	e := r.engine
	patience := e.config.Network.JoinTimeout
	ctx, cancel := withPatience(l.usable, patience, fmt.Errorf("it has not connected within %v", patience))
	stop := context.AfterFunc(r.alive, cancel)
	joining, giveUp := context.WithCancelCause(ctx)
	go r.watchName(joining, l.peer.Group.Name, giveUp)
	job, err := r.join(joining, l)
	giveUp(nil)
	stop()
	cancel()
	if err != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.lose(l, err)
		l.stop(err)
		close(l.opened)
		return
	}

	// The peer is now watched by heartbeats, and a device wire has its own time limit.
	err = l.open(l.usable, job.World)
	if err == nil {
		l.serve()
	} else {
		job.World.Revoke(err)
		_ = l.free(e.life) // it can only repeat err
	}

	// Leaving the job waits for a frozen peer, which must not hold up Close.
	ctx, cancel = context.WithCancel(e.life)
	defer cancel()
	defer context.AfterFunc(r.alive, func() { time.AfterFunc(askTimeout, cancel) })()
	_ = job.Close(ctx) // the link's requests have their outcomes, whatever this says
}

// watchName gives up on a link whose group has gone since it was heard from. Until the
// link is up, no heartbeat would tell.
func (r *remote) watchName(ctx context.Context, name string, giveUp context.CancelCauseFunc) {
	for absences := 0; absences < silencesToReplace; {
		select {
		case <-time.After(askTimeout):
		case <-ctx.Done():
			return
		}
		if _, err := r.ask(name); errors.Is(err, directory.ErrAbsent) {
			absences++
		} else {
			absences = 0
		}
	}
	giveUp(errors.New("the group ended before it connected"))
}

// join returns this rank of the link's job.
func (r *remote) join(ctx context.Context, l *link) (*rankwire.Rank, error) {
	e := r.engine
	for {
		e.mu.Lock()
		attempt, changed := l.dial.attempt, l.dial.changed
		e.mu.Unlock()

		current, cancel := context.WithCancel(ctx)
		go r.repeatNotice(current, l, attempt, changed, cancel)
		job, err := r.joinAttempt(current, l, attempt)
		superseded := current.Err() != nil
		cancel()
		switch {
		case err == nil:
			return job, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case !superseded:
			return nil, err
		}
	}
}

// repeatNotice asks the other end for the link until ctx ends, and calls cancel if
// a later attempt takes the place of this one.
func (r *remote) repeatNotice(ctx context.Context, l *link, attempt int64, changed <-chan struct{}, cancel func()) {
	n := notice{Card: r.engine.card, Rank: r.engine.self.Rank, Direction: l.direction, Attempt: attempt}
	for ctx.Err() == nil {
		_ = r.directory.Tell(rankTopic(&l.peer.card, l.place.Rank), n) // a failure is a lost message
		select {
		case <-time.After(repeatEvery):
		case <-changed:
			cancel()
		case <-ctx.Done():
		}
	}
}

func (r *remote) joinAttempt(ctx context.Context, l *link, attempt int64) (*rankwire.Rank, error) {
	if attempt == 0 {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	e := r.engine
	var ends [directions]string
	ends[l.direction] = rankTopic(&e.card, e.self.Rank)
	ends[l.direction.reverse()] = rankTopic(&l.peer.card, l.place.Rank)
	cfg := rankwire.Config{
		Size: 2, Job: fmt.Sprintf("kv link %d from %q to %q", attempt, ends[sending], ends[receiving]),
		Secret: e.config.Secret, Host: e.self.Host, Options: e.config.Network,
	}
	// Rank 0 coordinates the job, and so learns first of the other's death. That is
	// the receiver, whose blocks and siblings wait for the news.
	if l.direction == sending {
		cfg.Rank = 1
	}
	return rankwire.Join(ctx, cfg)
}
