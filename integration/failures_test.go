//go:build linux

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rankwire/rankwire/launcher"
)

func TestAKilledRankIsNamedEverywhere(t *testing.T) {
	for _, transport := range []string{"shm", "tcp", "nats"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			// Continuing, the launcher stops nobody: the ranks must see it for themselves.
			p := run(t, "-n 4 --on-failure continue --transport "+transport, "sum -length 20000")
			kill(t, p.ready(4)[2], syscall.SIGKILL)
			p.exits(137, `first cause: rank 2 on \S+: killed by SIGKILL\n`, `knock-on: rank`)
			p.await(&p.stdout, 3, "lost 2 then true\n")
		})
	}
}

func TestExitCodesAndCauses(t *testing.T) {
	for script, want := range map[string]struct {
		code  int
		cause string
	}{
		"exit -code 7":    {7, `first cause: rank 2 on \S+: exited with code 7\n.*\n  \| last words\nknock-on: rank`},
		"exit -code 0":    {1, `first cause: rank 2 on \S+: exited with code 0 before Close`},
		"desert":          {1, `first cause: rank 2 on \S+: exited with code 0 and never joined`},
		"panic":           {2, `(?s)first cause: rank 2 on \S+ panicked:\npanic: no ink.*scenario/main.go`},
		"abort -code 0":   {1, `first cause: rank 2 on \S+ aborted the job:\nenough`},
		"abort -code 3":   {3, `first cause: rank 2 on \S+ aborted`},
		"abort -code 256": {1, `first cause: rank 2 on \S+ aborted`},
		"mismatch":        {1, `(?s)first cause: .*(Bcast.*Allreduce|Allreduce.*Bcast)`},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			run(t, "-n 4", script+" -victim 2").exits(want.code, want.cause)
		})
	}
}

func TestAnErrorOfAllRanksIsPrintedOnce(t *testing.T) {
	t.Parallel()
	for _, p := range []*process{run(t, "-n 5", "all-fail"), start(t, scenario, "all-fail")} {
		p.exits(1, `(?m)^input.txt:3: not a number$`)
		if strings.Count(p.stderr.String(), "input.txt") != 1 {
			p.fatalf("the error is repeated")
		}
	}
}

func TestSummaryAsJSON(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "summary.json")
	run(t, "-H localhost:3 --summary-json "+file, "exit -victim 1 -code 7").exits(7)
	var result launcher.Result
	data, _ := os.ReadFile(file)
	if err := json.Unmarshal(data, &result); err != nil || result.ExitCode != 7 {
		t.Fatalf("%v: %s", err, data)
	}
	if got := fmt.Sprint(result.Failures[0]); got != "{1 localhost exit exited with code 7 7  false [last words]}" {
		t.Errorf("the first cause is %s", got)
	}
	if slices.ContainsFunc(result.Failures[1:], func(f launcher.Failure) bool { return !f.KnockOn }) {
		t.Errorf("a later failure is not marked as knock-on: %s", data)
	}
}

func TestARankThatNeverJoins(t *testing.T) {
	t.Parallel()
	run(t, "-n 2 --join-timeout 1 --stall-warning 0.2", "dawdle -victim 1").
		exits(1, `rank 1 on \S+: has not joined`, `first cause: rank 1 did not join within 1s`)
}

func TestAStoppedRank(t *testing.T) {
	t.Parallel()
	t.Run("continued", func(t *testing.T) {
		t.Parallel()
		file := filepath.Join(t.TempDir(), "stop")
		p := run(t, "-n 4 --stall-warning 0.3", "sum -until "+file)
		pid := p.ready(4)[2]
		kill(t, pid, syscall.SIGSTOP)
		p.await(&p.stderr, 1, `rank 2 on \S+: frozen`)
		kill(t, pid, syscall.SIGCONT)
		writeFile(t, file, "")
		p.exits(0)
	})
	t.Run("for ever", func(t *testing.T) {
		t.Parallel()
		p := run(t, "-n 4 --heartbeat-timeout 3", "sum")
		pid := p.ready(4)[2]
		kill(t, pid, syscall.SIGSTOP)
		p.exits(1, `first cause: rank 2 on \S+: unresponsive: .* frozen`)
		allGone(t, pid)
	})
}

func TestComputingIsNotSilence(t *testing.T) {
	t.Parallel()
	run(t, "-n 2 --heartbeat-timeout 3 --stall-warning 1", "compute -victim 1 -pause 4s").exits(0, `rank 1 on \S+: running`)
}

