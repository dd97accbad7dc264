package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankwire/rankwire/internal/broker"
)

// programVar makes the test binary the example itself.
const programVar = "KVHANDOFF_IS_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(programVar) == "" {
		os.Exit(m.Run())
	}
	main()
}

// A cluster starts jobs as a scheduler would, and reads what the decode job reports.
type cluster struct {
	t               *testing.T
	url, secretFile string
	flags           string
	events          chan source
}

func newCluster(t *testing.T, flags string) *cluster {
	secret := rand.Text()
	server, err := broker.Start(broker.Config{Secret: secret, Listen: "127.0.0.1:0", TLS: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	c := &cluster{t, server.URL("127.0.0.1"), filepath.Join(t.TempDir(), "secret"), flags, make(chan source, 100)}
	if err := os.WriteFile(c.secretFile, []byte(secret+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *cluster) start(size int, flags string) (ranks []*exec.Cmd) {
	job := rand.Text()
	for rank := range size {
		args := append(strings.Fields(c.flags+" "+flags), "--json", "--pool", c.url, "--secret-file", c.secretFile)
		cmd := exec.Command(os.Args[0], args...)
		cmd.Env = append(os.Environ(), programVar+"=1", "RANKWIRE_JOB="+job, "RANKWIRE_NATS="+c.url, "RANKWIRE_SECRET_FILE="+c.secretFile,
			fmt.Sprint("RANKWIRE_RANK=", rank), fmt.Sprint("RANKWIRE_SIZE=", size))
		cmd.Stderr = c.t.Output()
		out, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			c.t.Fatal(err)
		}
		go func() {
			for lines := json.NewDecoder(out); ; {
				var s source
				if lines.Decode(&s) != nil {
					return
				}
				c.events <- s
			}
		}()
		c.t.Cleanup(func() {
			_ = cmd.Process.Kill() // it may have ended
			_ = cmd.Wait()
		})
		ranks = append(ranks, cmd)
	}
	return ranks
}

// expect returns the decode job's next report.
func (c *cluster) expect(event, name string) source {
	c.t.Helper()
	select {
	case s := <-c.events:
		if s.Event != event || !strings.HasPrefix(s.Address, name+"@") {
			c.t.Fatalf("got %+v, want %s %s", s, name, event)
		}
		return s
	case <-time.After(time.Minute):
		c.t.Fatalf("never saw %s %s", name, event)
		return source{}
	}
}

func (c *cluster) signal(s syscall.Signal, ranks ...*exec.Cmd) {
	for _, cmd := range ranks {
		if err := cmd.Process.Signal(s); err != nil {
			c.t.Fatal(err)
		}
	}
}

// mappings counts what a process has open and mapped, where the system tells.
func mappings(cmd *exec.Cmd) (files, shared int) {
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", cmd.Process.Pid))
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", cmd.Process.Pid))
	return len(open), strings.Count(string(maps), "memfd:")
}

const smallModel = "--layers 2 --heads 4 --head-size 16 --tokens 50 --cached 20 --requests 3 --decode-block 7 --checksum"

func TestPrefillJobIsKilledAndReplaced(t *testing.T) {
	for flags, kills := range map[string]int{"": 20, "--link-transport tcp --device host": 3} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			if testing.Short() {
				kills = 2
			}
			c := newCluster(t, smallModel+" "+flags)
			decode := c.start(2, fmt.Sprint("--role decode --jobs ", kills+2))
			steady := c.start(1, "--role prefill --name steady")
			c.expect("serving", "steady")
			var first source
			var firstFiles, firstShared int
			for round := range kills {
				prefill := c.start(2, "--role prefill")
				c.expect("serving", "prefill")
				// One rank's death ends its job, or the whole job dies at once.
				if round%8 == 1 {
					prefill = prefill[round/8%2:][:1]
				}
				c.signal(syscall.SIGKILL, prefill...)
				s := c.expect("lost", "prefill")
				if s.Served < 3 || s.Failed < 1 || s.Failed > 3 {
					t.Errorf("round %d: %+v", round, s)
				}
				// The links of the latest job or two may still be closing.
				files, shared := mappings(decode[0])
				if round == 0 {
					first, firstFiles, firstShared = s, files, shared
				}
				if round == kills-1 {
					t.Logf("heap %d to %d KiB, goroutines %d to %d, files %d to %d, shared mappings %d to %d",
						first.HeapBytes>>10, s.HeapBytes>>10, first.Goroutines, s.Goroutines, firstFiles, files, firstShared, shared)
					if s.HeapBytes > first.HeapBytes+8<<20 || s.Goroutines > 2*first.Goroutines || files > firstFiles+10 || shared > 2*firstShared {
						t.Error("the decode job has grown")
					}
				}
			}
			c.start(3, "--role prefill --prefill-order HND --batches 1")
			if s := c.expect("finished", "prefill"); s.Served != 3 || s.Failed != 0 {
				t.Errorf("the last job: %+v", s)
			}
			c.signal(syscall.SIGKILL, steady...)
			if s := c.expect("lost", "steady"); s.Served < 3*kills || s.Failed > 3 {
				t.Errorf("the steady job: %+v", s)
			}
			for _, cmd := range decode {
				if err := cmd.Wait(); err != nil {
					t.Errorf("the decode job: %v", err)
				}
			}
		})
	}
}

// The replacement does not wait for the heartbeats to give up on a frozen job, and
// the frozen job ends when it wakes.
func TestFrozenPrefillJobIsReplaced(t *testing.T) {
	t.Parallel()
	c := newCluster(t, smallModel)
	c.start(1, "--role decode")
	old := c.start(1, "--role prefill")
	c.expect("serving", "prefill")
	c.signal(syscall.SIGSTOP, old...)
	replacement := c.start(1, "--role prefill")
	if s := c.expect("lost", "prefill"); !strings.Contains(s.Cause, "another start") {
		t.Errorf("the frozen job: %+v", s)
	}
	serving := c.expect("serving", "prefill")
	c.signal(syscall.SIGCONT, old...)
	if old[0].Wait() == nil {
		t.Error("the replaced job has succeeded")
	}
	c.signal(syscall.SIGKILL, replacement...)
	if s := c.expect("lost", "prefill"); s.Address != serving.Address || strings.Contains(s.Cause, "another start") {
		t.Errorf("the replacement: %+v", s)
	}
}
