//go:build linux

package integration

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func (p *process) awaitStopped(pids ...int) {
	p.t.Helper()
	for _, pid := range pids {
		if !eventually(func() bool { return strings.Contains(procFile(pid, "status"), "T (stopped)") }) {
			p.fatalf("process %d did not stop", pid)
		}
	}
}

func TestSuspendingTheWholeJob(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "stop")
	p := run(t, "-n 2 --heartbeat-timeout 3 --timeout 4", "sum -until "+file)
	pids := p.ready(2)
	kill(t, p.Process.Pid, syscall.SIGTSTP)
	p.awaitStopped(pids[0], pids[1], p.Process.Pid)
	time.Sleep(4 * time.Second) // past both limits
	writeFile(t, file, "")
	kill(t, p.Process.Pid, syscall.SIGCONT)
	p.exits(0)
}

func TestSuspendingUsesNoGrace(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "go")
	// The rank leaves a helper that ends only after the suspension.
	script := `(while [ ! -e "$0" ]; do /bin/sleep 0.05; done; echo done) & echo ready 0 $!`
	p := start(t, append(strings.Fields(rankwire+" run --grace 3 -H a "+remote(t)), "/bin/sh", "-c", script, file)...)
	p.ready(1)
	kill(t, p.Process.Pid, syscall.SIGTSTP)
	p.awaitStopped(p.Process.Pid)
	time.Sleep(3500 * time.Millisecond)
	writeFile(t, file, "")
	kill(t, p.Process.Pid, syscall.SIGCONT)
	p.exits(0, "^$").await(&p.stdout, 1, "done")
}

func TestContinuingRightAfterCtrlZ(t *testing.T) {
	for _, gap := range []time.Duration{0, time.Millisecond, 20 * time.Millisecond} {
		t.Run(gap.String(), func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "stop")
			p := run(t, "-n 2", "sum -until "+file)
			p.ready(2)
			kill(t, p.Process.Pid, syscall.SIGTSTP)
			time.Sleep(gap)
			kill(t, p.Process.Pid, syscall.SIGCONT)
			time.Sleep(300 * time.Millisecond) // in which the launcher must not stop itself
			writeFile(t, file, "")
			p.exits(0)
		})
	}
}
