//go:build linux

package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// serve runs `rankwire serve`, and returns the variables that lead to it.
func serve(t *testing.T) []string { return serveOn(t, nil, "127.0.0.1:0") }

func serveOn(t *testing.T, prefix []string, address string) []string {
	secret := filepath.Join(t.TempDir(), "secret")
	p := start(t, append(prefix, rankwire, "serve", "--listen", address, "--secret-file", secret)...)
	return []string{"RANKWIRE_NATS=" + p.await(&p.stdout, 1, `(\S+)\n`)[0][1], "RANKWIRE_SECRET_FILE=" + secret}
}

// byHand starts ranks as a scheduler would. In env, %d stands for the rank.
func byHand(t *testing.T, meeting []string, env, script string, ranks ...int) (all []*process) {
	for _, rank := range ranks {
		own := strings.Fields(strings.ReplaceAll(env, "%d", fmt.Sprint(rank)))
		all = append(all, start(t, slices.Concat(meeting, own, []string{scenario}, strings.Fields(script))...))
	}
	return all
}

func TestSchedulersShareAServer(t *testing.T) {
	t.Parallel()
	meeting := append(serve(t), "RANKWIRE_HOST=h")
	var jobs [][]*process
	for _, env := range []string{
		"SLURM_PROCID=%d SLURM_STEP_NUM_TASKS=3 SLURM_JOB_ID=9 SLURM_STEP_ID=0",
		"SLURM_PROCID=%d SLURM_STEP_NUM_TASKS=3 SLURM_JOB_ID=9 SLURM_STEP_ID=1",
		"RANK=%d WORLD_SIZE=3 TORCHELASTIC_RUN_ID=r",
		"JOB_COMPLETION_INDEX=%d RANKWIRE_SIZE=3 RANKWIRE_JOB=pods",
	} {
		jobs = append(jobs, byHand(t, meeting, env, "where", 2, 1, 0))
	}
	launched := start(t, append(meeting, rankwire, "run", "-n", "2", scenario, "sum", "-steps", "9")...)
	for _, job := range jobs {
		for i, p := range job {
			p.exits(0, "^$").prints(fmt.Sprintf("%d of 3 on h, local %[1]d of 3, shm", 2-i))
		}
	}
	launched.exits(0)
}

func TestAStepWithNowhereToMeet(t *testing.T) {
	t.Parallel()
	const batch = "SLURM_PROCID=%d SLURM_NTASKS=4 SLURM_JOB_ID=9 RANKWIRE_HOST=h"
	byHand(t, nil, batch+" SLURM_STEP_ID=0", "where", 1)[0].exits(1, "set RANKWIRE_NATS.*RANKWIRE_SECRET")
	byHand(t, nil, batch, "where", 0)[0].exits(0).prints("0 of 1 on h, local 0 of 1, self")
}

const three = "RANKWIRE_RANK=%d RANKWIRE_SIZE=3 RANKWIRE_JOB=three "

func TestAnAbsentRankIsNamed(t *testing.T) {
	t.Parallel()
	for _, p := range byHand(t, serve(t), three+"RANKWIRE_JOIN_TIMEOUT=3", "where", 0, 2) {
		p.exits(1, "rank 1 did not join within 3s")
	}
}

func TestAWrongSecretIsRefused(t *testing.T) {
	t.Parallel()
	byHand(t, serve(t), three+"RANKWIRE_SECRET=guess", "where", 0)[0].exits(1, "does not have this job's secret")
}

func TestRanksNoticeADeathWithNoLauncher(t *testing.T) {
	t.Parallel()
	for _, victim := range []int{0, 2} { // rank 0 coordinates
		for _, transport := range []string{"shm", "nats"} {
			t.Run(fmt.Sprint(transport, victim), func(t *testing.T) {
				t.Parallel()
				ranks := underWay(byHand(t, serve(t), three+"RANKWIRE_HEARTBEAT_TIMEOUT=0 RANKWIRE_TRANSPORT="+transport, "block -victim 1", 0, 1, 2))
				kill(t, ranks[victim].Process.Pid, syscall.SIGKILL)
				ranks[2-victim].exits(1, fmt.Sprintf("rank %d .*its process ended", victim))
				ranks[1].exits(1, fmt.Sprint("rank ", victim)) // though it is in no call
			})
		}
	}
}

func TestContinuingWithNoLauncher(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "stop")
	ranks := underWay(byHand(t, serve(t), three+"RANKWIRE_HEARTBEAT_TIMEOUT=0 RANKWIRE_ON_FAILURE=continue", "resilient -until "+file, 0, 1, 2))
	for _, p := range ranks[1:] {
		kill(t, p.Process.Pid, syscall.SIGKILL)
		p.exitCode()
	}
	writeFile(t, file, "")
	ranks[0].exits(0).await(&ranks[0].stdout, 1, "finished with 1")
}

func TestAFrozenRankWithNoLauncher(t *testing.T) {
	t.Parallel()
	for _, victim := range []int{0, 2} {
		t.Run(fmt.Sprint(victim), func(t *testing.T) {
			t.Parallel()
			ranks := underWay(byHand(t, serve(t), three+"RANKWIRE_HEARTBEAT_TIMEOUT=3", "sum", 0, 1, 2))
			kill(t, ranks[victim].Process.Pid, syscall.SIGSTOP)
			ranks[1].exits(1, fmt.Sprintf("rank %d .*no heartbeat for 3s", victim))
			kill(t, ranks[victim].Process.Pid, syscall.SIGCONT)
			ranks[victim].exits(1)
		})
	}
}

func underWay(ranks []*process) []*process {
	for _, p := range ranks {
		p.ready(1)
	}
	return ranks
}

func TestStatusWithNoLauncher(t *testing.T) {
	t.Parallel()
	meeting := serve(t)
	rank0 := byHand(t, meeting, three+"RANKWIRE_STALL_WARNING=0.5", "block -victim 1", 0, 1, 2)[0]
	rank0.await(&rank0.stderr, 1, stallReport)
	status := start(t, append(meeting, rankwire, "status", "--job", "three")...).exits(0)
	status.await(&status.stdout, 1, stallReport)
}
