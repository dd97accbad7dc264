//go:build linux

package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestNothingOutlivesAKilledLauncher(t *testing.T) {
	// The wrapper leaves a helper running, and is not replaced by the rank.
	wrapper := writeFile(t, filepath.Join(t.TempDir(), "wrapper"), "#!/bin/sh\n/bin/sleep 600 &\n\"$@\"\nexit $?\n")
	for name, flags := range map[string]string{"local": "-n 3", "wrapped": "-n 3 " + wrapper, "remote": remote(t) + "-H a:2,b " + wrapper} {
		for script, ready := range map[string]int{"compute": 3, "dawdle": 1} { // the others wait in a call, or in Join
			t.Run(name+" "+script, func(t *testing.T) {
				t.Parallel()
				p := run(t, flags, script+" -victim 1")
				p.ready(ready)
				all := descendants(p.Process.Pid)
				kill(t, p.Process.Pid, syscall.SIGKILL)
				allGone(t, all...)
				if len(all) < 2 {
					t.Errorf("found only the processes %v", all)
				}
			})
		}
	}
}

func TestWhatARankLeavesBehind(t *testing.T) {
	for name, flags := range map[string]string{"local": "-n 1", "remote": remote(t) + "-H a"} {
		launch := append([]string{rankwire, "run"}, strings.Fields(flags)...)
		t.Run(name+" finishes", func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "out")
			script := `echo data | { exec 4<&0; { /bin/sleep 0.6; /bin/cat <&4; } > "$0" 2>&1 & }`
			start(t, slices.Concat(launch, []string{"--grace", "1h", "/bin/sh", "-c", script, file})...).exits(0, "^$")
			if got := string(must(os.ReadFile(file))); got != "data\n" {
				t.Errorf("the file holds %q", got)
			}
		})
		t.Run(name+" is killed", func(t *testing.T) {
			t.Parallel()
			p := start(t, slices.Concat(launch, []string{"--grace", "1", "/bin/sh", "-c", "/bin/sleep 600 & echo ready 0 $!"})...)
			allGone(t, p.exits(0, `killed "(sleep|sh)", which rank 0 on \S+ left running`).ready(1)[0])
		})
		t.Run(name+" of a failure", func(t *testing.T) {
			t.Parallel()
			p := start(t, slices.Concat(launch, []string{"--grace", "1h", "/bin/sh", "-c", `trap "" TERM; /bin/sleep 600 & echo ready 0 $!; exit 3`})...)
			allGone(t, p.exits(3).ready(1)[0])
		})
	}
}

func TestADroppedConnectionEndsTheJob(t *testing.T) {
	t.Parallel()
	p := run(t, remote(t)+"-H localhost,b", "block -victim 1")
	pids := p.ready(2)
	kill(t, parent(pids[1]), syscall.SIGKILL)
	p.exits(1, "first cause: rank 1 on b: lost its host")
	allGone(t, pids[0], pids[1])
}

// TestRandomKills kills a rank, the launcher or everything, at any moment from the
// first instruction on. Each job must end, with no wrong sum and nothing left.
func TestRandomKills(t *testing.T) {
	const workers = 4
	jobs := 200
	if testing.Short() {
		jobs = 40
	}
	for worker := range workers {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			t.Parallel()
			tmp, mark := t.TempDir(), newMark()
			for seed := worker; seed < jobs; seed += workers {
				killAtRandom(t, uint64(seed), tmp, mark)
			}
			allGone(t, marked(mark)...)
			// All of a user's jobs share one copy of the loader's module. Remove takes only empty folders.
			os.RemoveAll(filepath.Join(tmp, ".cache/rankwire/audit"))
			os.Remove(filepath.Join(tmp, ".cache/rankwire"))
			os.Remove(filepath.Join(tmp, ".cache"))
			if left, _ := os.ReadDir(tmp); len(left) > 0 {
				t.Errorf("the jobs left %v", left)
			}
			if left, _ := filepath.Glob("/dev/shm/*rankwire*"); len(left) > 0 {
				t.Errorf("the jobs left %v", left)
			}
		})
	}
}

func killAtRandom(t *testing.T, seed uint64, tmp, mark string) {
	random := rand.New(rand.NewPCG(seed, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	target, policy := pick("rank", "rank", "rank", "launcher", "all"), pick("abort", "abort", "continue")
	size, script := 2+random.IntN(3), []string{"sum"}
	if policy == "continue" {
		script = []string{"resilient", "-steps=30"}
	}
	p := start(t, slices.Concat([]string{
		"TMPDIR=" + tmp, "HOME=" + tmp, "XDG_RUNTIME_DIR=" + tmp, rankwire, "run", "-n", fmt.Sprint(size),
		"--transport", pick("shm", "shm", "tcp", "nats"), "--on-failure", policy, scenario,
	}, script, []string{"-length=" + pick("1", "1000", "30000"), mark})...)
	if random.IntN(2) == 0 { // however slow the machine, half the kills come in mid-job
		p.ready(1)
	}
	time.Sleep(time.Duration(random.IntN(15000)) * time.Microsecond)

	var ranks []int
	eventually(func() bool {
		ranks = descendants(p.Process.Pid)
		return len(ranks) > 0 || target != "rank" || p.ended()
	})
	if target != "rank" {
		_ = p.Process.Kill()
	} else if len(ranks) > 0 {
		ranks = ranks[random.IntN(len(ranks)):][:1]
	}
	for _, pid := range ranks {
		if target != "launcher" {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have finished
		}
	}
	code := p.exitCode()
	switch finished := strings.Contains(p.stdout.String(), "finished with"); {
	case strings.Contains(p.stdout.String(), "WRONG"):
		p.fatalf("seed %d: a wrong sum", seed)
	case code == 0 && !finished:
		p.fatalf("seed %d: success without a result", seed)
	case target == "rank" && code != 0:
		p.exits(137, `first cause: rank \d on \S+: killed by SIGKILL`)
	}
}
