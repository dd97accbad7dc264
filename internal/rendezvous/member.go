package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// farewellTimeout bounds how long a rank that is going anyway tries to say so.
const farewellTimeout = 10 * time.Second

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
}

// Observer is the part of a rank that the control plane informs and questions.
type Observer interface {
	// Failed reports a failure, once. If over, the job has ended for this rank.
	Failed(f Failure, over bool)

	// Calls returns the calls that are blocked now.
	Calls() []Call

	// LongestWait returns how long the oldest of them has waited.
	LongestWait() time.Duration

	// Position returns how many collectives the rank has started on a communicator.
	Position(comm uint64) uint64
}

// Member is one rank's end of the control plane.
type Member struct {
	cfg         MemberConfig
	post        *post
	coordinator *Coordinator // in rank 0 of a job with no launcher
	heard       atomic.Bool  // from the coordinator, since the watchdog last looked
	looking     atomic.Bool  // a beat is asking the observer

	joined chan struct{} // closed when roster is set
	over   context.Context
	end    context.CancelCauseFunc
	alone  context.Context // ends when the coordinator is out of reach
	part   context.CancelCauseFunc

	mu       sync.Mutex
	roster   *Roster
	timeout  time.Duration
	failures []Failure
	observer Observer
	requests uint64
	pending  map[uint64]*request
}

type request struct {
	gather string // the id of the gather that answers it, if one does
	answer chan *message
}

