package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/busyprobe"
	"github.com/rankwire/rankwire/internal/runclock"
)

// ErrClosed ends the calls of a member that has been closed.
var ErrClosed = errors.New("the rank has left the job")

// MemberConfig describes a rank that wants to join.
type MemberConfig struct {
	Job      Job
	Identity Identity

	// Supervised says that a launcher coordinates the job. Otherwise rank 0
	// does, under its Policy, and reports stalls to its OnStall.
	Supervised bool
	Policy     Policy
	OnStall    func(*Report)

	// LastCall, if not nil, names the latest call of a program that is not in Go. Reports show
	// that in place of the stacks of goroutines, which are all the library's.
	LastCall func() string

	// Embedded says that the launcher runs the NATS server.
	Embedded bool

	// PortMin and PortMax bound the port of the rank's responder, unless both are zero.
	PortMin, PortMax int
}

// Observer is the part of a rank that the control plane informs and questions.
type Observer interface {
	// Failed reports a failure, once. If over, the job has ended for this rank.
	Failed(f Failure, over bool)

	// Calls returns the calls that are blocked now.
	Calls() []activity.Call

	// LongestWait returns how long the oldest of them has waited.
	LongestWait() time.Duration

	// Position returns how many collectives the rank has started on a communicator.
	Position(comm uint64) uint64
}

// Member is one rank's end of the control plane.
type Member struct {
	cfg       MemberConfig
	channel   *channel
	upstream  upstream
	responder *busyprobe.Responder // nil where there can be none

	heard              atomic.Bool // from the coordinator, since watchCoordinator last looked
	coordinatorExcused atomic.Bool // it is silent, but known to be there
	someoneBusy        atomic.Bool // as of its last tick
	looking            atomic.Bool // a beat is asking the observer

	joined     chan struct{} // closed when roster is set
	over       context.Context
	end        context.CancelCauseFunc
	alone      context.Context // ends when the coordinator is out of reach
	disconnect context.CancelCauseFunc

	mu       sync.Mutex
	roster   *Roster
	timeout  time.Duration
	failures []Failure
	observer Observer
	requests uint64
	pending  map[uint64]*request
}

// NewMember prepares to join on conn, which stays the caller's.
func NewMember(conn *nats.Conn, cfg MemberConfig) (*Member, error) {
	p, err := newChannel(conn, cfg.Job)
	if err != nil {
		return nil, err
	}
	cfg.Policy = cfg.Policy.WithDefaults()
	m := &Member{cfg: cfg, channel: p, joined: make(chan struct{}), pending: map[uint64]*request{}}
	m.over, m.end = context.WithCancelCause(context.Background())
	m.alone, m.disconnect = context.WithCancelCause(context.Background())
	if m.upstream, err = newUpstream(m); err != nil {
		return nil, err
	}
	p.watch(func(err error) { m.lose(err.Error()) })
	if socketOf(conn) != nil {
		// Without a responder the rank still works, and is judged by its heartbeats alone.
		m.responder, err = busyprobe.Start(LocalAddress(conn), cfg.PortMin, cfg.PortMax)
		if err == nil {
			m.cfg.Identity.Responder = m.responder.Target
		}
	}
	if err := errors.Join(p.listen(toAll, m.handle), p.listen(toInstance(p.instance), m.handle)); err != nil {
		m.Close(context.Background())
		return nil, err
	}
	return m, nil
}

// Rank returns the member's world rank.
func (m *Member) Rank() int { return m.cfg.Identity.Rank }

// Size returns the number of ranks in the job.
func (m *Member) Size() int { return m.cfg.Identity.Size }

// Alone ends when the coordinator is out of reach for good, or after Close.
func (m *Member) Alone() context.Context { return m.alone }

