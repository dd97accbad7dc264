//go:build linux && mpi

package integration

import (
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMPICrashReadsAsTheRanksSignal(t *testing.T) {
	t.Parallel()
	crash := compile(t, "crash", "cc @ -pthread "+ownFlags(t))
	for how, sig := range map[string]syscall.Signal{
		"null": syscall.SIGSEGV, "overflow": syscall.SIGSEGV, "sent": syscall.SIGSEGV,
		"divide": syscall.SIGFPE, "abort": syscall.SIGABRT, "bus": syscall.SIGBUS, "pipe": syscall.SIGPIPE,
	} {
		for _, where := range []string{"main", "thread", "callback"} {
			p := startJob(t, "run -n 2", crash, how, where).exits(128+int(sig), `first cause: rank 1 on \S+: killed by `+unix.SignalName(sig))
			if strings.Contains(p.stderr.String(), "goroutine") {
				p.fatalf("Go has dumped its stacks")
			}
		}
	}
}

func TestMPILeavesSignalsToTheProgram(t *testing.T) {
	t.Parallel()
	signals := compile(t, "signals", "cc -g @ -pthread "+ownFlags(t))
	for name := range strings.FieldsSeq("early-timer late-timer onstack-timer early-sigwait late-sigwait handlers late-handlers ignored-pipe children no-signal-stack") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			startJob(t, "GOGC=10 run -n 2", signals, name).exits(0, "^$")
		})
	}
	startJob(t, "run -n 2", signals, "watchdog").exits(42, `first cause: rank 1 on \S+ aborted the job`)
	for range 4 { // The interrupted call holds a lock about every other time.
		p := startJob(t, "GOGC=1 run -n 1", signals, "busy-watchdog").exits(42)
		p.prints("giving up")
		if strings.Contains(p.stderr.String(), "cannot go on") {
			p.fatalf("MPI_Abort has waited for the interrupted call")
		}
	}
}
