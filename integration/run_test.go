//go:build linux

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/machine"
)

func TestAGoPackageIsBuilt(t *testing.T) {
	t.Parallel()
	gocache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	env := []string{"XDG_CACHE_HOME=" + t.TempDir(), "GOCACHE=" + strings.TrimSpace(string(gocache)), "CGO_ENABLED=0", rankwire, "run"}
	p := start(t, append(env, "-n", "3", "--on-failure", "continue", "../examples/resilient", "-limit", "1000")...)
	p.exits(0, `rank 1 on \S+: killed by SIGKILL`).prints("168 primes below 1000, finished by 2 of 3 ranks")
	start(t, append(env, "../internal/rankset")...).exits(1, "main package")

	dir := t.TempDir()
	first := writeFile(t, filepath.Join(dir, "a.go"), "package main\nimport \"os\"\nfunc main() { say(os.Args[1]) }")
	second := writeFile(t, filepath.Join(dir, "b.go"), "package main\nimport \"os\"\nfunc say(s string) { os.Stdout.WriteString(s + \"\\n\") }")
	start(t, append(env, "-n", "1", first, second, "input.go")...).exits(0).prints("input.go")
	start(t, append(env, first)...).exits(1, "a.go does not build", regexp.QuoteMeta(first)+":3:15: undefined: say")
}

func TestTransports(t *testing.T) {
	t.Parallel()
	for flag, route := range map[string]string{"auto": "shm", "shm": "shm", "tcp": "tcp", "nats": "nats"} {
		run(t, "-H localhost:2 --transport "+flag, "where").exits(0, "^$").
			prints("0 of 2 on localhost, local 0 of 2, "+route, "1 of 2 on localhost, local 1 of 2, "+route)
	}
}

func TestMpirunSpellings(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start(t, "A=1", rankwire, "run", "-np", "2", "--oversubscribe", "-wdir", dir, "-x", "A", "-x", "B=-np 2", "-tag-output",
		"sh", "-c", `echo $A $B $PWD "$@"`, "-", "-np", "--json").exits(0).
		prints("[0] 1 -np 2 "+dir+" -np --json", "[1] 1 -np 2 "+dir+" -np --json")
	start(t, rankwire, "-np", "2", "echo", "a").exits(0).prints("a", "a")
	for flags, want := range map[string]string{"-n 0": "want 1 to", "-n two": "want a whole number", "--transport udp": "want auto", "-x NO_SUCH": "not set", "--wdir /no/such": "/no/such", "--bind-to x": "want none"} {
		if p := run(t, flags, "where"); p.exitCode() != 2 || !strings.Contains(p.stderr.String(), want) {
			p.fatalf("want %q", want)
		}
	}
}

func TestDryRun(t *testing.T) {
	t.Parallel()
	const want = `[{"rank":0,"host":"n01"},{"rank":1,"host":"n01"},{"rank":2,"host":"n02"}]`
	file := writeFile(t, filepath.Join(t.TempDir(), "hosts"), "n01 slots=2\r\nn02")
	run(t, "--dry-run --json --hostfile "+file, "").exits(0).prints(want)
	start(t, "SLURM_JOB_NODELIST=n[01-02]", "SLURM_TASKS_PER_NODE=2,1", rankwire, "run", "--dry-run", "--json").exits(0).prints(want)
}

func TestRanksShareTheCores(t *testing.T) {
	t.Parallel()
	here := machine.Probe()
	run(t, "-n 1", "procs").exits(0).prints(strconv.Itoa(here.Cores()))
	run(t, "-n 2 -x GOMAXPROCS=5", "procs").exits(0).prints("5", "5")
	n := 4 * here.Cores()
	run(t, fmt.Sprint("-n ", n), "procs").exits(0, "^$").prints(slices.Repeat([]string{"1"}, n)...)

	allowed := regexp.MustCompile(`Cpus_allowed_list:.*`)
	show := []string{"grep", "Cpus_allowed_list", "/proc/self/status"}
	start(t, append([]string{rankwire, "run", "-n", "1"}, show...)...).exits(0).prints(allowed.FindString(procFile(os.Getpid(), "status")))
	bound := []string{rankwire, "run", "-n", "1", "--bind-to", "hwthread"}
	start(t, append(bound, show...)...).exits(0).prints(fmt.Sprint("Cpus_allowed_list:\t", here.CPUs[0]))
	// A rank that the file does not pin must not keep the binding of the rank before it.
	ranks := writeFile(t, filepath.Join(t.TempDir(), "ranks"), "rank 0=localhost slot=0\nrank 1=localhost\n")
	p := start(t, append([]string{rankwire, "run", "--rankfile", ranks, "--report-bindings", "--tag-output"}, show...)...)
	p.exits(0, fmt.Sprint(`rankwire: rank 0 on \S+: CPUs `, here.CPUs[0]), `rankwire: rank 1 on \S+: not bound`)
	p.await(&p.stdout, 1, regexp.QuoteMeta("[1] "+allowed.FindString(procFile(os.Getpid(), "status"))+"\n"))
	if len(machine.GPUs()) == 0 { // a launcher that may use one core starts one rank
		start(t, append(bound, rankwire, "run", scenario, "procs")...).exits(0).prints("1")
	}
}

