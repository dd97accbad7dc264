package rendezvous

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/busyprobe"
)

// CoordinatorConfig describes the job to coordinate.
type CoordinatorConfig struct {
	Job    Job
	Size   int
	Policy Policy
	Hosts  []string // by rank, where known in advance

	// Preparing, if set, reports whether ranks wait for the launcher, and so cannot join yet.
	Preparing func() bool

	OnStall func(*Report)                        // called on a goroutine of its own
	OnSpans func(rank int, spans activity.Spans) // called on the goroutine that handles messages
}

// Coordinator holds the one true state of a job.
type Coordinator struct {
	cfg     CoordinatorConfig
	host    host
	asker   busyprobe.Asker
	channel *channel
	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	changed chan struct{}

	mu        sync.Mutex
	ranks     []rankState
	instances map[uint64]int // the rank of each member
	first     *Identity      // of the first member, with which the others must agree
	refused   string         // why the latest duplicate was refused
	roster    *Roster        // nil until all have joined
	failures  []Failure      // in the order in which they became known
	announced state
	gathers   map[string]*gather
	surveys   map[uint64]*survey
	rounds    uint64
	joining   time.Duration // since the first member joined
	stall     stallWatch
	reporting bool          // a stall report is being made
	busyFor   time.Duration // how much longer to announce that a rank was busy
}

type rankState struct {
	Identity
	instance uint64 // zero until it joins
	floor    uint64 // its requests below this one are settled
	spans    uint64 // the request that brought its latest spans

	silence time.Duration // since its last sign of life
	busy    bool          // that sign came from its responder
	beat    *beat         // its heartbeat, if one has come since the last tick
	wait    waitClock

	gathers   []*gather // whose result it may still ask for
	withdrawn []uint64  // requests whose late copies must not give again
	closing   uint64    // the request with which it gave to the closing gather

	stats    *activity.Stats // set once it has left
	failure  *Failure
	exited   bool
	informed bool // it has heard that the job is over
}

func (r *rankState) active() bool { return r.instance != 0 && r.stats == nil && r.failure == nil }

func newCoordinator(conn *nats.Conn, cfg CoordinatorConfig, h host) (*Coordinator, error) {
	p, err := newChannel(conn, cfg.Job)
	if err != nil {
		return nil, err
	}
	cfg.Policy = cfg.Policy.WithDefaults()
	c := &Coordinator{
		cfg: cfg, channel: p, host: h,
		changed:   make(chan struct{}, 1),
		ranks:     make([]rankState, cfg.Size),
		instances: map[uint64]int{},
		gathers:   map[string]*gather{},
		surveys:   map[uint64]*survey{},
		announced: state{Timeout: cfg.Policy.HeartbeatTimeout},
	}
	for rank, host := range cfg.Hosts {
		c.ranks[rank].Host = host
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	if err := p.listen(toCoordinator, c.handle); err != nil {
		return nil, err
	}
	go c.tick()
	return c, nil
}

// Close stops the coordinator.
func (c *Coordinator) Close() {
	c.stop()
	c.asker.Close()
	c.channel.close()
}

// Changed is signalled when a rank fails or leaves.
func (c *Coordinator) Changed() <-chan struct{} { return c.changed }

// Failures returns what has gone wrong so far, in the order in which it became
// known and without the first skip, and whether that has ended the job.
func (c *Coordinator) Failures(skip int) (failures []Failure, over bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.failures[skip:]), c.announced.Over
}

// Joined reports whether the rank has ever joined.
func (c *Coordinator) Joined(rank int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ranks[rank].instance != 0
}

// Stats returns what the rank said when it left, or nil if it has not.
func (c *Coordinator) Stats(rank int) *activity.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ranks[rank].stats
}

// Fail records a failure seen from outside the ranks. Only the first failure of
// each rank counts.
func (c *Coordinator) Fail(f Failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fail(f)
}

