// Package engine moves a rank's messages. It matches sends with receives, keeps
// buffering within a budget, interprets collective schedules, and turns every
// disagreement, cancellation and death into an error.
//
// One lock guards everything, and the calling goroutine does the work: it polls
// the links until its own operation is done. A background goroutine takes over
// only while no call is in progress. Unexported methods need the lock.
package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

// Config describes a rank's place in its job. See collective.Config.
type Config struct {
	Rank        int
	Hosts       []string
	Routes      []transport.Transport
	Loopback    func() transport.Transport
	Nodes       []int
	Crowded     bool
	Strict      bool
	BufferBytes int
	Timed       bool
	Trace       bool
}

// Engine is one rank's end of a job.
type Engine struct {
	mu         sync.Mutex
	contenders atomic.Int32 // goroutines that want the lock from a spinning waiter
	Config

	links  []transport.Transport // each once
	direct transport.Direct      // the one among them that is
	pace   pace
	peers  []*peer // by world rank, made on first use
	window int     // credit per peer

	world  *Group
	groups map[uint64]*Group
	recent *Group
	freed  fifo[*Group] // the stand-ins among them

	ops        []*op // by index
	spareRuns  *run
	spareOps   *op
	unfinished int
	spareMail  *message
	buffers    bufferPool
	fresh      fifo[*op] // receives posted after all those in the table
	posted     table[op]
	runs       table[op] // collectives that wait
	unexpected table[message]
	wildcards  int    // posted receives that have one
	posts      uint64 // orders them
	probes     []*op

	header  transport.Header // of the frame being sent
	backlog []*peer          // those with frames to send
	dirty   bool             // a link may hold bytes back
	ready   fifo[opID]       // collectives that can take their next steps
	pulls   fifo[opID]       // receives to copy from their senders' memory
	lending int              // sends whose buffers peers may be copying
	idle    bool             // and they have been told that we can help
	staging []byte
	heat    memory.Heat

	waiters      []*waiter
	spareWaiters []*waiter
	driver       *waiter // the one that polls for all
	asleep       bool
	glances      uint
	background   background
	nextChores   time.Duration
	nextTrim     time.Duration

	history  history
	cycles   uint64 // rounds of searching for one
	disputed []*Group
	closing  bool
	closed   bool
	ended    error // why every call fails
	seating
	observer
}

// New starts an engine. The world is its first group.
func New(cfg Config) *Engine {
	size := len(cfg.Routes)
	e := &Engine{
		Config: cfg, peers: make([]*peer, size), groups: map[uint64]*Group{},
		recent: new(Group),
		window: max(cfg.BufferBytes/max(size-1, 1), minWindow),
	}
	e.Timed = e.Timed || e.Trace
	for _, link := range cfg.Routes {
		if link != nil && !slices.Contains(e.links, link) {
			e.links = append(e.links, link)
			if d, ok := link.(transport.Direct); ok {
				e.direct = d
			}
		}
	}
	e.seating = seatOf(cfg.Hosts, cfg.Rank)
	e.pace = paceOf(e.links, cfg.Crowded)
	members := make([]int, size)
	for i := range members {
		members[i] = i
	}
	e.world = e.define(worldID, members, cfg.Rank, false)
	e.background.start(e)
	return e
}

// World returns the group of all ranks.
func (e *Engine) World() *Group { return e.world }

func (e *Engine) lock() {
	if !e.mu.TryLock() {
		e.contend()
	}
}

func (e *Engine) contend() {
	e.contenders.Add(1)
	e.mu.Lock()
	e.contenders.Add(-1)
}

// enter opens a call that moves data. It returns the time, if calls are timed.
func (e *Engine) enter() time.Duration {
	if !e.mu.TryLock() { // lock, which is too long to be inlined
		e.contend()
	}
	e.stats.Calls++
	if e.background.attending {
		e.background.standDown(e)
	}
	if e.Timed {
		return now()
	}
	return 0
}

// leave closes a call, and sees to it that what is left undone gets done.
func (e *Engine) leave() {
	if e.dirty || len(e.backlog)+e.pulls.len()+e.ready.len() > 0 {
		e.delegate()
	}
	e.mu.Unlock()
}

// delegate alerts whoever will poll next.
func (e *Engine) delegate() {
	if e.asleep {
		ring(e.driver.bell)
	}
	e.background.hurry()
}

func ring(bell chan struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}

// progress does a bounded amount of whatever can be done.
func (e *Engine) progress() (busy bool) {
	if e.dirty {
		e.flush()
	}
	for _, link := range e.links {
		if link.Poll((*sink)(e)) {
			busy = true
		}
	}
	if len(e.backlog)+e.pulls.len()+e.ready.len() == 0 {
		return busy
	}
	if len(e.backlog) > 0 && e.pumpAll() {
		busy = true
	}
	if e.pulls.len() > 0 {
		e.pull()
		busy = true
	}
	for e.ready.len() > 0 {
		if o := e.lookup(e.ready.pop()); o != nil {
			e.advance(o.run)
		}
		busy = true
	}
	return busy
}

// catchUp makes progress until there is none to make, and reports whether there was any.
func (e *Engine) catchUp(limit int) bool {
	turns := 0
	for turns < limit && e.progress() {
		turns++
	}
	return turns > 0
}

func (e *Engine) flush() {
	e.dirty = false
	for _, link := range e.links {
		if !link.Flush() {
			e.dirty = true
		}
	}
}

var started = time.Now()

// now is a monotonic clock that is never zero.
func now() time.Duration { return time.Since(started) + 1 }