// Join waits until every rank has joined. When the job fails first, the error
// is a [Failure].
func (m *Member) Join(ctx context.Context) (*Roster, error) {
	greeting := &message{Hello: &hello{Protocol: Protocol, Identity: m.cfg.Identity}}
	clock := runclock.Start()
	defer clock.Stop()
	var lastHeard time.Duration
	for pause := m.upstream.firstPause(); ; pause = min(2*pause, maxPause) {
		if err := m.channel.send(toCoordinator, greeting); err != nil {
			return nil, err
		}
		select {
		case <-m.joined:
			go m.watchCoordinator()
			if len(m.roster.Processes) == m.Size() {
				go m.watchNeighbours()
			}
			return m.roster, nil
		case <-m.over.Done():
			return nil, context.Cause(m.over)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
		// A coordinator that answers keeps the deadline, because it knows who is absent.
		if m.heard.Swap(false) || m.upstream.excused() {
			lastHeard = clock.Now()
		} else if limit := m.cfg.Policy.JoinTimeout; limit > 0 && clock.Now()-lastHeard > limit {
			m.lose(fmt.Sprintf("no answer within %v; is it running, with the same server, job name and secret?", limit))
		}
	}
}

const maxPause = 2 * time.Second

// Observe starts informing o, beginning with the failures so far.
func (m *Member) Observe(o Observer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.observer = o
	for i, f := range m.failures {
		o.Failed(f, i == len(m.failures)-1 && m.over.Err() != nil)
	}
}

// Gather returns each member's value, once every member has given one or is
// dead. members are world ranks; nil means all. A dead member's entry is nil,
// so value must not be empty. The entry of a member that has given to the gather
// "close" instead is the single byte 1. All callers get the same result. A key
// serves once.
func (m *Member) Gather(ctx context.Context, key string, members []int, value []byte) ([][]byte, error) {
	g := &give{Key: key, Members: members, Value: value}
	if err := m.check(g); err != nil {
		return nil, err
	}
	answer, err := m.call(ctx, m.over, &message{Give: g})
	if err != nil {
		return nil, err
	}
	return answer.Result.Values, nil
}

func (m *Member) check(g *give) error {
	if len(g.Value) == 0 {
		return fmt.Errorf("meeting %q: empty value", g.Key)
	}
	if err := checkMembers(g.Members, m.Rank(), m.Size()); err != nil {
		return fmt.Errorf("meeting %q: %w", g.Key, err)
	}
	return nil
}

// Meet is a Gather that can be cancelled cleanly, and that settles broken links.
//
// If ctx ends first, Meet takes the value back and reports withdrawn: the gather is
// as if Meet had not been called. If the coordinator does not confirm that in time,
// the value counts as given.
//
// unreachable lists members with which this rank has no working link. Where both
// ends of such a link are alive, the coordinator fails one before it decides.
func (m *Member) Meet(ctx context.Context, key string, members []int, value []byte, unreachable []int) (values [][]byte, withdrawn bool, err error) {
	g := &give{Key: key, Members: members, Value: value, Unreachable: unreachable}
	if err := m.check(g); err != nil {
		return nil, true, err
	}
	msg := &message{Give: g}
	req := m.open(msg)
	defer m.forget(req)
	answer, err := m.await(ctx, m.over, req, msg)
	if err != nil && ctx.Err() != nil {
		grace, cancel := withGrace(ctx)
		defer cancel()
		withdrawal := &message{Request: req.number, Give: &give{Key: key, Members: members, Withdraw: true}}
		if answer, err = m.await(grace, m.over, req, withdrawal); err != nil {
			m.giveAgain(g)
		}
	}
	switch {
	case err != nil:
		return nil, false, err
	case answer.Result == nil:
		return nil, true, context.Cause(ctx)
	}
	return answer.Result.Values, false, nil
}

// giveAgain makes sure in the background that a value is given, whatever becomes of
// its withdrawal, so that the other members do not wait for ever.
func (m *Member) giveAgain(g *give) {
	msg := &message{Give: g}
	req := m.open(msg)
	go func() {
		defer m.forget(req)
		_, _ = m.await(m.over, m.over, req, msg) // fails only once the job is over
	}()
}

// Allgather gives every rank each rank's card, and fails if one has died.
func (m *Member) Allgather(ctx context.Context, round string, card []byte) ([][]byte, error) {
	cards, err := m.Gather(ctx, openingKey+round, nil, append([]byte{0}, card...))
	if err != nil {
		return nil, err
	}
	for rank := range cards {
		if len(cards[rank]) == 0 {
			m.mu.Lock()
			defer m.mu.Unlock()
			if i := slices.IndexFunc(m.failures, func(f Failure) bool { return f.Rank == rank }); i >= 0 {
				return nil, m.failures[i]
			}
			return nil, fmt.Errorf("rank %d failed during start-up", rank)
		}
		cards[rank] = cards[rank][1:]
	}
	return cards, nil
}

// Fail tells the coordinator that this rank has failed, and reports whether a
// launcher heard. severed is the rank whose loss was the cause, or [NoRank]. Like
// Leave, SendSpans and Close, it goes on for only a moment after ctx has ended.
func (m *Member) Fail(ctx context.Context, f Failure, severed int) bool {
	if !m.upstream.wantsFailure(severed) {
		return false
	}
	const most = 256 << 10
	if len(f.Cause) > most {
		f.Cause = f.Cause[:most] + "..."
	}
	_, err := m.farewell(ctx, &message{Failure: &f, Severed: severed})
	return err == nil && m.cfg.Supervised
}

// Leave tells the coordinator that this rank has finished.
func (m *Member) Leave(ctx context.Context, stats activity.Stats) {
	_, _ = m.farewell(ctx, &message{Leave: &stats}) // a coordinator that is gone needs no goodbye
}

// SendSpans hands spans to the coordinator. Calls must not overlap.
func (m *Member) SendSpans(ctx context.Context, spans activity.Spans) error {
	const most = 1 << 14
	spans.Open = spans.Open[:min(len(spans.Open), most)]
	for {
		n := min(len(spans.Ended), most)
		_, err := m.farewell(ctx, &message{Spans: &activity.Spans{Ended: spans.Ended[:n], Open: spans.Open}})
		spans.Ended = spans.Ended[n:]
		if err != nil || len(spans.Ended) == 0 {
			return err
		}
	}
}

// ClockOffset estimates what to add to this host's clock to get the
// coordinator's, from the quickest of a few round trips.
func (m *Member) ClockOffset(ctx context.Context) (offset time.Duration) {
	quickest := time.Duration(math.MaxInt64)
	for range 8 {
		sent := time.Now()
		answer, err := m.farewell(ctx, &message{})
		if err != nil {
			break
		}
		if trip := time.Since(sent); trip < quickest {
			quickest, offset = trip, time.Unix(0, answer.Clock).Sub(sent.Add(trip/2))
		}
	}
	return offset
}

func (m *Member) handle(_ uint64, msg *message) {
	m.heard.Store(true)
	m.coordinatorExcused.Store(false)
	m.mu.Lock()
	defer m.mu.Unlock()
	if msg.Refusal != "" {
		refusal := Failure{Rank: NoRank, Kind: Startup, Code: 1, Cause: msg.Refusal}
		m.disconnect(refusal)
		m.record(refusal, true)
	}
	if r := msg.Roster; r != nil && m.roster == nil && m.Rank() < len(r.Instances) && r.Instances[m.Rank()] == m.channel.instance {
		m.roster = r
		close(m.joined)
	}
	if msg.State != nil {
		m.learn(msg.State)
	}
	m.deliver(msg)
	if msg.Probe != nil {
		go m.answerProbe(m.observer, msg.Probe)
	}
}

// Close releases the member. A rank that coordinates first stays a moment for the others.
func (m *Member) Close(ctx context.Context) {
	ctx, cancel := withGrace(ctx)
	defer cancel()
	m.upstream.close(ctx)
	m.end(ErrClosed)
	m.disconnect(ErrClosed)
	m.responder.Close()
	m.channel.close()
}
