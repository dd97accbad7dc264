package engine

import (
	"time"

	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/deadlock"
	"github.com/rankwire/rankwire/internal/engine/link"
	"github.com/rankwire/rankwire/internal/engine/queue"
	"github.com/rankwire/rankwire/internal/engine/wait"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

// Config describes a rank's place in its job. Nodes, Crowded, Strict and BufferBytes must
// be the same on all ranks.
type Config struct {
	Rank int
	// Hosts names each rank's host, for errors.
	Hosts []string
	// Routes has the transport to each other rank. The engine closes them.
	Routes []transport.Transport
	// Loopback makes the transport on which this rank sends to itself.
	Loopback func() transport.Transport
	// Nodes has a number for each rank, equal for ranks that share memory. Nil means
	// that none do.
	Nodes []int
	// Crowded says that ranks outnumber cores, so waiters give way at once.
	Crowded bool
	// FastQueues says that a queue beats the kernel's copy even from huge pages.
	FastQueues bool
	// Strict turns the buffering of sends off, and makes a cycle of waits through a
	// Send an error.
	Strict bool
	// BufferBytes is the memory for messages that come before their receives, shared
	// evenly among the senders.
	BufferBytes int
	// Timed measures Stats.InCalls, and Trace records spans too.
	Timed, Trace bool
}

// Engine is one rank's end of a job. It holds the parts that the package's comment
// lists, and has no state of its own.
type Engine struct {
	// This comes first, so that each of its records of a send fills one cache line. Across two,
	// they slow a stream of small messages by up to a quarter.
	unreceived unreceived

	lock       wait.Lock
	clock      wait.Clock
	waiters    wait.Waiters
	background wait.Background
	links      link.Set
	cfg        Config

	peers       peerTable
	comms       commTable
	ops         opTable
	disputes    disputes
	fetcher     fetcher
	sender      sender
	receiver    receiver
	collectives collectives
	targets     targets
	origins     origins
	failures    failures
	mismatches  mismatches
	departures  departures
	cycles      cycles
	inbox       inbox

	blocked  blockedCalls
	polling  polling
	shared   sharedBuffers
	observer observer
	timers   timers
}

// New starts an engine.
func New(cfg Config) *Engine {
	e := &Engine{cfg: cfg, clock: wait.NewClock()}
	for _, t := range cfg.Routes {
		if t != nil {
			e.links.Add(t)
		}
	}
	e.waiters = wait.Waiters{
		Lock: &e.lock, Clock: &e.clock, Work: (*work)(e),
		Pace: wait.PaceOf(e.links.Transports(), cfg.Crowded), Placement: wait.PlacementOf(cfg.Hosts, cfg.Rank, cfg.Crowded),
	}
	e.connectParts()
	members := make([]int, len(cfg.Routes))
	for i := range members {
		members[i] = i
	}
	e.comms.world = e.comms.reserve(worldID)
	e.comms.world.members, e.comms.world.rank = members, cfg.Rank
	e.background.Start(&e.waiters, e.runTimers)
	return e
}

// connectParts gives each part those below it, from the bottom up.
func (e *Engine) connectParts() {
	cfg, stats, buffers, heat := &e.cfg, &e.observer.stats, new(queue.Buffers), new(memory.Heat)
	e.observer = observer{clock: &e.clock, timed: cfg.Timed || cfg.Trace, trace: cfg.Trace}
	e.observer.mainGoroutine, e.observer.open, e.observer.listeners = callsite.Goroutine(), map[uint64]openSpan{}, map[uintptr]bool{}
	e.blocked = blockedCalls{mainGoroutine: callsite.Goroutine()}
	e.ops.buffers = buffers
	e.shared = newSharedBuffers(e.links.Transports())

	e.peers = newPeerTable(cfg, &e.links, &e.background)
	e.comms = commTable{engine: e, clock: &e.clock, byID: map[uint64]*Comm{}}
	e.disputes = disputes{clock: &e.clock, background: &e.background}
	e.fetcher = fetcher{ops: &e.ops, clock: &e.clock, heat: heat, crowded: cfg.Crowded, fastQueues: cfg.FastQueues}
	heat.Patient = cfg.FastQueues && !cfg.Crowded
	e.sender = sender{ops: &e.ops, clock: &e.clock, stats: stats, heat: heat, strict: cfg.Strict, direct: e.shared.direct}
	e.receiver = receiver{
		ops: &e.ops, comms: &e.comms, peers: &e.peers, fetcher: &e.fetcher, disputes: &e.disputes,
		links: &e.links, waiters: &e.waiters, buffers: buffers, stats: stats, heat: heat,
	}
	e.collectives = collectives{cfg: cfg, ops: &e.ops, peers: &e.peers, sender: &e.sender, receiver: &e.receiver, disputes: &e.disputes, buffers: buffers, heat: heat, relay: relay{shared: &e.shared}}
	e.targets = targets{ops: &e.ops, comms: &e.comms, peers: &e.peers, waiters: &e.waiters, stalled: map[*part]*Window{}, onTimer: e.retryDeferred}
	e.origins = origins{ops: &e.ops, peers: &e.peers, targets: &e.targets, stats: stats}
	e.failures = failures{cfg: cfg, targets: &e.targets, ops: &e.ops, comms: &e.comms, peers: &e.peers, receiver: &e.receiver, collectives: &e.collectives, disputes: &e.disputes}
	e.mismatches = mismatches{cfg: cfg, ops: &e.ops, comms: &e.comms, history: &e.collectives.history, disputes: &e.disputes, failures: &e.failures}
	e.departures = departures{comms: &e.comms, peers: &e.peers, failures: &e.failures}
	e.cycles = cycles{
		detector: deadlock.Detector{Rank: cfg.Rank, Strict: cfg.Strict},
		clock:    &e.clock, ops: &e.ops, comms: &e.comms, peers: &e.peers, blocked: &e.blocked, receiver: &e.receiver, failures: &e.failures,
		polling: &e.polling, traffic: e.traffic,
	}
	e.inbox = inbox{e}
}

// World returns the communicator of all ranks.
func (e *Engine) World() *Comm { return e.comms.world }

// Host returns the name of a world rank's host.
func (e *Engine) Host(rank int) string { return e.cfg.Hosts[rank] }

// enter opens a call that moves data. It returns the time, if calls are timed.
func (e *Engine) enter() (began time.Duration) {
	if !e.lock.TryLock() {
		e.lock.Contend()
	}
	e.observer.stats.Calls++
	e.background.CallBegins()
	if e.observer.timed {
		return e.clock.Elapsed()
	}
	return 0
}

// enterLocally is enter for a call that can do without the links.
func (e *Engine) enterLocally() (began time.Duration) {
	if !e.lock.TryLock() {
		e.lock.Contend()
	}
	e.observer.stats.Calls++
	if e.observer.timed {
		return e.clock.Elapsed()
	}
	return 0
}

// leave releases the lock, and sees to it that what is left undone gets done.
func (e *Engine) leave() {
	if due := e.links.Unsent() || e.hasLocalWork(); due || e.background.Expecting() {
		e.background.HandOver(due)
	}
	e.lock.Unlock()
}

// conclude ends a blocking call.
func (e *Engine) conclude(name string, began time.Duration, peer, bytes int) {
	if e.observer.stats.Calls%256 == 0 { // calls that never wait must not starve other peers
		e.waiters.CatchUp(64)
	}
	if e.links.Unflushed() {
		e.links.Flush()
	}
	e.sender.setIdle(false)
	if began != 0 {
		e.observer.callEnded(name, began, peer, bytes)
	}
	e.leave()
}

func (e *Engine) hasLocalWork() bool { return e.fetcher.pulls.Len()+e.ops.ready.Len() > 0 }

// progress does a bounded amount of whatever can be done, and reports whether there
// was anything.
func (e *Engine) progress() bool {
	busy := e.links.Progress(&e.inbox)
	if !e.hasLocalWork() {
		return busy
	}
	if e.fetcher.pulls.Len() > 0 {
		if o, err := e.fetcher.pull(); err != nil {
			e.failures.revoke(o.comm, err)
		}
	}
	for e.ops.ready.Len() > 0 {
		switch o := e.ops.byID(e.ops.ready.Pop()); {
		case o == nil:
		case o.kind == prefetchOp:
			e.receiver.deliverPrefetched(o)
		case o.active():
			e.advance(o.run)
		}
	}
	return true
}

// advance takes a collective as far as it can go.
func (e *Engine) advance(r *run) {
	if err := e.collectives.advance(r); err != nil {
		e.failures.revoke(r.comm, err)
	}
}

// UseThreads gives the engine a way to get spare threads, or none if it is nil. See [wait.Threads].
func (e *Engine) UseThreads(reserve func(crowded bool) (release func())) {
	e.lock.Lock()
	defer e.lock.Unlock()
	e.waiters.Threads.Reserve = nil
	if reserve != nil {
		e.waiters.Threads.Reserve = func() func() { return reserve(e.cfg.Crowded) }
	}
}

// work is the engine as package wait sees it.
type work Engine

func (w *work) Progress() bool             { return (*Engine)(w).progress() }
func (w *work) Open() bool                 { return w.ops.active+w.targets.served > 0 }
func (w *work) Due() bool                  { return w.links.Progress(&w.inbox) || (*Engine)(w).hasLocalWork() }
func (w *work) Unsent() bool               { return w.links.Unsent() }
func (w *work) Arm(bell chan<- struct{})   { w.links.Arm(bell) }
func (w *work) Sleeper() transport.Sleeper { return w.links.Sleeper() }
func (w *work) Disarm()                    { w.links.Disarm() }
