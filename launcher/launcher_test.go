package launcher_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankwire/rankwire/launcher"
)

func ExampleRun() {
	_, err := launcher.Run(context.Background(), launcher.Config{
		Ranks:   3,
		Hosts:   []launcher.Host{{Name: "localhost"}},
		Program: "sh",
		Args:    []string{"-c", `if [ $RANKWIRE_RANK = 1 ]; then echo "out of paper" >&2; exit 7; fi`},
	})
	fmt.Println(err)
	// Output:
	// the job failed with exit code 7
	// first cause: rank 1 on localhost: exited with code 7
	//   last lines of rank 1's stderr:
	//   | out of paper
}

func ExamplePlan() {
	hosts, _ := launcher.ParseHosts("a:2,b:2")
	plan, _ := launcher.Plan(launcher.Config{Ranks: 3, Hosts: hosts})
	for _, p := range plan {
		fmt.Println(p.Rank, p.Host)
	}
	// Output:
	// 0 a
	// 1 a
	// 2 b
}

// shell describes a job whose ranks run a script, with $r as the rank.
func shell(ranks int, script string) launcher.Config {
	return launcher.Config{Ranks: ranks, Program: "/bin/sh", Args: []string{"-c", "r=$RANKWIRE_RANK; " + script}}
}

func output(t *testing.T, cfg launcher.Config) string {
	t.Helper()
	var out bytes.Buffer
	cfg.Stdout = &out
	if _, err := launcher.Run(t.Context(), cfg); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func sortedLines(text string) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n"))
}

func TestLinesStayWhole(t *testing.T) {
	t.Parallel()
	cfg := shell(4, `i=0; while [ $i -lt 300 ]; do printf $r; printf %05000d 0; printf "$r\n"; i=$((i+1)); done; printf end`)
	for _, cfg.TagOutput = range []bool{false, true} {
		counts := map[string]int{}
		for _, line := range sortedLines(output(t, cfg)) {
			counts[line]++
		}
		for rank := range 4 {
			tag, ends := "", 4
			if cfg.TagOutput {
				tag, ends = fmt.Sprintf("[%d] ", rank), 1
			}
			if whole := counts[fmt.Sprintf("%s%d%05000d%d", tag, rank, 0, rank)]; whole != 300 || counts[tag+"end"] != ends {
				t.Errorf("tagged %v: rank %d has %d whole lines and %d ends", cfg.TagOutput, rank, whole, counts[tag+"end"])
			}
		}
	}
}

