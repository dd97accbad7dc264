//go:build linux

package integration

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/testdeps"
)

// patience bounds every wait. It is far above what the product promises, so that load fails nothing.
const patience = time.Minute

var (
	bin                string // holds the programs
	rankwire, scenario string
	packages           = []string{"../cmd/rankwire", "./scenario"}
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6")        // most tests wait, and the command line still wins
	bin = os.Getenv("RANKWIRE_TEST_PROGRAMS") // set for a user who cannot build them
	if bin == "" {
		var err error
		if bin, err = os.MkdirTemp("", "rankwire-integration"); err != nil {
			panic(err)
		}
		defer os.RemoveAll(bin)
		buildPrograms()
	}
	rankwire, scenario = filepath.Join(bin, "rankwire"), filepath.Join(bin, "scenario")
	m.Run()
}

func buildPrograms() {
	build := exec.Command("go", append([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", bin}, packages...)...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
}

// A buffer is output that a test can read while it grows.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// A process is a command that a test started.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr buffer
	done           chan struct{}
}

// command prepares a process with none of the variables of a job or a scheduler.
// Leading NAME=value arguments are its environment.
func command(t testing.TB, args ...string) *process {
	testdeps.Module(t) // the programs were built by a subprocess
	env := slices.DeleteFunc(jobenv.Scrub(os.Environ()), func(entry string) bool {
		return strings.HasPrefix(entry, "SLURM_") || strings.HasPrefix(entry, "PBS_") || strings.HasPrefix(entry, "GOMAXPROCS=")
	})
	for strings.Contains(args[0], "=") {
		env, args = append(env, args[0]), args[1:]
	}
	p := &process{Cmd: exec.Command(args[0], args[1:]...), t: t, done: make(chan struct{})}
	p.Env, p.Stdout, p.Stderr, p.WaitDelay = env, &p.stdout, &p.stderr, patience
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = p.Wait() // the state is in ProcessState
		close(p.done)
	}()
	p.t.Cleanup(func() { _ = p.Process.Kill() })
	return p
}

func start(t testing.TB, args ...string) *process {
	t.Helper()
	return command(t, args...).start()
}

// run starts `rankwire run`. Its flags and the scenario's are split at spaces.
func run(t testing.TB, flags, script string) *process {
	t.Helper()
	return start(t, slices.Concat([]string{rankwire, "run"}, strings.Fields(flags), []string{scenario}, strings.Fields(script))...)
}

func (p *process) fatalf(format string, args ...any) {
	p.t.Helper()
	p.t.Fatalf("%s\ncommand: %q\nstdout:\n%.4000s\nstderr:\n%.8000s", fmt.Sprintf(format, args...), p.Args, &p.stdout, &p.stderr)
}

func (p *process) exitCode() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.fatalf("it hangs")
	}
	return p.ProcessState.ExitCode()
}

// exits waits for the exit code, and checks that stderr matches each pattern.
func (p *process) exits(code int, patterns ...string) *process {
	p.t.Helper()
	if got := p.exitCode(); got != code {
		p.fatalf("exit code %d, want %d", got, code)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(p.stderr.String()) {
			p.fatalf("stderr does not match %s", pattern)
		}
	}
	return p
}

// prints checks all of stdout, whatever the order of its lines.
func (p *process) prints(lines ...string) {
	p.t.Helper()
	got := strings.Split(strings.TrimSuffix(p.stdout.String(), "\n"), "\n")
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(lines))) {
		p.fatalf("want the lines %q", lines)
	}
}

func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// await waits until the output has n matches of the pattern, and returns them.
func (p *process) await(output *buffer, n int, pattern string) (matches [][]string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	eventually(func() bool {
		ended := p.ended()
		matches = re.FindAllStringSubmatch(output.String(), -1)
		return ended || len(matches) >= n
	})
	if len(matches) < n {
		p.fatalf("%d matches of %s, want %d", len(matches), pattern, n)
	}
	return matches
}

// ready waits for n ranks to be under way, and returns their process ids by rank.
func (p *process) ready(n int) map[int]int {
	p.t.Helper()
	pids := map[int]int{}
	for _, match := range p.await(&p.stdout, n, `ready (\d+) (\d+)\n`) {
		rank, _ := strconv.Atoi(match[1])
		pids[rank], _ = strconv.Atoi(match[2])
	}
	return pids
}

func kill(t testing.TB, pid int, sig syscall.Signal) {
	t.Helper()
	if pid <= 0 {
		t.Fatal("no process to signal")
	}
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatal(err)
	}
}

func procFile(pid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // empty once it is gone
	return string(data)
}

// descendants returns the live processes below one.
func descendants(pid int) (all []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		data, _ := os.ReadFile(list)
		for _, field := range strings.Fields(string(data)) {
			child, _ := strconv.Atoi(field)
			all = append(append(all, child), descendants(child)...)
		}
	}
	return all
}

// allGone waits until none of the processes runs.
func allGone(t testing.TB, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if !eventually(func() bool { return procFile(pid, "cmdline") == "" }) {
			t.Errorf("process %d is still alive: %q", pid, procFile(pid, "cmdline"))
			kill(t, pid, syscall.SIGKILL)
		}
	}
}

// marked returns the live processes that have the mark among their arguments.
func marked(mark string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && strings.Contains(procFile(pid, "cmdline"), mark) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func newMark() string { return "-mark=" + rand.Text() }

// writeFile writes an executable file. It holds off forks, which would inherit it open and make it busy.
func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// fakeSSH returns the flags of a job whose other hosts are shells on this one, with
// a banner, a bare environment and a home each. before runs first, with $host set.
func fakeSSH(t testing.TB, before string) (flags, homes string) {
	homes = t.TempDir()
	ssh := writeFile(t, filepath.Join(homes, "ssh"), `#!/bin/sh
host=$1; shift
`+before+`
mkdir -p "`+homes+`/$host" && cd "`+homes+`/$host" && printf 'Welcome\nLast login: never'
env -i HOME="$PWD" PATH=/nonexistent /bin/sh -c "$*"
`)
	return "--ssh " + ssh + " --listen 127.0.0.1 ", homes
}

// remote is fakeSSH for hosts that have rankwire installed.
func remote(t testing.TB) string {
	flags, _ := fakeSSH(t, "")
	return flags + "--agent " + rankwire + " "
}
