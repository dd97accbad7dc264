package rendezvous

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/runclock"
)

// A host is the process that a [Coordinator] runs in: a launcher, or rank 0. Its
// methods are called with the coordinator's lock held.
type host interface {
	// accepts reports whether a member may join as a rank that is still free.
	accepts(rank int, instance uint64) bool

	// complete adds to the roster what members need to know about this host.
	complete(roster *Roster, ranks []rankState)

	// outlives reports whether the coordinator can go on after a rank has failed.
	outlives(rank int) bool

	// brokenLink returns the failure, if any, to infer when a rank fails because
	// its link with peer broke.
	brokenLink(rank, peer int) *Failure

	// silence says what may have become of a rank that sends no heartbeats.
	silence() string
}

// inLauncher is a launcher, which sees for itself when a rank's process ends.
type inLauncher struct{}

// NewCoordinator starts a launcher's coordinator on conn, which stays the caller's.
func NewCoordinator(conn *nats.Conn, cfg CoordinatorConfig) (*Coordinator, error) {
	c, err := newCoordinator(conn, cfg, inLauncher{})
	if err != nil {
		return nil, err
	}
	c.channel.watch(func(err error) {
		if c.ctx.Err() == nil {
			c.Fail(Failure{Rank: NoRank, Kind: Lost, Code: 1, Cause: "lost the NATS server: " + err.Error()})
		}
	})
	return c, nil
}

func (inLauncher) accepts(int, uint64) bool      { return true }
func (inLauncher) complete(*Roster, []rankState) {}
func (inLauncher) outlives(int) bool             { return true }
func (inLauncher) brokenLink(_, _ int) *Failure  { return nil }
func (inLauncher) silence() string {
	return "its process has not exited, so it is frozen or cut off"
}

// inRankZero is rank 0 of a job that a scheduler started. Nobody watches the
// processes of such a job, so deaths are inferred.
type inRankZero struct {
	instance  uint64 // of rank 0's own member
	continues bool   // the job goes on after failures
}

func (h inRankZero) accepts(rank int, instance uint64) bool {
	return rank != 0 || instance == h.instance
}

func (inRankZero) complete(roster *Roster, ranks []rankState) {
	roster.Processes, roster.RankZero = processes(ranks), ranks[0].Responder
}

func (inRankZero) outlives(rank int) bool { return rank != 0 }

// A broken link is the first news of a death, and should be named as the cause. A
// job that continues waits for better evidence, since the peer may be alive.
func (h inRankZero) brokenLink(rank, peer int) *Failure {
	if h.continues {
		return nil
	}
	return &Failure{Rank: peer, Kind: Lost, Code: 1, Cause: fmt.Sprintf("its link with rank %d broke; it is dead or cut off", rank)}
}

func (inRankZero) silence() string { return "it is dead, frozen or cut off" }

// lingerTimeout bounds how long rank 0 stays for the others after it has finished.
const lingerTimeout = 2 * time.Second

// linger keeps rank 0's coordinator until the other members have said goodbye. They
// may have lost its last answer.
func (c *Coordinator) linger(ctx context.Context) {
	ctx, cancel := runclock.WithTimeout(ctx, lingerTimeout)
	defer cancel()
	for ctx.Err() == nil && c.needed() {
		select {
		case <-c.changed:
		case <-ctx.Done():
		}
	}
}

func (c *Coordinator) needed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.ranks[1:], func(r rankState) bool { return r.active() && !r.informed })
}
