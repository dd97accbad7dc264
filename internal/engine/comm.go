package engine

import (
	"errors"
	"time"

	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/match"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/engine/queue"
	"github.com/rankwire/rankwire/internal/engine/wait"
	"github.com/rankwire/rankwire/internal/schedule"
	"github.com/rankwire/rankwire/internal/slots"
)

const worldID = 1

// Comm is the state of one communicator on this rank.
type Comm struct {
	engine *Engine
	membership
	condition
	queues
	sequence

	ops      int // its ops in the table
	onBehalf *libraryCall
	window   *Window // whose own it is, if any
	group    *Comm   // this rank's part of it, which fails with it; see [Comm.ReserveGroup]
}

// membership is who belongs to a communicator. It has no members until it is defined.
type membership struct {
	id      uint64 // the same on all of them
	members []int  // world ranks
	rank    int
	// The first `departed` members, this rank apart, are known to send no more.
	departed   int
	freedBy    []int // world ranks that have said so
	sentToSelf bool
}

// condition is whether a communicator can still be used.
type condition struct {
	err      error // why calls fail: a failure, or else errFreed
	reported bool  // a call has returned the failure
	done     chan struct{}
	freed    time.Duration // when this rank did that
	tolerant bool          // sends and receives outlive other members
	lost     error         // the first of those to die
	// unacknowledged is a death for which receives from AnySource fail; see [Comm.Acknowledge].
	unacknowledged error
}

// failed reports whether the communicator was revoked or lost a member. One that was
// only freed still answers its peers.
func (c *condition) failed() bool { return c.err != nil && c.err != errFreed } //nolint:errorlint // a revocation may wrap it

// end makes all later calls fail.
func (c *condition) end(err error) {
	if c.err == nil && c.done != nil {
		close(c.done)
	}
	c.err, c.reported = err, false
}

// queues holds what waits for a match.
type queues struct {
	posted     match.Posted[op]
	unexpected match.Unexpected[messageBody]
	probes     []*op
	lastSender int // whose queue a receive from AnySource last looked at
}

// sequence is a communicator's place in its order of collectives.
type sequence struct {
	started uint64 // collectives
	inCall  bool   // a goroutine is in a blocking collective
	running match.Table[op]
	plans   *schedule.Cache
	kept    *slots.Table[kept]
	dispute *dispute
}

// seqOf recovers the number of a collective near the latest from its tag.
func (s *sequence) seqOf(tag int) uint64 {
	return s.started + uint64(int32(uint32(tag)-uint32(s.started)))
}

// run returns the unfinished collective with a tag, or nil.
func (s *sequence) run(tag int) *run {
	if e := s.running.First(match.Envelope{Source: AnySource, Tag: tag}); e != nil {
		return e.Item.run
	}
	return nil
}

// opError names the call that err ended. Peer is a rank of the communicator, or negative.
func (c *Comm) opError(name string, peer int, err error) error {
	if c.err != nil && errors.Is(err, c.err) {
		c.reported = true
	}
	if peer < 0 || peer >= len(c.members) {
		return &fault.OpError{Op: name, Peer: -1, Err: err}
	}
	return &fault.OpError{Op: name, Peer: c.members[peer], Host: c.engine.Host(c.members[peer]), Err: err}
}

// commTable finds the communicator of a frame.
//
// A rank reserves a communicator before it starts the collective that makes it, and no
// peer can use it sooner. So a frame with an unknown id is for one that this rank has
// finished with, and those need not be remembered for long.
type commTable struct {
	engine *Engine
	clock  *wait.Clock
	world  *Comm
	byID   map[uint64]*Comm
	recent *Comm
	// retired has the latest ones that were freed or failed. They say what became of
	// them to peers that do not know yet.
	retired queue.Fifo[*Comm]
	// mismatched is a retired one whose mismatch no call had returned.
	mismatched *Comm

	embedded bool  // the program is MPI's; see [Engine.Embed]
	closing  bool  // this rank has made its last call
	ended    error // why every call fails
}

const (
	retiredComms = 256
	// failurePatience is how long a broken link or a freed communicator is not yet held
	// against a rank. If that rank is failing, its own report explains more.
	failurePatience = 500 * time.Millisecond
	longAgo         = -time.Hour
)

// reserve adds a communicator, which has no members until it is defined. It replaces any
// that an earlier attempt at making it left behind.
func (t *commTable) reserve(id uint64) *Comm {
	t.recent = &Comm{engine: t.engine, membership: membership{id: id}}
	t.byID[id] = t.recent
	return t.recent
}

func (t *commTable) find(id uint64) *Comm {
	if t.recent.id == id {
		return t.recent
	}
	return t.lookUp(id)
}

func (t *commTable) lookUp(id uint64) *Comm {
	c := t.byID[id]
	if c == nil {
		c = t.reserve(id)
		c.err, c.freed = errFreed, longAgo
		t.retire(c)
	}
	t.recent = c
	return c
}

// retire lets the table forget a communicator once enough others have followed it.
func (t *commTable) retire(c *Comm) {
	c.plans, c.kept = nil, nil
	t.retired.Push(c)
	if t.retired.Len() <= retiredComms {
		return
	}
	old := t.retired.Pop()
	if old.dispute != nil || old.unexpected.Len() > 0 { // it will fail with a mismatch, and be retired again
		return
	}
	if old.hidesMismatch() && (t.mismatched == nil || t.mismatched.reported) {
		t.mismatched = old
	}
	if t.byID[old.id] == old {
		delete(t.byID, old.id)
	}
	if t.recent == old {
		t.recent = new(Comm)
	}
}

func (c *condition) hidesMismatch() bool {
	_, is := errors.AsType[*fault.MismatchError](c.err)
	return is && !c.reported
}

// hiddenMismatch returns a mismatch that no call has returned, or nil.
func (t *commTable) hiddenMismatch() error {
	if t.mismatched != nil && t.mismatched.hidesMismatch() {
		return t.mismatched.err
	}
	for _, c := range t.byID {
		if c.hidesMismatch() {
			return c.err
		}
	}
	return nil
}

// gone reports whether peers should be told that this rank will make no more calls on c.
func (t *commTable) gone(c *Comm) bool {
	return t.closing || c.freed != 0 && t.clock.Now()-c.freed > failurePatience
}

// collectiveState describes where this rank stands with the collective of a tag.
func (t *commTable) collectiveState(c *Comm, tag int) mismatch.State {
	s := mismatch.State{Started: c.seqOf(tag) <= c.started, Freed: c.freed != 0, Gone: t.gone(c), Failed: c.failed() || c.lost != nil}
	if r := c.run(tag); r != nil {
		s.Running = r.hash
	}
	return s
}
