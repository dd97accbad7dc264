//go:build linux

package integration

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestManyGoroutinesAreNotSilence(t *testing.T) {
	t.Run("under a launcher", func(t *testing.T) {
		t.Parallel()
		p := run(t, "-n 2 --heartbeat-timeout 2 --stall-warning 0.5", "goroutines -victim 1 -pause 4s")
		p.exits(0, `rank 1 on \S+: busy`)
	})
	t.Run("in the rank that coordinates", func(t *testing.T) {
		t.Parallel()
		for _, p := range byHand(t, serve(t), three+"RANKWIRE_HEARTBEAT_TIMEOUT=2", "goroutines -victim 0 -pause 4s", 0, 1, 2) {
			p.exits(0, "^$")
		}
	})
	t.Run("until it is frozen", func(t *testing.T) {
		t.Parallel()
		p := run(t, "-n 2 --heartbeat-timeout 2", "goroutines -victim 1 -pause 1h")
		pid := p.ready(2)[1]
		p.await(&p.stdout, 1, "computing")
		time.Sleep(time.Second)
		kill(t, pid, syscall.SIGSTOP)
		p.exits(1, `first cause: rank 1 on \S+: unresponsive`)
	})
}

func TestARankThatIsStuckWithoutComputingIsFrozen(t *testing.T) {
	t.Parallel()
	run(t, "-n 1 --heartbeat-timeout 2 --grace 0.1", "deaf").exits(1, "unresponsive")
}

func TestRanksOutlastAStoppedLauncher(t *testing.T) {
	for name, flags := range map[string]func(t *testing.T) string{
		"embedded server": func(*testing.T) string { return "" },
		"external server": func(t *testing.T) string { return " --nats " + plainNATS(t, "").ClientURL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "stop")
			p := run(t, "-n 2 --heartbeat-timeout 2 --stall-timeout 2"+flags(t), "resilient -until "+file)
			p.ready(2)
			kill(t, p.Process.Pid, syscall.SIGSTOP)
			time.Sleep(4 * time.Second)
			kill(t, p.Process.Pid, syscall.SIGCONT)
			writeFile(t, file, "")
			p.exits(0, "^$")
		})
	}
}

func TestABrokenLinkLeavesOneEndOut(t *testing.T) {
	t.Parallel()
	const flags, script, cause = "-n 3 --transport tcp", "reset -victim 1 -steps 20", `rank [12] on \S+: left out of the job, because its link with rank [01] broke`
	p := run(t, flags+" --on-failure continue", script).exits(0, cause)
	p.await(&p.stdout, 2, "finished with 2")
	run(t, flags, script).exits(1, "first cause: "+cause)
}

func TestAWorldOfOneReportsItsStall(t *testing.T) {
	t.Parallel()
	env := strings.Fields("RANKWIRE_STALL_WARNING=0.1 RANKWIRE_STALL_TIMEOUT=0.5")
	start(t, slices.Concat(env, []string{scenario, "cycle"})...).exits(1, `stalled, or slow:\nRecv with tag 7 on rank 0 at \S*main.go`, "stalled for 500ms")
}

// The wrapper keeps the rank from dying with its parent, so only the server can tell it.
func TestRanksNoticeADeadLauncherThroughAnExternalServer(t *testing.T) {
	t.Parallel()
	p := run(t, "-n 1 --heartbeat-timeout 2 --nats "+plainNATS(t, "").ClientURL()+" setsid -w", "block -victim 0")
	pid := p.ready(1)[0]
	kill(t, p.Process.Pid, syscall.SIGKILL)
	allGone(t, pid)
}