func TestALoopKeepsItsInput(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-n 2", remote(t) + "-H a --no-stdin"} {
		start(t, "sh", "-c", `printf '1\n2\n3\n' | while read i; do "$0" run `+flags+` /bin/true; echo $i; done`, rankwire).exits(0).prints("1", "2", "3")
	}
}

func TestAClosedPipeEndsTheJobQuietly(t *testing.T) {
	t.Parallel()
	start(t, "sh", "-c", `("$0" run -n 2 yes; echo $? >&2) | head -n 1`, rankwire).exits(0, "^141\n$").prints("y")
}

func TestAFloodOfOutputTakesNoMemory(t *testing.T) {
	t.Parallel()
	p := command(t, rankwire, "run", "-n", "2", "sh", "-c", "head -c 300000000 /dev/zero; echo ready 0 1 >&2; exec sleep 600")
	p.Stdout = io.Discard
	p.start().await(&p.stderr, 2, "ready")
	if kb := memory(p.Process.Pid, "RssAnon"); kb > 64<<10 {
		t.Errorf("the launcher holds %d KiB", kb)
	}
}

// memory returns a figure from a process's status, in KiB.
func memory(pid int, field string) (kb int) {
	_, rest, _ := strings.Cut(procFile(pid, "status"), field+":")
	_, _ = fmt.Sscan(rest, &kb)
	return kb
}

func TestManyRanks(t *testing.T) {
	n := 256
	if testing.Short() {
		n = 64
	}
	run(t, fmt.Sprint("-n ", n), "sum -steps 3").exits(0, "^$").ready(n)
	start(t, "sh", "-c", `ulimit -n 100; exec "$0" run -n 64 sleep 600`, rankwire).exits(126, `too many open files.*the limit is 100`)
}

// listeners returns the TCP addresses that the processes listen on.
func listeners(t *testing.T, pids ...int) (addresses []*net.TCPAddr) {
	sockets := map[string]bool{}
	for _, pid := range pids {
		fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, fd := range fds {
			target, _ := os.Readlink(fd)
			sockets[target] = true
		}
	}
	for line := range strings.Lines(procFile(pids[0], "net/tcp") + procFile(pids[0], "net/tcp6")) {
		if f := strings.Fields(line); f[3] == "0A" && sockets["socket:["+f[9]+"]"] {
			a := &net.TCPAddr{}
			if _, err := fmt.Sscanf(f[1], "%x:%x", (*[]byte)(&a.IP), &a.Port); err != nil {
				t.Fatal(err)
			}
			for word := range slices.Chunk(a.IP, 4) {
				slices.Reverse(word)
			}
			addresses = append(addresses, a)
		}
	}
	return addresses
}

func TestStraysAreDropped(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "stop")
	p := run(t, "-n 3 --transport tcp", "sum -until "+file)
	pids := p.ready(3)
	all := append(descendants(p.Process.Pid), p.Process.Pid)
	addresses := listeners(t, all...)
	if len(addresses) < 4 {
		t.Fatalf("found only the listeners %v", addresses)
	}
	for _, address := range addresses {
		if !address.IP.IsLoopback() {
			t.Fatalf("a one-host job listens on %v", address)
		}
		for _, junk := range []string{"", "GET / HTTP/1.0\r\n\r\n", strings.Repeat("\xff", 1<<16)} {
			conn, err := net.DialTCP("tcp", nil, address)
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, junk) // it may be dropped before the end
		}
	}
	if conn, err := nats.Connect(listeners(t, p.Process.Pid)[0].String(), nats.Token("wrong")); err == nil {
		conn.Close()
		t.Error("the server took a wrong token")
	}
	secret := regexp.MustCompile("RANKWIRE_SECRET=([^\x00]+)").FindStringSubmatch(procFile(pids[0], "environ"))[1]
	for _, pid := range all {
		if strings.Contains(procFile(pid, "cmdline"), secret) {
			t.Errorf("the secret is in the command line of process %d", pid)
		}
	}
	writeFile(t, file, "")
	p.exits(0, "^$")
}

func TestAProgramAloneOpensNoSocket(t *testing.T) {
	t.Parallel()
	p := start(t, scenario, "slow", "-victim", "0", "-pause", "1h")
	fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.ready(1)[0]))
	for _, fd := range fds {
		if target, _ := os.Readlink(fd); strings.HasPrefix(target, "socket:") {
			t.Errorf("%s is %s", fd, target)
		}
	}
}

