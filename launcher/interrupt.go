package launcher

import (
	"context"
	"errors"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/launcher/internal/procs"
)

// The kinds of failure that come from outside the job.
const (
	interrupted rendezvous.Kind = "interrupt"
	timedOut    rendezvous.Kind = "timeout"
	unwritable  rendezvous.Kind = "output"
)

func signalFailure(sig syscall.Signal) rendezvous.Failure {
	return rendezvous.Failure{Rank: rendezvous.NoRank, Kind: interrupted, Code: 128 + int(sig), Cause: "interrupted by " + unix.SignalName(sig)}
}

func interruption(ctx context.Context) rendezvous.Failure {
	f := rendezvous.Failure{Rank: rendezvous.NoRank, Kind: interrupted, Code: 128 + int(syscall.SIGTERM), Cause: context.Cause(ctx).Error()}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) || errors.Is(context.Cause(ctx), errTimeout) {
		f.Kind, f.Code = timedOut, 110 // as mpirun
	}
	return f
}

func outputFailure(err error) rendezvous.Failure {
	f := rendezvous.Failure{Rank: rendezvous.NoRank, Kind: unwritable, Code: 1, Cause: "cannot write the ranks' output: " + err.Error()}
	if errors.Is(err, syscall.EPIPE) {
		f.Code = 128 + int(syscall.SIGPIPE)
	}
	return f
}

// interrupt ends the job from outside. The ranks are only signalled, so their
// communicators work for as long as they all live.
func (s *supervisor) interrupt(f rendezvous.Failure, sig syscall.Signal) {
	if s.external != nil {
		return
	}
	s.react()
	if !s.ending {
		s.external = &f
	} else if !s.signalled {
		return
	}
	s.ending = true
	s.stop(sig)
}

// watch calls cancel if ctx ends or a signal asks to stop, while there are no
// ranks yet to pass it to. After stop returns, it does not.
func (c *Config) watch(ctx context.Context, cancel context.CancelCauseFunc) (stop func()) {
	stopping := make(chan struct{})
	go func() {
		for ended := ctx.Done(); ; {
			select {
			case <-stopping:
				return
			case <-ended:
				ended = nil
				cancel(startError{context.Cause(ctx), interruption(ctx).Code})
			case sig := <-c.Signals:
				if number, _ := sig.(syscall.Signal); procs.Terminates(number) {
					f := signalFailure(number)
					cancel(startError{f, f.Code})
				}
			}
		}
	}()
	return func() { stopping <- struct{}{} }
}
