package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankwire/rankwire/internal/rankset"
	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/internal/runclock"
	"github.com/rankwire/rankwire/launcher/internal/procs"
	"github.com/rankwire/rankwire/launcher/internal/slurm"
	"github.com/rankwire/rankwire/launcher/internal/tail"
)

// After a failure, ranks get a moment to end by themselves, and to say why.
const (
	announceAfter   = 50 * time.Millisecond // if the summary has not come by then
	settleOutsiders = 250 * time.Millisecond
	settleMembers   = time.Second     // ranks that joined are told, and usually return at once
	reapTimeout     = 3 * time.Second // from SIGKILL to giving a rank up
)

// A supervisor sees one attempt through. All its state belongs to the goroutine
// in supervise; the hosts and its timers reach it through events.
type supervisor struct {
	*job
	coordinator *rendezvous.Coordinator
	runners     []runner
	events      chan event
	heard       chan heardSignal
	filter      slurm.SignalFilter
	timers      []*runclock.Timer

	ranks     []rankState
	tails     []tail.Buffer
	undrained int
	handled   int                 // failures acted on
	ending    bool                // the ranks are being stopped
	signalled bool                // a signal has asked for that
	askedHere bool                // and one was sent to the launcher itself
	external  *rendezvous.Failure // what ended the job from outside, before anything failed
}

type rankState struct {
	exit      *procs.Exit
	drained   bool
	leftovers []string // what it left running, and had to be killed
	asked     bool     // to stop, by a signal
	killed    bool
	stopped   bool // it ended because it was asked or killed
}

// An event sets one of its parts.
type event struct {
	exit    *procs.Exit
	drained *int
	killed  []string // with drained
	lost    *lostHost
	timer   func()
}

type lostHost struct {
	*node
	cause error
}

func newSupervisor(j *job, c *rendezvous.Coordinator) *supervisor {
	size := len(j.hosts)
	return &supervisor{
		job: j, coordinator: c, undrained: size,
		ranks: make([]rankState, size), tails: make([]tail.Buffer, size),
		heard:  make(chan heardSignal, 4*len(j.nodes)),
		events: make(chan event, 5*size+32), // room for all there can be, so that no sender is ever left blocked
	}
}

func (s *supervisor) Output(rank int, stream procs.Stream, data []byte) {
	if stream == procs.Stderr {
		_, _ = s.tails[rank].Write(data) // never fails
		s.explainTrap(data)
	}
	s.out.Write(rank, stream, data)
}

func (s *supervisor) Exited(exit procs.Exit) { s.events <- event{exit: &exit} }

func (s *supervisor) Drained(rank int, killed []string) {
	s.out.Finish(rank)
	s.events <- event{drained: &rank, killed: killed}
}

func (s *supervisor) after(d time.Duration, do func()) {
	s.timers = append(s.timers, runclock.AfterFunc(d, func() { s.events <- event{timer: do} }))
}

func (s *supervisor) supervise(ctx context.Context) *Result {
	for cancelled := ctx.Done(); s.undrained > 0; {
		select {
		case e := <-s.events:
			s.handle(e)
		case <-s.coordinator.Changed():
			s.react()
		case sig := <-s.cfg.Signals:
			s.ownSignal(sig)
		case h := <-s.heard:
			s.slurmSignal(h)
		case err := <-s.out.Broken():
			s.interrupt(outputFailure(err), syscall.SIGTERM)
		case <-cancelled:
			cancelled = nil
			f := interruption(ctx)
			if errors.Is(context.Cause(ctx), errTimeout) && !s.ending {
				f.Cause = fmt.Sprintf("the time limit of %v passed", s.cfg.Timeout)
				if report := s.coordinator.Survey(context.WithoutCancel(ctx)); slices.ContainsFunc(report.Ranks, joined) {
					f.Cause += "\n" + report.String()
				}
			}
			s.interrupt(f, syscall.SIGTERM)
		}
	}
	select {
	case err := <-s.out.Broken(): // with the last lines
		s.interrupt(outputFailure(err), syscall.SIGTERM)
	default:
	}
	for len(s.heard) > 0 { // a job that Slurm has cancelled must not restart
		s.slurmSignal(<-s.heard)
	}
	for _, t := range s.timers {
		t.Stop()
	}
	return s.result()
}

func joined(r rendezvous.RankStatus) bool { return r.PID != 0 }

func (s *supervisor) handle(e event) {
	switch {
	case e.exit != nil:
		s.exited(*e.exit)
	case e.drained != nil:
		s.reportLeftovers(*e.drained, e.killed)
		s.drain(*e.drained)
	case e.lost != nil:
		for _, rank := range e.lost.ranks {
			s.giveUp(rank, "lost its host: "+e.lost.cause.Error())
		}
	default:
		e.timer()
	}
}

func (s *supervisor) reportLeftovers(rank int, killed []string) {
	if len(killed) > 0 {
		s.ranks[rank].leftovers = killed
		s.out.Notice("killed %q, which rank %d on %s left running; what it was writing may be incomplete (--grace sets how long it may take)",
			strings.Join(killed, ", "), rank, s.hosts[rank])
	}
}

