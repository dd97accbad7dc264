package launcher

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/launcher/internal/agent"
	"github.com/rankwire/rankwire/launcher/internal/console"
	"github.com/rankwire/rankwire/mpi"
)

// An mpiSupply has the MPI library for all hosts and attempts of a job. It does nothing
// until a rank loads MPI.
type mpiSupply struct {
	library  mpi.Library
	life     context.Context // ends with the job, and so ends a build
	end      context.CancelFunc
	awaited  atomic.Int32 // how many processes or hosts wait for the library
	building atomic.Bool
	trapped  sync.Once
}

func newMPISupply(cfg Config, out *console.Output) *mpiSupply {
	m := &mpiSupply{}
	m.life, m.end = context.WithCancel(context.Background())
	if cfg.MPI != mpiAuto {
		m.library.Given = cfg.MPI
	}
	m.library.Building = func() {
		m.building.Store(true)
		out.Notice("%s", mpi.BuildNotice)
	}
	return m
}

// close ends a build that is under way, and waits for it.
func (m *mpiSupply) close() {
	m.end()
	if m.building.Load() {
		_, _ = m.library.Dir(m.life) // whoever needed it has heard the error
	}
}

func (m *mpiSupply) isAwaited() bool { return m.awaited.Load() > 0 }

// An mpiService serves the ranks of one node during one attempt.
type mpiService struct {
	*mpiSupply
	node        *node
	coordinator *rendezvous.Coordinator
}

var _ agent.MPIService = mpiService{}

func (s mpiService) Await() (done func()) {
	s.awaited.Add(1)
	return func() { s.awaited.Add(-1) }
}

func (s mpiService) File(name string) (string, error) {
	defer s.Await()()
	return s.library.File(s.life, name)
}

func (s mpiService) Refused(cause error) {
	if !s.node.here {
		cause = fmt.Errorf("host %s: %w", s.node.name, cause)
	}
	s.coordinator.Fail(rendezvous.Failure{Rank: rendezvous.NoRank, Kind: rendezvous.Startup, Code: 1, Cause: cause.Error()})
}

// explainTrap adds our reason to the complaint of another MPI that was kept from starting.
func (j *job) explainTrap(stderr []byte) {
	if j.guardsMPI() && mpi.Trapped(stderr) {
		j.mpi.trapped.Do(func() { j.out.Notice("%s", mpi.TrapNotice) })
	}
}

// guardsMPI reports whether a program that kept its own MPI would be wrong. A world of one is not.
func (j *job) guardsMPI() bool { return j.cfg.MPI != mpiOff && len(j.ranks) > 1 }

const (
	mpiAuto = "auto"
	mpiOff  = "off"
)

func (c *Config) normalizeMPI() error {
	switch c.MPI {
	case "":
		c.MPI = mpiAuto
	case mpiAuto, mpiOff:
	default:
		if !mpi.IsLibrary(c.MPI) {
			return fmt.Errorf("mpi %q: want auto, off, or a directory such as `rankwire mpi dir` prints", c.MPI)
		}
	}
	return nil
}
