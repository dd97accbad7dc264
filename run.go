package rankwire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/internal/threads"
)

// orphanGrace is how long a rank that no launcher will stop outlives its job.
const orphanGrace = 2 * time.Second

// Main runs body as one rank of the job that the environment describes, and
// returns once every rank has finished.
//
// If body returns an error or panics, Main fails the job and exits the process:
// with the error's ExitCode() if it has that method, 2 after a panic, and
// otherwise 1. The launcher prints the error, once for all ranks that share it.
//
// Main sets GOMAXPROCS to the rank's share of its host's cores, and adds two while the
// rank must serve its peers beside a computation.
//
// ctx ends when the job fails. Main leaves signals alone, so a program that
// handles SIGTERM can still use its communicators to save its work.
func Main(body func(ctx context.Context, r *Rank) error) {
	finished := make(chan struct{})
	defer close(finished)
	err := Run(context.Background(), Config{Log: os.Stderr}, func(ctx context.Context, r *Rank) error {
		if r.cores > 0 && os.Getenv("GOMAXPROCS") == "" {
			runtime.GOMAXPROCS(r.cores)
		}
		r.endpoint.UseThreads(threads.Reserve)
		go r.exitIfOrphaned(finished)
		return body(ctx, r)
	})
	if err != nil {
		exit(err)
	}
}

func exit(err error) {
	e, ours := errors.AsType[*exitError](err)
	if !ours {
		e = &exitError{code: 1}
	}
	if !e.reported {
		fmt.Fprintln(os.Stderr, e.who+err.Error())
	}
	os.Exit(e.code)
}

// exitIfOrphaned ends a process that computes on after its job has failed, when
// no launcher is there to do it.
func (r *Rank) exitIfOrphaned(finished <-chan struct{}) {
	abandoned := r.over
	if r.env.Launcher.Present {
		abandoned = r.member.Alone()
	}
	<-abandoned.Done()
	select {
	case <-finished:
	case <-time.After(orphanGrace):
		if !r.left.Load() {
			exit(r.fail(rendezvous.Errored, 1, context.Cause(r.over)))
		}
	}
}

// Run joins the job, calls body and closes the rank. An error or a panic in body
// fails the job and is returned; the result's ExitCode() is what [Main] would
// exit with. body's context ends when ctx does or the job fails.
func Run(ctx context.Context, cfg Config, body func(ctx context.Context, r *Rank) error) (err error) {
	r, err := Join(ctx, cfg)
	if err != nil {
		return err
	}
	bodyCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.over, func() { cancel(context.Cause(r.over)) })()

	returned := false
	defer func() {
		switch v := recover(); {
		case v != nil:
			err = r.fail(rendezvous.Panicked, 2, fmt.Errorf("panic: %v\n\n%s", v, panicStack()))
		case !returned:
			err = r.fail(rendezvous.Errored, 1, errGoexit)
		case err != nil:
			err = r.failWithin(ctx, rendezvous.Errored, exitCode(err), err)
		}
		err = cmp.Or(err, r.Close(ctx))
	}()
	err = body(bodyCtx, r)
	returned = true
	return err
}

// panicStack is the stack of a recovered panic, from the frame that raised it.
func panicStack() string {
	stack := string(debug.Stack())
	goroutine, _, _ := strings.Cut(stack, "\n")
	_, rest, _ := strings.Cut(stack, "\npanic(")
	if lines := strings.SplitN(rest, "\n", 3); len(lines) == 3 { // the call, its file, and the callers
		return goroutine + "\n" + lines[2]
	}
	return stack
}

var errGoexit = errors.New("stopped by runtime.Goexit, as t.Fatal does")

func exitCode(err error) int {
	var coded interface{ ExitCode() int }
	if errors.As(err, &coded) {
		return coded.ExitCode()
	}
	return 1
}