func (s *supervisor) drain(rank int) {
	if r := &s.ranks[rank]; !r.drained {
		r.drained = true
		s.undrained--
	}
}

func (s *supervisor) exited(exit procs.Exit) {
	r := &s.ranks[exit.Rank]
	if r.exit != nil {
		return
	}
	r.exit = &exit
	f := rendezvous.Failure{Rank: exit.Rank, Kind: rendezvous.Exited, Code: exit.Code, Cause: fmt.Sprintf("exited with code %d", exit.Code)}
	r.stopped = exit.Skipped || r.asked && (exit.Signal != "" || exit.Code == 0)
	switch {
	case exit.Skipped:
		f.Cause, f.Code = "was not started", 1
	case exit.Error != "":
		f.Kind, f.Cause = rendezvous.Startup, exit.Error
	case exit.Signal != "":
		f.Kind, f.Cause = rendezvous.Signaled, "killed by "+exit.Signal
		if exit.OOM && !r.killed {
			f.Cause += ": out of memory, by the count of its cgroup"
		}
	case exit.Code == 0:
		s.coordinator.Exited(exit.Rank)
		return
	}
	f.KnockOn = r.stopped
	s.coordinator.Fail(f)
}

// giveUp stops waiting for a rank whose end cannot be seen.
func (s *supervisor) giveUp(rank int, why string) {
	if r := &s.ranks[rank]; r.exit == nil {
		r.exit = &procs.Exit{Rank: rank, Code: 1}
		s.coordinator.Fail(rendezvous.Failure{Rank: rank, Kind: rendezvous.Lost, Code: 1, Cause: why, KnockOn: r.killed})
	}
	s.drain(rank)
}

// react acts on the failures that the coordinator has recorded.
func (s *supervisor) react() {
	fresh, over := s.coordinator.Failures(s.handled)
	s.handled += len(fresh)
	for _, f := range fresh {
		if f.Kind == rendezvous.Unresponsive { // it would not heed a request, and must not come back
			s.kill(f.Rank)
		}
		if !over && !s.ending {
			s.out.Notice("%s; the job continues", headline(f))
			if f.Kind != rendezvous.Unresponsive && s.ranks[f.Rank].exit == nil {
				s.after(settleMembers+max(0, s.cfg.Grace), func() { s.kill(f.Rank) })
			}
		}
	}
	if !over || s.ending {
		return
	}
	s.ending = true
	s.after(announceAfter, func() {
		if all, _ := s.coordinator.Failures(0); len(s.running()) > 0 {
			s.out.Notice("%s; stopping the job", headline(all[rendezvous.FirstCause(all)]))
		}
	})
	s.after(settleOutsiders, func() {
		if outsiders := slices.DeleteFunc(s.running(), s.coordinator.Joined); len(outsiders) == len(s.running()) {
			s.stop(syscall.SIGTERM)
		} else {
			s.after(settleMembers-settleOutsiders, func() { s.stop(syscall.SIGTERM) })
		}
	})
}

func (s *supervisor) running() (ranks []int) {
	for rank, r := range s.ranks {
		if r.exit == nil {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (s *supervisor) signal(sig syscall.Signal, ranks ...int) {
	for _, h := range s.runners {
		h.Signal(sig, ranks...)
	}
}

// stop asks every rank to end, and kills those that have not after the grace period.
func (s *supervisor) stop(sig syscall.Signal) {
	for _, rank := range s.running() {
		s.ranks[rank].asked = true
	}
	s.signal(sig)
	s.signal(syscall.SIGCONT) // a stopped rank would not see it
	grace := s.cfg.Grace
	if s.signalled {
		grace = s.signalGrace
	}
	s.after(grace, func() { s.kill() })
}

// kill kills some ranks, or all. It gives up on any that outlast it: their host
// is cut off, or they are stuck in the kernel.
func (s *supervisor) kill(ranks ...int) {
	s.signal(syscall.SIGKILL, ranks...)
	all := len(ranks) == 0
	if all {
		ranks = s.running()
	}
	ranks = slices.DeleteFunc(ranks, func(rank int) bool { return s.ranks[rank].exit != nil })
	for _, rank := range ranks {
		s.ranks[rank].asked, s.ranks[rank].killed = true, true
	}
	s.after(reapTimeout, func() {
		if left := slices.DeleteFunc(ranks, func(rank int) bool { return s.ranks[rank].exit != nil }); len(left) > 0 {
			s.out.Notice("no sign that %s ended after SIGKILL; giving up on it", rankset.Name(left))
			for _, rank := range left {
				s.giveUp(rank, "did not end after SIGKILL")
			}
		}
		for rank := 0; all && (s.signalled || s.external != nil) && rank < len(s.ranks); rank++ {
			s.drain(rank) // whoever interrupts will not wait for a stalled reader
		}
	})
}