// Exited records that a rank's process exited with code 0. That is a failure
// if the others still need it. It is none for a program that does not use
// rankwire, so for a rank that never joined it counts only once another has.
func (c *Coordinator) Exited(rank int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ranks[rank].exited = true
	c.checkExited(rank)
}

func (c *Coordinator) checkExited(rank int) {
	r := &c.ranks[rank]
	if !r.exited || r.stats != nil || c.first == nil {
		return
	}
	cause := "exited with code 0 before " + activity.CloseName(r.MPI)
	if r.instance == 0 {
		cause = "exited with code 0 and never joined the job"
	}
	c.fail(Failure{Rank: rank, Kind: Exited, Code: 1, Cause: cause, KnockOn: c.announced.Over})
}

func (c *Coordinator) fail(f Failure) {
	if f.Rank != NoRank {
		r := &c.ranks[f.Rank]
		if r.failure != nil {
			return
		}
		f.Host, r.failure = r.Host, &f
	} else if c.announced.Over {
		return
	}
	c.failures = append(c.failures, f)
	defer c.notify()
	if c.announced.Over {
		return // nobody needs to hear of each rank that follows
	}
	brief := f
	brief.Cause, _, _ = strings.Cut(f.Cause[:min(len(f.Cause), 2048)], "\n")
	c.announced.Failures = append(c.announced.Failures, brief)
	c.announced.Over = !c.cfg.Policy.Continue || f.Rank == NoRank || f.Kind == Aborted || c.roster == nil || !c.host.outlives(f.Rank)
	c.tell(toAll, &message{State: &c.announced})
	if !c.announced.Over {
		c.settleAll()
		c.release(f.Rank)
	}
}

func (c *Coordinator) notify() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// tell sends a message that the job cannot do without.
func (c *Coordinator) tell(to address, m *message) {
	if err := c.channel.send(to, m); err != nil {
		c.fail(Failure{Rank: NoRank, Kind: Errored, Code: 1, Cause: err.Error()})
	}
}

func (c *Coordinator) handle(from uint64, m *message) {
	if m.Status {
		go func() { _ = c.channel.send(toInstance(from), &message{Report: c.Survey(c.ctx)}) }() // the asker times out
		return
	}
	if rank, fresh := c.update(from, m); fresh && c.cfg.OnSpans != nil {
		c.cfg.OnSpans(rank, *m.Spans)
	}
}

// update applies a member's message, and reports whether it brought new spans.
func (c *Coordinator) update(from uint64, m *message) (rank int, spans bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.Hello != nil {
		c.admit(from, m.Hello)
		return 0, false
	}
	rank, known := c.instances[from]
	if !known {
		return 0, false
	}
	r := &c.ranks[rank]
	r.silence, r.busy = 0, false
	if m.Floor > r.floor {
		r.floor = m.Floor
		c.release(rank)
		if r.closed() {
			c.settleAll()
		}
	}
	switch {
	case m.Request != 0 && m.Request < r.floor: // a late copy
		return rank, false
	case m.Give != nil:
		c.give(rank, m.Request, m.Give)
		return rank, false
	case m.Beat != nil:
		r.beat = m.Beat
		if m.Beat.Over && !r.informed {
			r.informed = true
			c.notify()
		}
	case m.Snapshot != nil:
		c.collect(rank, m.Snapshot)
	case m.Failure != nil:
		if peer := m.Severed; peer > 0 && peer < len(c.ranks) {
			if f := c.host.brokenLink(rank, peer); f != nil {
				c.fail(*f)
			}
		}
		m.Failure.Rank = rank
		c.fail(*m.Failure)
	case m.Ended != nil:
		if peer := m.Ended.Rank; peer > 0 && peer < len(c.ranks) && c.ranks[peer].active() {
			c.fail(*m.Ended)
		}
	case m.Leave != nil:
		r.stats = m.Leave
		c.notify()
	case m.Spans != nil && m.Request > r.spans:
		r.spans, spans = m.Request, true
	}
	if m.Request != 0 {
		c.tell(toInstance(from), &message{Request: m.Request, Clock: time.Now().UnixNano()})
	}
	return rank, spans
}
