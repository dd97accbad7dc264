package core

import (
	"context"
	"fmt"
	"os"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Phase is how far the program has come.
type Phase uint8

// The phases.
const (
	Unstarted Phase = iota
	Running
	Finalized
)

var phase Phase

// CurrentPhase returns the program's.
func CurrentPhase() Phase { return phase }

// The process's place in its job, while it is running.
var (
	Rank     *rankwire.Rank
	Endpoint *endpoint.Endpoint
)

// Forever is the context of every call: MPI has no cancellation, and a job that fails ends its calls.
var Forever = context.Background()

// The job is rankwire.Main on a goroutine, whose body waits for the outcome of the C program.
var (
	outcome = make(chan error)
	left    = make(chan struct{})
)

// Join makes the process a rank. If that fails, the process exits.
func Join(manyThreads bool) {
	joined := make(chan *rankwire.Rank)
	go func() {
		defer close(left)
		rankwire.Main(func(_ context.Context, r *rankwire.Rank) error {
			joined <- r
			return <-outcome
		})
	}()
	Rank = <-joined
	Endpoint = collective.EndpointOf(Rank.World)
	ExpectThreads(1) // again, because Main has set GOMAXPROCS
	Endpoint.UseThreads(nil)
	Endpoint.Embed(func(err error) { Warn("%v", err) })
	threaded = manyThreads
	startComms()
	NoFile.SetErrhandler(Errhandlers.Named(ErrorsReturn))
	phase = Running
}

var finalizers []func()

// AtFinalize has a package finish its work before the rank leaves.
func AtFinalize(f func()) { finalizers = append(finalizers, f) }

// Leave ends the rank's part in the job. If the job has failed, the process exits.
func Leave() {
	for _, f := range finalizers {
		f()
	}
	finishRequests()
	abi.C.Flush()
	outcome <- nil
	<-left
	phase = Finalized
}

// Warn prints a line about something that MPI forbids, and other libraries let pass.
func Warn(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "rankwire: warning: rank %d: %s\n", Rank.World.Rank(), fmt.Sprintf(format, args...))
}

// Fail ends the process with an error, which the launcher reports. It does not return.
func Fail(err error) { exit(err, 1) }

// Abort is Fail for the whole job, with an exit code.
func Abort(code int, cause error) {
	abi.C.Flush()
	if canReachEngine() {
		cause = Rank.Abort(code, cause)
	}
	exit(cause, code)
}

func exit(err error, code int) {
	abi.C.Flush()
	if canReachEngine() {
		outcome <- err
		select {} // until Main exits
	}
	fmt.Fprintln(os.Stderr, "rankwire:", err)
	os.Exit(code)
}

// canReachEngine reports whether a failing rank can tell the others itself. If not, the launcher does.
func canReachEngine() bool { return phase == Running && inOperator.Load() == 0 }

// crashCode is the exit code of a Go program that panics.
const crashCode = 2

// crash is Fail where the engine's lock may be held.
func crash(err error) {
	abi.C.Flush()
	fmt.Fprintln(os.Stderr, "rankwire:", err)
	os.Exit(crashCode)
}