func TestBinaryOutputAndInput(t *testing.T) {
	t.Parallel()
	data := bytes.Repeat([]byte("\x00\xff\r no newline "), 300000)
	cfg := shell(3, "cat")
	cfg.Stdin, cfg.OutputDir = bytes.NewReader(data), filepath.Join(t.TempDir(), "logs")
	if got := output(t, cfg); got != string(data) {
		t.Errorf("got %d bytes, want the %d that went in", len(got), len(data))
	}
	for name, want := range map[string][]byte{"rank-0.stdout": data, "rank-0.stderr": nil, "rank-2.stdout": nil} {
		if got, err := os.ReadFile(filepath.Join(cfg.OutputDir, name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s has %d bytes, %v; want %d", name, len(got), err, len(want))
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestBrokenOutputEndsTheJob(t *testing.T) {
	t.Parallel()
	for cause, code := range map[error]int{syscall.EPIPE: 141, syscall.ENOSPC: 1} {
		cfg := shell(2, "while echo y; do :; done")
		cfg.Stdout = writerFunc(func([]byte) (int, error) { return 0, cause })
		if result, err := launcher.Run(t.Context(), cfg); result.ExitCode != code || !strings.Contains(err.Error(), cause.Error()) {
			t.Errorf("got %v, want exit code %d", err, code)
		}
	}
}

func TestStalledOutputLosesNothing(t *testing.T) {
	t.Parallel()
	var got bytes.Buffer
	cfg := shell(1, "printf %040000d 0")
	cfg.Stdout = writerFunc(func(p []byte) (int, error) {
		if got.Len() == 0 {
			time.Sleep(time.Second) // well past the rank's end
		}
		return got.Write(p)
	})
	if _, err := launcher.Run(t.Context(), cfg); err != nil || got.Len() != 40000 {
		t.Errorf("got %d bytes, %v", got.Len(), err)
	}
}

func TestTimeoutDoesNotWaitForAStalledReader(t *testing.T) {
	t.Parallel()
	r, w := io.Pipe()
	defer r.Close()
	cfg := shell(2, "while echo y; do :; done")
	cfg.Stdout, cfg.Stderr, cfg.Timeout, cfg.Grace = w, w, 300*time.Millisecond, -1
	if result, err := launcher.Run(t.Context(), cfg); result.ExitCode != 110 {
		t.Error(err)
	}
}

func TestRanksOutliveTheCallersThread(t *testing.T) {
	t.Parallel()
	in, feed := io.Pipe()
	started, done := make(chan struct{}), make(chan error)
	cfg := shell(1, "echo started; read x")
	cfg.Stdin, cfg.Stdout = in, writerFunc(func(p []byte) (int, error) { close(started); return len(p), nil })
	go func() {
		_, err := launcher.Run(t.Context(), cfg)
		done <- err
	}()
	<-started
	for range 100 { // each ends its thread, which may be any that has been idle
		ended := make(chan struct{})
		go func() { runtime.LockOSThread(); close(ended) }()
		<-ended
	}
	fmt.Fprintln(feed)
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestRestarts(t *testing.T) {
	t.Parallel()
	cfg := shell(1, `echo $RANKWIRE_RESTARTS; [ $RANKWIRE_RESTARTS = 2 ]`)
	cfg.MaxRestarts = 5
	if output(t, cfg) != "0\n1\n2\n" {
		t.Error("the job did not stop at its first success")
	}
	cfg.MaxRestarts = 1
	if result, err := launcher.Run(t.Context(), cfg); result.Restarts != 1 || result.ExitCode != 1 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestRanksThatIgnoreTheRequestAreKilled(t *testing.T) {
	t.Parallel()
	for _, second := range []bool{false, true} {
		signals := make(chan os.Signal, 2)
		cfg := shell(1, `trap "" INT; echo ready; exec sleep 600`)
		cfg.Signals, cfg.Grace = signals, 100*time.Millisecond
		if second {
			cfg.Grace = time.Hour
		}
		cfg.Stdout = writerFunc(func(p []byte) (int, error) {
			signals <- os.Interrupt
			if second {
				signals <- os.Interrupt
			}
			return len(p), nil
		})
		if result, err := launcher.Run(t.Context(), cfg); result.ExitCode != 130 || !slices.Equal(result.Killed, []int{0}) {
			t.Errorf("second signal %v: %v", second, err)
		}
	}
}

func TestInterruptDuringSpawn(t *testing.T) {
	t.Parallel()
	signals := make(chan os.Signal, 1)
	signals <- os.Interrupt
	if result, err := launcher.Run(t.Context(), launcher.Config{Ranks: 500, Program: "sleep", Args: []string{"600"}, Signals: signals}); result.ExitCode != 130 || len(result.Failures) != 1 {
		t.Error(err)
	}
}

func TestProgramsThatCannotStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, mode := range map[string]os.FileMode{"data": 0o600, "junk": 0o700} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("junk"), mode); err != nil {
			t.Fatal(err)
		}
	}
	for name, code := range map[string]int{"absent": 127, "data": 126, "junk": 126} {
		_, err := launcher.Run(t.Context(), launcher.Config{Ranks: 3, Program: filepath.Join(dir, name)})
		var coded interface{ ExitCode() int }
		if !errors.As(err, &coded) || coded.ExitCode() != code || strings.Count(err.Error(), filepath.Join(dir, name)) != 1 {
			t.Errorf("%s: got %v, want exit code %d", name, err, code)
		}
	}
}

func BenchmarkOutput(b *testing.B) {
	for name, script := range map[string]string{"lines": "yes " + strings.Repeat("x", 79), "tiny lines": "yes", "no newline": "cat /dev/zero"} {
		for _, tagged := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/tagged=%v", name, tagged), func(b *testing.B) {
				file := filepath.Join(b.TempDir(), "text")
				if _, err := launcher.Run(b.Context(), shell(1, script+" | head -c 64000000 > "+file)); err != nil {
					b.Fatal(err)
				}
				cfg := launcher.Config{Ranks: 4, Program: "cat", Args: []string{file}, TagOutput: tagged, Stdout: io.Discard}
				b.SetBytes(4 * 64e6)
				for b.Loop() {
					if _, err := launcher.Run(b.Context(), cfg); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func TestARestartReadsTheSameInput(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte("read by the caller\ndata\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	input, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	if _, err := input.Seek(int64(len("read by the caller\n")), io.SeekStart); err != nil {
		t.Fatal(err)
	}
	cfg := shell(1, `cat; [ $RANKWIRE_RESTARTS = 1 ]`)
	cfg.Stdin, cfg.MaxRestarts = input, 1
	if got := output(t, cfg); got != "data\ndata\n" {
		t.Errorf("the two attempts read %q", got)
	}
}

func TestABinarySecretIsRefused(t *testing.T) {
	_, err := launcher.Plan(launcher.Config{Secret: "s\x00", Options: launcher.Options{NATS: "rankwire://localhost"}})
	if err == nil || !strings.Contains(err.Error(), "binary") {
		t.Errorf("got %v", err)
	}
}
