package launcher

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/runclock"
	"github.com/rankwire/rankwire/launcher/internal/agent"
	"github.com/rankwire/rankwire/launcher/internal/procs"
	"github.com/rankwire/rankwire/launcher/internal/slurm"
	"github.com/rankwire/rankwire/mpi"
)

// maxConnecting is how many hosts are prepared at once.
const maxConnecting = 32

// A site is a node during one attempt.
type site struct {
	session *agent.Session      // nil for a local node
	ready   map[int]agent.Ready // by program
	mpi     *mpi.Host           // of a local node, once its ranks start
}

// prepareSites surveys every node, places the ranks, and has each node find its
// programs, so that no rank starts unless all can. The sessions end with life,
// which fail ends.
func (a *attempt) prepareSites(life context.Context, fail context.CancelCauseFunc) error {
	for _, n := range a.nodes {
		a.sites[n] = &site{ready: map[int]agent.Ready{}}
	}
	if err := a.onEachNode(life, fail, a.survey); err != nil {
		return err
	}
	if a.ranks == nil { // a restart keeps the first attempt's size and hosts
		if err := a.placeRanks(); err != nil {
			return err
		}
	}
	for _, n := range a.nodes {
		if err := a.bind(n); err != nil {
			return err
		}
	}
	return a.onEachNode(life, fail, a.prepare)
}

func (a *attempt) onEachNode(life context.Context, fail context.CancelCauseFunc, do func(context.Context, *node) error) error {
	var all errgroup.Group
	all.SetLimit(maxConnecting)
	for _, n := range a.nodes {
		all.Go(func() error {
			if life.Err() != nil {
				return nil
			}
			defer a.warnIfSlow(n).Stop()
			err := do(life, n)
			if err != nil && !n.local {
				err = fmt.Errorf("host %s: %w", n.name, err)
			}
			if err != nil {
				fail(err)
			}
			return nil
		})
	}
	_ = all.Wait() // the first error is life's cause
	return context.Cause(life)
}

func (a *attempt) warnIfSlow(n *node) *runclock.Timer {
	slow := jobenv.Policy(a.cfg.Options).StallWarning
	if slow <= 0 || n.local {
		return nil
	}
	return runclock.AfterFunc(slow, func() {
		a.out.Notice("host %s is not ready after %v: its login hangs, or files are slow to ship", n.name, slow)
	})
}

// survey starts a node's agent if it needs one, and takes its inventory.
func (a *attempt) survey(life context.Context, n *node) (err error) {
	survey := a.layout.survey(&a.cfg, n)
	if n.local {
		n.inventory, err = agent.Take(survey)
		return err
	}
	survey.Servers, survey.Secret = a.meeting.urls, a.meeting.job.Secret
	binary := a.binary
	if n.here && binary.Path != "" {
		binary = agent.Binary{Installed: binary.Path}
	}
	session, err := agent.Connect(life, a.route(n), binary, survey)
	if err != nil {
		return err
	}
	a.sites[n].session, n.inventory = session, session.Inventory
	return nil
}

func (a *attempt) route(n *node) agent.Route {
	if n.slurm != nil {
		env, _ := slurm.SplitEnviron(os.Environ())
		return agent.Srun(n.slurm.Srun(), env)
	}
	target := n.name
	if n.user != "" {
		target = n.user + "@" + n.name
	}
	route := agent.SSH(a.cfg.SSH, target)
	route.Patience = a.cfg.ConnectTimeout
	route.Retrying = func(cause error) {
		a.out.Notice("host %s: %v; trying again for up to %v", n.name, cause, route.Patience.Round(time.Second))
	}
	return route
}

// prepare has a node find the programs that it is to run.
func (a *attempt) prepare(_ context.Context, n *node) error {
	site := a.sites[n]
	cwd, _ := os.Getwd() // without one, ranks start in their home
	for _, i := range a.programsOn(n) {
		program, executable := a.programs[i], a.executables[i]
		p := agent.Preparation{
			Program: executable, Args: program.Args, Env: program.Env,
			Dir: cmp.Or(program.Dir, cwd), DirRequired: program.Dir != "", CheckMPI: a.guardsMPI(),
		}
		if d := a.cfg.Debug; d != nil && a.ranks[d.Rank].node == n && a.ranks[d.Rank].program == i {
			p.Debugger = d.debuggerFor(executable.Path)
		}
		if n.here {
			if err := checkHere(program, executable); err != nil {
				return err
			}
		}
		ready, err := site.find(n, p)
		switch {
		case err != nil:
			return err
		case p.Debugger != "" && ready.Debugger == "":
			return startError{fmt.Errorf("cannot debug rank %d: %s is not in PATH", a.cfg.Debug.Rank, p.Debugger), 127}
		case ready.Differs:
			a.out.Notice("%s on %s differs from %s here", ready.Path, n.name, executable.Path)
		}
		site.ready[i] = ready
	}
	return nil
}

func (s *site) find(n *node, p agent.Preparation) (agent.Ready, error) {
	if !n.here {
		return s.session.Prepare(p)
	}
	ready := agent.Ready{Path: p.Program.Path}
	if p.DirRequired { // otherwise the ranks inherit it, as do the tasks of srun
		ready.Dir = p.Dir
	}
	if p.Debugger != "" {
		ready.Debugger = procs.LookPath(p.Debugger, p.Env)
	}
	return ready, p.Check(ready.Path)
}

// disconnect ends the agents, and so any rank that is left.
func (a *attempt) disconnect() {
	var closing errgroup.Group
	for _, site := range a.sites {
		if site.mpi != nil {
			site.mpi.Close()
		}
		if site.session != nil {
			closing.Go(func() error {
				site.session.Close()
				return nil
			})
		}
	}
	_ = closing.Wait() // no errors
}

func (c *Config) agentBinary() (b agent.Binary, err error) {
	if c.Agent != "" {
		return agent.Binary{Installed: c.Agent}, nil
	}
	b = agent.Binary{Installed: "rankwire", Path: c.AgentBinary}
	if b.Path != "" {
		b.Digest, err = agent.Digest(b.Path)
	}
	return b, err
}