// NewMember prepares to join on conn, which stays the caller's.
func NewMember(conn *nats.Conn, cfg MemberConfig) (*Member, error) {
	p, err := newPost(conn, cfg.Job)
	if err != nil {
		return nil, err
	}
	cfg.Policy = cfg.Policy.WithDefaults()
	m := &Member{cfg: cfg, post: p, joined: make(chan struct{}), pending: map[uint64]*request{}}
	m.over, m.end = context.WithCancelCause(context.Background())
	m.alone, m.part = context.WithCancelCause(context.Background())
	p.watch(func(err error) { m.lose(err.Error()) })
	if !cfg.Supervised && cfg.Identity.Rank == 0 {
		job := CoordinatorConfig{Job: cfg.Job, Size: cfg.Identity.Size, Policy: cfg.Policy, OnStall: cfg.OnStall}
		if m.coordinator, err = newCoordinator(conn, job, p.instance); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(p.listen(toAll, m.handle), p.listen(toInstance(p.instance), m.handle)); err != nil {
		m.Close()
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
	start := time.Now()
	for pause := m.firstPause(); ; pause = min(2*pause, maxPause) {
		if err := m.post.send(toCoordinator, greeting); err != nil {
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
		if m.heard.Swap(false) {
			start = time.Now()
		} else if limit := m.cfg.Policy.JoinTimeout; limit > 0 && time.Since(start) > limit {
			m.lose(fmt.Sprintf("no answer within %v; is it running, with the same server, job name and secret?", limit))
		}
	}
}

const maxPause = 2 * time.Second

// firstPause is how long a request waits before it is first repeated. A launcher
// listens before its ranks start; rank 0 may start last.
func (m *Member) firstPause() time.Duration {
	if m.cfg.Supervised {
		return time.Second
	}
	return 50 * time.Millisecond
}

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
// so value must not be empty. All callers get the same result. A key serves once.
func (m *Member) Gather(ctx context.Context, key string, members []int, value []byte) ([][]byte, error) {
	if len(value) == 0 {
		return nil, fmt.Errorf("meeting %q: empty value", key)
	}
	if err := checkMembers(members, m.Rank(), m.Size()); err != nil {
		return nil, fmt.Errorf("meeting %q: %w", key, err)
	}
	answer, err := m.call(ctx, m.over, &message{Give: &give{Key: key, Members: members, Value: value}})
	if err != nil {
		return nil, err
	}
	return answer.Result.Values, nil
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
// launcher heard. severed is the rank whose loss was the cause, or [NoRank].
func (m *Member) Fail(f Failure, severed int) bool {
	if !m.cfg.Supervised && (m.over.Err() != nil || severed == 0) {
		return false // rank 0 needs no more news, or is past hearing it
	}
	const most = 256 << 10
	if len(f.Cause) > most {
		f.Cause = f.Cause[:most] + "..."
	}
	_, err := m.farewell(&message{Failure: &f, Severed: severed})
	return err == nil && m.cfg.Supervised
}

// Leave tells the coordinator that this rank has finished.
func (m *Member) Leave(stats Stats) {
	_, _ = m.farewell(&message{Leave: &stats}) // a coordinator that is gone needs no goodbye
}

// SendSpans hands spans to the coordinator. Calls must not overlap.
func (m *Member) SendSpans(spans []Span) error {
	for batch := range slices.Chunk(spans, 1<<14) {
		if _, err := m.farewell(&message{Spans: batch}); err != nil {
			return err
		}
	}
	return nil
}

// ClockOffset estimates what to add to this host's clock to get the
// coordinator's, from the quickest of a few round trips.
func (m *Member) ClockOffset() (offset time.Duration) {
	quickest := farewellTimeout
	for range 8 {
		sent := time.Now()
		answer, err := m.farewell(&message{})
		if err != nil {
			break
		}
		if trip := time.Since(sent); trip < quickest {
			quickest, offset = trip, time.Unix(0, answer.Clock).Sub(sent.Add(trip/2))
		}
	}
	return offset
}

// farewell makes a request that matters even after the job has failed.
func (m *Member) farewell(msg *message) (*message, error) {
	timeout := farewellTimeout
	if !m.cfg.Supervised {
		timeout = lingerTimeout // rank 0 waits no longer to hear it
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return m.call(ctx, m.alone, msg)
}

// call repeats a request until it is answered or either context ends.
func (m *Member) call(ctx, life context.Context, msg *message) (*message, error) {
	req := &request{answer: make(chan *message, 1)}
	if msg.Give != nil {
		req.gather = gatherID(msg.Give.Key, msg.Give.Members)
	}
	m.mu.Lock()
	m.requests++
	msg.Request = m.requests
	m.pending[msg.Request] = req
	msg.Floor = m.floor()
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		delete(m.pending, msg.Request)
		m.mu.Unlock()
	}()
	for pause := 5 * m.firstPause(); life.Err() == nil; pause = min(2*pause, maxPause) {
		if err := m.post.send(toCoordinator, msg); err != nil {
			return nil, err
		}
		select {
		case answer := <-req.answer:
			return answer, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-life.Done():
		case <-time.After(min(pause, time.Second)):
		}
	}
	select {
	case answer := <-req.answer: // it came just before the end
		return answer, nil
	default:
		return nil, context.Cause(life)
	}
}

// floor returns the lowest number of a request that is, or may yet be, open.
func (m *Member) floor() uint64 {
	floor := m.requests + 1
	for number := range m.pending {
		floor = min(floor, number)
	}
	return floor
}

func (m *Member) handle(_ uint64, msg *message) {
	m.heard.Store(true)
	m.mu.Lock()
	defer m.mu.Unlock()
	if msg.Refusal != "" {
		refusal := Failure{Rank: NoRank, Kind: Startup, Code: 1, Cause: msg.Refusal}
		m.part(refusal)
		m.record(refusal, true)
	}
	if r := msg.Roster; r != nil && m.roster == nil && m.Rank() < len(r.Instances) && r.Instances[m.Rank()] == m.post.instance {
		m.roster = r
		close(m.joined)
	}
	if msg.State != nil {
		m.learn(msg.State)
	}
	for number, req := range m.pending {
		if number == msg.Request && req.gather == "" || msg.Result != nil && msg.Result.ID == req.gather {
			select {
			case req.answer <- msg:
			default:
			}
		}
	}
	if msg.Probe != nil {
		go m.answerProbe(m.observer, msg.Probe)
	}
}

// lingerTimeout bounds how long a coordinating rank stays for the others.
const lingerTimeout = 2 * time.Second

// Close releases the member. A rank that coordinates first stays a moment for
// the others, who may have lost its last answer.
func (m *Member) Close() {
	if c := m.coordinator; c != nil {
		for deadline := time.After(lingerTimeout); m.alone.Err() == nil && c.needed(); {
			select {
			case <-c.changed:
			case <-deadline:
				m.part(ErrClosed)
			}
		}
		c.Close()
		_ = m.post.conn.FlushTimeout(time.Second) // the last answers; their askers time out otherwise
	}
	m.end(ErrClosed)
	m.part(ErrClosed)
	m.post.close()
}

// needed reports whether a member other than the owner has yet to say goodbye.
func (c *Coordinator) needed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.ranks[1:], func(r rankState) bool { return r.active() && !r.informed })
}
