package procs

import (
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/rankwire/rankwire/launcher/internal/slurm"
)

// Terminates reports whether sig is a request to end.
func Terminates(sig syscall.Signal) bool {
	return slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGKILL}, sig)
}

// Signal sends sig to the process groups of some ranks, or of all if none is
// named. A signal that ends all of them also cancels those not yet started.
func (g *Group) Signal(sig syscall.Signal, ranks ...int) {
	if len(ranks) == 0 {
		g.signalAll(sig, "launcher")
	} else {
		g.send(sig, ranks...)
	}
}

// SignalFromSlurm passes on a signal that Slurm has sent to this process.
func (g *Group) SignalFromSlurm(sig syscall.Signal) { g.signalAll(sig, "slurm") }

// AskedToEnd reports whether a signal has asked all the ranks to end.
func (g *Group) AskedToEnd() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.asked
}

func (g *Group) signalAll(sig syscall.Signal, source string) {
	g.mu.Lock()
	g.asked = g.asked || Terminates(sig)
	g.mu.Unlock()
	if g.once == nil || !slices.Contains(slurm.Signals, sig) {
		g.send(sig)
		return
	}
	time.AfterFunc(SlurmSweep, func() {
		if g.once.isNew(sig, source) {
			g.send(sig)
		}
	})
}

func (g *Group) send(sig syscall.Signal, ranks ...int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if sig == syscall.SIGSTOP || sig == syscall.SIGCONT {
		g.suspended.Store(sig == syscall.SIGSTOP)
	}
	for rank, p := range g.live {
		switch {
		case len(ranks) > 0 && !slices.Contains(ranks, rank):
		case sig == syscall.SIGKILL && p.exited.Load(): // attend notes the names of its leftovers first
			select {
			case p.kill <- struct{}{}:
			default:
			}
		default:
			_ = syscall.Kill(-p.pid, sig) // it may have just ended
		}
	}
}

// SlurmSweep is how long Slurm may take to signal all the processes of a step.
const SlurmSweep = 200 * time.Millisecond

// signalOnce keeps the ranks in a Slurm step from getting one signal up to three
// times: from Slurm itself, through this process, and through the launcher.
type signalOnce struct {
	mu      sync.Mutex
	witness slurm.Witness
	filter  slurm.SignalFilter
}

func (o *signalOnce) isNew(sig syscall.Signal, source string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if seen := o.witness.Check(); seen != 0 {
		o.filter.First(seen, "witness", time.Now())
	}
	return o.filter.First(sig, source, time.Now())
}

func (o *signalOnce) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.witness.Close()
}