const stallReport = `(?s)Allreduce.* #5 .* at \S*main.go:\d+ has waited \S+\n  arrived: ranks 0, 2\n  missing: rank 1\n.*stack of rank 1 .*chan receive.*blockOnAChannel`

func TestStallReport(t *testing.T) {
	t.Parallel()
	p := run(t, "-n 3 --stall-warning 0.5", "block -victim 1")
	p.await(&p.stderr, 1, stallReport)
	status := start(t, rankwire, "status", strconv.Itoa(p.Process.Pid)).exits(0)
	status.await(&status.stdout, 1, stallReport)

	var jobs []launcher.Status
	status = start(t, rankwire, "status", "--json", strconv.Itoa(p.Process.Pid)).exits(0)
	if err := json.Unmarshal([]byte(status.stdout.String()), &jobs); err != nil || !slices.Equal(jobs[0].Report.Waits[0].Missing, []int{1}) {
		status.fatalf("%v", err)
	}
	kill(t, p.Process.Pid, syscall.SIGINT) // a warning ends nothing
	p.exits(130, "first cause: interrupted by SIGINT")
	start(t, rankwire, "status", strconv.Itoa(p.Process.Pid)).exits(1, "not a launcher")
}

func TestStallTimeoutFindsTheCycle(t *testing.T) {
	t.Parallel()
	run(t, "-n 3 --stall-timeout 1", "cycle").exits(1, `Recv with tag 7 on rank 0 .* for rank 1`, `wait cycle: 0 -> 1 -> 2 -> 0`)
}

func TestTimeout(t *testing.T) {
	t.Parallel()
	run(t, "-n 3 --timeout 1", "block -victim 1").exits(110, "the time limit of 1s passed")
}

func TestRestarts(t *testing.T) {
	t.Parallel()
	run(t, "-n 3 --max-restarts 5", "flaky -victim 1").exits(0, `attempt 1 went wrong(?s:.*)restarting the job \(2 of 5\)\n$`)
	run(t, "-n 3 --max-restarts 1", "flaky -victim 1").exits(1, "attempt 1 went wrong")
}

func TestContinuingAcrossHosts(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "stop")
	p := run(t, remote(t)+"-H localhost:2,b:2,c:2 --on-failure continue", "resilient -until "+file)
	pids := p.ready(6)
	kill(t, pids[0], syscall.SIGKILL)
	kill(t, parent(pids[5]), syscall.SIGKILL) // c's agent
	p.await(&p.stderr, 3, "the job continues")
	writeFile(t, file, "")
	p.exits(0, "the job finished, but lost ranks", "ranks 4-5 on c: lost its host")
	p.await(&p.stdout, 3, "finished with 3\n")
}

func parent(pid int) int {
	_, rest, _ := strings.Cut(procFile(pid, "status"), "PPid:")
	var ppid int
	_, _ = fmt.Sscan(rest, &ppid)
	return ppid
}

func TestGrace(t *testing.T) {
	for name, c := range map[string]struct {
		grace, pause string
		saved        int
		summary      string
	}{
		"enough":    {"60", "300ms", 3, "interrupted by SIGTERM\n$"},
		"too short": {"0.3", "1h", 0, "killed by the launcher, for not stopping in time: ranks 0-2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := run(t, "-n 3 --grace "+c.grace, "save -pause "+c.pause)
			p.ready(3)
			kill(t, p.Process.Pid, syscall.SIGTERM)
			p.exits(143, c.summary)
			if strings.Count(p.stdout.String(), "saved") != c.saved {
				p.fatalf("want %d saves", c.saved)
			}
		})
	}
}

func TestInterrupt(t *testing.T) {
	for script, ready := range map[string]int{"dawdle -victim 1": 1, "sum": 3} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			p := run(t, "-n 3", script)
			p.ready(ready)
			kill(t, p.Process.Pid, syscall.SIGINT)
			p.exits(130, "first cause: interrupted by SIGINT")
		})
	}
}

func TestSignalsAreForwarded(t *testing.T) {
	t.Parallel()
	p := run(t, remote(t)+"-H localhost,b", "signals")
	p.ready(2)
	kill(t, p.Process.Pid, syscall.SIGUSR1)
	p.await(&p.stdout, 2, "caught user defined signal 1")
	kill(t, p.Process.Pid, syscall.SIGUSR2)
	p.await(&p.stdout, 2, "caught user defined signal 2")
	p.exits(0)
}
