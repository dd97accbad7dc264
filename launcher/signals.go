package launcher

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/rankwire/rankwire/launcher/internal/procs"
)

// A heardSignal is one that Slurm sent to the agent of a node.
type heardSignal struct {
	sig  syscall.Signal
	node *node
}

// hear may be called from any goroutine. It drops what the supervisor has no room
// for, since the agent has already signalled its own ranks.
func (s *supervisor) hear(sig syscall.Signal, n *node) {
	select {
	case s.heard <- heardSignal{sig, n}:
	default:
	}
}

func (s *supervisor) slurmSignal(h heardSignal) {
	if s.filter.First(h.sig, fmt.Sprint("rank ", h.node.ranks[0]), time.Now()) {
		s.forward(h.sig)
	}
}

// ownSignal acts on a signal that was sent to the launcher.
func (s *supervisor) ownSignal(signal os.Signal) {
	sig, _ := signal.(syscall.Signal)
	if d := s.cfg.Debug; d != nil && sig == syscall.SIGINT && s.ranks[d.Rank].exit == nil && !s.ending {
		s.signal(sig, d.Rank) // the debugger stops the rank, and shows its prompt
		return
	}
	repeatedBySlurm := s.cfg.Srun && sig == syscall.SIGTERM // as at the time limit
	if procs.Terminates(sig) && s.askedHere && !repeatedBySlurm {
		if !slices.ContainsFunc(s.ranks, func(r rankState) bool { return r.killed && r.exit == nil }) {
			s.kill()
		}
		return
	}
	s.askedHere = s.askedHere || procs.Terminates(sig)
	if s.filter.First(sig, "launcher", time.Now()) {
		s.forward(sig)
	}
}

// forward passes a signal to every rank. Of those that end the job, only the first counts.
func (s *supervisor) forward(sig syscall.Signal) {
	switch {
	case !procs.Terminates(sig):
		s.signal(sig)
	case !s.signalled:
		s.signalled = true
		s.interrupt(signalFailure(sig), sig)
	}
}
