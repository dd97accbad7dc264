package rendezvous

import (
	"context"
	"time"

	"github.com/rankwire/rankwire/internal/busyprobe"
)

// upstream is a member's view of its coordinator, which is in a launcher or in rank 0.
type upstream interface {
	// firstPause is how long a request waits before it is first repeated.
	firstPause() time.Duration

	// farewellTimeout bounds the wait for an answer to a rank's last requests. Zero
	// means for as long as the coordinator is not lost.
	farewellTimeout() time.Duration

	// wantsFailure reports whether to tell the coordinator of this rank's failure.
	// severed is as in [Member.Fail].
	wantsFailure(severed int) bool

	// awaitsAcknowledgement reports whether the coordinator stays until this rank has
	// said that it knows the job to be over.
	awaitsAcknowledgement() bool

	// excused reports whether a coordinator that has been silent since the last call
	// is known to be there all the same.
	excused() bool

	// lost returns the failure to report when the coordinator is out of reach. The
	// caller holds the member's lock.
	lost(why string) Failure

	close(ctx context.Context)
}

// launcherUpstream is the coordinator in a launcher.
type launcherUpstream struct {
	m        *Member
	embedded bool // the launcher also runs the NATS server
}

// A launcher listens before its ranks start.
func (launcherUpstream) firstPause() time.Duration      { return time.Second }
func (launcherUpstream) farewellTimeout() time.Duration { return 0 }
func (launcherUpstream) wantsFailure(int) bool          { return true }
func (launcherUpstream) awaitsAcknowledgement() bool    { return false }
func (launcherUpstream) close(context.Context)          {}

// A launcher that is only stopped must find its ranks alive when it resumes. It is
// there as long as its connection is: if it runs the server, its kernel acknowledges
// what this rank sends, and otherwise the server says when nobody listens.
func (u launcherUpstream) excused() bool {
	c := u.m.channel
	socket := socketOf(c.conn)
	if socket == nil {
		return false
	}
	there := u.embedded && acknowledges(socket) || !u.embedded && c.conn.IsConnected() && !c.unheard.Load()
	go c.knock(toCoordinator) // publishing can block
	return there
}

func (launcherUpstream) lost(why string) Failure {
	return Failure{Rank: NoRank, Kind: Lost, Code: 1, Cause: "lost the launcher: " + why}
}

// rankZeroUpstream is the coordinator in rank 0, as the other ranks see it.
type rankZeroUpstream struct {
	m     *Member
	asker busyprobe.Asker
}

// Rank 0 may start last.
func (*rankZeroUpstream) firstPause() time.Duration      { return 50 * time.Millisecond }
func (*rankZeroUpstream) farewellTimeout() time.Duration { return lingerTimeout }
func (*rankZeroUpstream) awaitsAcknowledgement() bool    { return true }
func (u *rankZeroUpstream) close(context.Context)        { u.asker.Close() }

// Rank 0 needs no more news once the job is over, and hears none once it is dead.
func (u *rankZeroUpstream) wantsFailure(severed int) bool {
	return u.m.over.Err() == nil && severed != 0
}

func (u *rankZeroUpstream) excused() bool {
	select {
	case <-u.m.joined:
		return u.asker.Busy(LocalAddress(u.m.channel.conn), u.m.roster.RankZero)
	default:
		return false
	}
}

func (u *rankZeroUpstream) lost(why string) Failure {
	switch m := u.m; {
	case !m.channel.conn.IsConnected():
		return lostServer(why)
	case m.roster == nil:
		return Failure{Rank: NoRank, Kind: Lost, Code: 1, Cause: "rank 0, which coordinates the job, is absent: " + why}
	default:
		return Failure{Rank: 0, Host: m.roster.Hosts[0], Kind: Lost, Code: 1, Cause: "it coordinates the job, and is out of reach: " + why}
	}
}

func lostServer(why string) Failure {
	return Failure{Rank: NoRank, Kind: Lost, Code: 1, Cause: "lost the NATS server: " + why}
}

// ownUpstream is the coordinator in rank 0, as rank 0 sees it: through NATS, like the others.
type ownUpstream struct {
	*rankZeroUpstream
	coordinator *Coordinator
}

func (ownUpstream) awaitsAcknowledgement() bool { return false }
func (ownUpstream) lost(why string) Failure     { return lostServer(why) }

func (u ownUpstream) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lingerTimeout+time.Second)
	defer cancel()
	defer context.AfterFunc(u.m.alone, cancel)()
	u.coordinator.linger(ctx)
	u.coordinator.Close()
	_ = u.m.channel.conn.FlushWithContext(ctx) // the last answers; their askers time out otherwise
	u.rankZeroUpstream.close(ctx)
}

func newUpstream(m *Member) (upstream, error) {
	cfg := m.cfg
	switch {
	case cfg.Supervised:
		return launcherUpstream{m, cfg.Embedded}, nil
	case m.Rank() != 0:
		return &rankZeroUpstream{m: m}, nil
	}
	job := CoordinatorConfig{Job: cfg.Job, Size: m.Size(), Policy: cfg.Policy, OnStall: cfg.OnStall}
	c, err := newCoordinator(m.channel.conn, job, inRankZero{m.channel.instance, cfg.Policy.Continue})
	return ownUpstream{&rankZeroUpstream{m: m}, c}, err
}