func TestPortRange(t *testing.T) {
	t.Parallel()
	var busy net.Listener
	low := 21000 + os.Getpid()%500*20 // below the ports that the kernel hands out
	for ; busy == nil; low++ {
		busy, _ = net.Listen("tcp", fmt.Sprint("127.0.0.1:", low+1))
	}
	defer busy.Close()
	p := run(t, fmt.Sprintf("-n 4 --transport tcp --ports %d-%d", low, low+15), "block -victim 0")
	p.ready(4)
	for _, a := range listeners(t, append(descendants(p.Process.Pid), p.Process.Pid)...) {
		if a.Port <= low || a.Port > low+15 {
			t.Errorf("%v is outside the range, or its busy first port", a)
		}
	}
	kill(t, p.Process.Pid, syscall.SIGTERM)
	p.exits(143)
	run(t, fmt.Sprintf("-n 2 --ports %d", low), "where").exits(1, fmt.Sprint("no free port in ", low))
}

func TestTraceAndStats(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "trace.json")
	run(t, "-n 3 --stats --trace "+file, "slow -victim 1 -pause 2s").exits(0, `straggler: rank 1 on`)
	var trace struct {
		TraceEvents []struct {
			Name string
			Pid  int
			Dur  float64
		}
	}
	data, _ := os.ReadFile(file)
	if err := json.Unmarshal(data, &trace); err != nil {
		t.Fatal(err)
	}
	sums, longest := make([]int, 3), 0.0
	for _, e := range trace.TraceEvents {
		if e.Name == "Allreduce" {
			sums[e.Pid-1]++
			longest = max(longest, e.Dur)
		}
	}
	if !slices.Equal(sums, []int{6, 6, 6}) || longest < 1e6 {
		t.Errorf("the ranks traced %v sums, the longest of %v µs", sums, longest)
	}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	flags, _ := fakeSSH(t, `[ $host = locked ] && { echo "Permission denied (publickey)." >&2; exit 255; }`)
	p := start(t, append([]string{rankwire, "doctor", "--agent", rankwire, "-H", "localhost,b,locked"}, strings.Fields(flags)...)...).exits(1)
	p.await(&p.stdout, 2, `ok +shared memory`)
	p.await(&p.stdout, 1, `locked\n +fail +launch .*Permission denied.*\n +fix: .*ssh-copy-id`)
	p.await(&p.stdout, 1, `ok +network +each of 2 hosts`)
}

func TestVersionAndCompletion(t *testing.T) {
	t.Parallel()
	start(t, rankwire, "--version").exits(0).prints(strings.TrimSpace(start(t, rankwire, "version").exits(0).stdout.String()))
	p := start(t, rankwire, "version").exits(0)
	p.await(&p.stdout, 1, `^rankwire \S+, protocol \d+, go`)
	start(t, rankwire, "__complete", "run", "--on-failure", "").exits(0).prints("abort", "continue", ":4")
}

func TestFlagsWinOverVariables(t *testing.T) {
	t.Parallel()
	const show = `echo "$RANKWIRE_TRANSPORT/$RANKWIRE_PLAINTEXT"`
	for flags, want := range map[string]string{
		"":                          "nats/true",
		"--plaintext=false":         "nats/",
		"-x RANKWIRE_TRANSPORT=tcp": "tcp/true",
		"-x RANKWIRE_TRANSPORT=tcp --transport shm": "shm/true",
		"-x RANKWIRE_PLAINTEXT=1 --plaintext=false": "nats/",
	} {
		args := append([]string{"RANKWIRE_TRANSPORT=nats", "RANKWIRE_PLAINTEXT=1", rankwire, "run", "-n", "1"}, strings.Fields(flags)...)
		start(t, append(args, "sh", "-c", show)...).exits(0).prints(want)
	}
	start(t, rankwire, "run", "--hostfile", "", "-n", "2", "true").exits(2, "--hostfile is empty")
}

func TestDoctorUsesTheServerInTheEnvironment(t *testing.T) {
	t.Parallel()
	meeting := serve(t)
	p := start(t, meeting[1], rankwire, "doctor", "--nats", strings.TrimPrefix(meeting[0], "RANKWIRE_NATS="))
	p.await(&p.stdout, 1, `ok +launch`)
	p = start(t, meeting[0], "RANKWIRE_SECRET=wrong", rankwire, "doctor").exits(1)
	p.await(&p.stdout, 1, `fail +launch .*does not have this job's secret`)
}

func TestOneLetterSpellings(t *testing.T) {
	t.Parallel()
	hosts := writeFile(t, filepath.Join(t.TempDir(), "hosts"), "a:4\nb:4\n")
	start(t, rankwire, "run", "-f", hosts, "-N", "1", "--dry-run", "--json").exits(0).prints(`[{"rank":0,"host":"a"},{"rank":1,"host":"b"}]`)
}
