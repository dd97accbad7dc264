//go:build linux && cluster

package integration

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rankwire/rankwire/internal/machine"
)

// toolsPath is a PATH with PyTorch and Delve. RANKWIRE_TEST_TOOLS may name their directory.
func toolsPath() string { return "PATH=" + os.Getenv("RANKWIRE_TEST_TOOLS") + ":" + os.Getenv("PATH") }

func TestClusterRunsPyTorchAsOneJob(t *testing.T) {
	l := newLab(t, 1)
	start(t, l.on(head, l.sshd(1), rankwire, "run", "-H", "10.77.0.1,localhost", "--network", "10.77.0.0/24", "--max-restarts", "1",
		"-x", toolsPath(), "python", must(filepath.Abs("testdata/train.py")))...).
		exits(0, "the first attempt fails").prints("rank 0 of 2, local 0: sum 3 in attempt 1", "rank 1 of 2, local 0: sum 3 in attempt 1")
}

// Only the torchrun whose worker failed counts a restart; the other restarts its
// worker because the membership has changed.
func TestClusterMeetsAgainUnderTorchrun(t *testing.T) {
	l := newLab(t, 0)
	meeting := l.serve()
	script := `if mkdir "$0" 2>/dev/null; then exit 1; fi; echo count $TORCHELASTIC_RESTART_COUNT; exec ` + scenario + ` where`
	var nodes []*process
	for range 2 {
		nodes = append(nodes, start(t, l.on(head, slices.Concat(meeting, []string{toolsPath(), "RANKWIRE_HOST=h", "TMPDIR=" + l.dir}, strings.Fields(
			"torchrun --nnodes 2 --max-restarts 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:29400 --rdzv-id job --local-addr 127.0.0.1 --no-python sh -c"),
			[]string{script, filepath.Join(l.dir, "failed")})...)...))
	}
	said := ""
	for _, p := range nodes {
		said += p.exits(0).stdout.String()
	}
	for _, want := range []string{"count 0", "count 1", "0 of 2 on h", "1 of 2 on h"} {
		if !strings.Contains(said, want) {
			t.Errorf("the nodes did not say %q:\n%s", want, said)
		}
	}
}

func TestClusterDebugsARank(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "scenario") // the shared one has no debugging information
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./scenario").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for debug, c := range map[string]struct{ flags, begin, stopped string }{
		"1":     {remote(t) + "-H localhost,b", "break main.sum\ncontinue\n", `> \[Breakpoint 1\] main.sum\(\)`},
		"gdb:1": {"-n 2", "break main.sum\nrun\n", `hit Breakpoint 1, main.sum`},
	} {
		t.Run(debug, func(t *testing.T) {
			t.Parallel()
			stop := filepath.Join(t.TempDir(), "stop")
			p := command(t, slices.Concat([]string{rankwire, "run", "--debug", debug, "-x", toolsPath(), "-x", "XDG_CONFIG_HOME=" + t.TempDir()},
				strings.Fields(c.flags), []string{program, "sum", "-until", stop})...)
			typed := must(p.StdinPipe())
			say := func(commands string) { must(io.WriteString(typed, commands)) }
			p.start()
			say(c.begin)
			p.await(&p.stdout, 1, c.stopped)
			say("continue\n")
			p.ready(2)
			kill(t, p.Process.Pid, syscall.SIGINT) // stops only that rank
			p.await(&p.stdout, 1, "received SIGINT|received signal SIGINT")
			writeFile(t, stop, "")
			say("continue\nquit\n")
			typed.Close()
			p.exits(0)
		})
	}
}

func TestClusterBindsEachRankNearItsGPU(t *testing.T) {
	cpus := machine.Probe().CPUs
	if len(cpus) < 2 {
		t.Skip("two pretend NUMA nodes need two CPUs")
	}
	l := newLab(t, 1)
	// GPUs 0 and 1 are on node 1, with the second CPU; GPUs 2 and 3 are on node 0, with the first.
	topology := fmt.Sprintf(`for dir in /proc/driver /sys/bus /sys/devices/system/cpu; do mount -t tmpfs pretend $dir; done
		mkdir -p /sys/devices/system/cpu/cpu%d/node0 /sys/devices/system/cpu/cpu%d/node1
		for gpu in 0 1 2 3; do
			mkdir -p /proc/driver/nvidia/gpus/0000:0$gpu:00.0 /sys/bus/pci/devices/0000:0$gpu:00.0
			echo "Device Minor: $gpu" > /proc/driver/nvidia/gpus/0000:0$gpu:00.0/information
			echo $((1 - gpu / 2)) > /sys/bus/pci/devices/0000:0$gpu:00.0/numa_node
		done; exec "$@"`, cpus[0], cpus[1])
	path := l.sshClient()
	l.sshServer(1, l.withGPUs("sh", "-ec", topology, "sh"))
	const show = `echo $RANKWIRE_DEVICE $(grep Cpus_allowed_list /proc/self/status | cut -f2); grep -m1 -o ' prefer:0 ' /proc/self/numa_maps >&2 || true`
	p := start(t, l.on(head, path, rankwire, "run", "-H", "10.77.0.1", "--agent", rankwire, "--bind-to", "numa", "--report-bindings", "sh", "-c", show)...)
	p.exits(0, fmt.Sprintf("rank 1 on 10.77.0.1: CPUs %d; memory on NUMA node 1; GPU 1 on NUMA node 1", cpus[1])).
		prints(fmt.Sprint("0 ", cpus[1]), fmt.Sprint("1 ", cpus[1]), fmt.Sprint("2 ", cpus[0]), fmt.Sprint("3 ", cpus[0]))
	if procFile(os.Getpid(), "numa_maps") != "" { // the real machine has a node 0
		p.await(&p.stderr, 2, "prefer:0")
	}
}

func TestClusterWaitsForABusyOrLateSSHServer(t *testing.T) {
	l := newLab(t, 2)
	path := l.sshClient()
	l.sshServer(1, nil, "-o", "MaxStartups=2")
	hosts := "10.77.0.2"
	for i := 11; i <= 18; i++ {
		l.sh(1, fmt.Sprintf("ip addr add 10.77.0.%d/24 dev eth0", i))
		hosts += fmt.Sprint(",10.77.0.", i)
	}
	p := start(t, l.on(head, path, rankwire, "run", "-H", hosts, "--agent", rankwire, "--connect-timeout", "1m", scenario, "sum", "-steps", "2")...)
	p.await(&p.stderr, 1, "host 10.77.0.2: .*Connection refused.*; trying again")
	l.sshServer(2, nil)
	p.exits(0).ready(9)
}

func TestClusterReapsOrphansAsTheFirstProcess(t *testing.T) {
	// Each rank orphans a process, waits until its entry in /proc is gone, and exits with a code that must not be lost.
	const script = `orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!'); while [ -e /proc/$orphan ]; do sleep 0.05; done; echo reaped; exit $0`
	first := newLab(t, 0).on(head, "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", rankwire, "run")
	start(t, append(first, "-n", "4", "sh", "-c", script, "0")...).exits(0, "^$").prints("reaped", "reaped", "reaped", "reaped")
	start(t, append(first, "-n", "1", "--max-restarts", "2", "sh", "-c", script, "7")...).exits(7).prints("reaped", "reaped", "reaped")
}
