package ranktest

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/launcher"
)

// ordersVar tells a rank's process which call it was started for.
const ordersVar = "RANKTEST_ORDERS"

// A rank's process asks the test for what it cannot do itself in lines of output.
const (
	pauseRequest  = "ranktest-pause"
	skipRequest   = "ranktest-skip"
	reachedNotice = "ranktest-reached"
)

// orders lead a rank's process to its call. The calls on the way there run no
// ranks again, and return what they did in the test.
type orders struct {
	Test    string
	Dir     string
	Earlier map[string][]*launcher.Result // by test; nil for a success
}

var (
	startDir, _ = os.Getwd() // before any test changes it
	ordered     = os.Getenv(ordersVar)

	mu      sync.Mutex
	history = map[string][]*launcher.Result{} // of the running tests
	inBody  bool                              // this process is a rank, and has got there
)

func (j *job) runProcesses(ctx context.Context) error {
	j.t.Helper()
	name := j.t.Name()
	mu.Lock()
	earlier, nested := maps.Clone(history), inBody
	mu.Unlock()
	if _, isTest := j.t.(*testing.T); !isTest || nested {
		j.t.Fatal("ranktest: Processes needs a *testing.T, and cannot be nested in Processes")
	}
	maps.DeleteFunc(earlier, func(test string, _ []*launcher.Result) bool { return !strings.HasPrefix(name+"/", test+"/") })

	var result *launcher.Result
	if call := len(earlier[name]); ordered != "" {
		var o orders
		if err := json.Unmarshal([]byte(ordered), &o); err != nil {
			j.t.Fatal("ranktest:", err)
		}
		if call < len(o.Earlier[name]) {
			result = o.Earlier[name][call]
		} else if name == o.Test {
			j.beRank(o.Dir)
		}
	} else {
		result = j.launch(ctx, orders{Test: name, Dir: j.t.TempDir(), Earlier: earlier})
	}

	mu.Lock()
	defer mu.Unlock()
	history[name] = append(history[name], result)
	j.t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		delete(history, name)
	})
	if result == nil {
		return nil
	}
	return &launcher.Error{Result: result}
}

// launch starts the test binary as the ranks. It returns nil if they succeed.
func (j *job) launch(ctx context.Context, o orders) *launcher.Result {
	j.t.Helper()
	self, err := os.Executable()
	text, err2 := json.Marshal(o)
	if err := errors.Join(err, err2); err != nil {
		j.t.Fatal("ranktest:", err)
	}
	log := &rankLog{t: j.t}
	defer log.close()
	cfg := launcher.Config{
		Ranks: j.size, Program: self, Dir: startDir, Options: j.options, Grace: time.Second,
		Args: []string{"-test.v=true", "-test.run=^" + strings.ReplaceAll(regexp.QuoteMeta(o.Test), "/", "$/^") + "$"},
		// Temporary files go where the test removes them: a rank runs no cleanups.
		Env:    []string{ordersVar + "=" + string(text), "TMPDIR=" + j.t.TempDir(), "GOTMPDIR=", "GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE")},
		Stdout: log, Stderr: log, TagOutput: true,
	}
	flag.Visit(func(f *flag.Flag) {
		if f.Name == "test.gocoverdir" {
			cfg.Env = append(cfg.Env, "GOCOVERDIR="+f.Value.String())
		} else if f.Name == "test.short" || !strings.HasPrefix(f.Name, "test.") {
			cfg.Args = append(cfg.Args, "-"+f.Name+"="+f.Value.String())
		}
	})
	result, err := launcher.Run(ctx, cfg)
	switch {
	case result == nil:
		j.t.Fatal("ranktest:", err)
		return nil
	case log.skipped:
		j.t.SkipNow()
	case err == nil && !log.reached:
		j.t.Fatal("ranktest: the ranks' processes did not reach this call; the test must make the same calls every time")
	}
	if i := slices.IndexFunc(result.Failures, func(f launcher.Failure) bool { return !injected(rendezvous.Kind(f.Kind)) }); i >= 0 && err == nil {
		result.ExitCode = result.Failures[i].ExitCode
	}
	if result.ExitCode == 0 {
		return nil
	}
	return result
}

// beRank runs the body in a rank's process, and exits.
func (j *job) beRank(dir string) {
	mu.Lock()
	inBody = true
	mu.Unlock()
	os.Unsetenv(ordersVar) // what the body starts is no rank of this job
	fmt.Println(reachedNotice)
	r := &rank{network: &network{}, dir: func() string { return dir }, kill: killSelf, pause: pauseSelf}
	ctx := context.WithValue(context.Background(), rankKey{}, r)
	hooks := jobenv.Hooks{NATS: []nats.Option{r.network.tap}, Wrap: r.network.wrap}
	index, _ := strconv.Atoi(os.Getenv(jobenv.RankVar)) // Join checks it
	code := 1
	defer func() { os.Exit(code) }()
	err := rankwire.Run(ctx, rankwire.Config{Host: j.host(index), Log: os.Stderr, Hooks: hooks}, func(ctx context.Context, r *rankwire.Rank) error {
		defer func() {
			if j.t.Skipped() {
				fmt.Println(skipRequest)
			}
		}()
		if err := j.body(ctx, r); err != nil || !j.t.Failed() {
			return err
		}
		return errors.New("the test failed on this rank; see its log")
	})
	if err == nil {
		code = 0
	} else if r.network.cut.Load() {
		killSelf() // as the launcher is about to
	}
}

func killSelf() {
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // cannot fail
	select {}
}

// pauseSelf has the test stop this process, since it could not continue itself.
func pauseSelf(d time.Duration) {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	fmt.Println(pauseRequest, os.Getpid(), int64(d))
	<-continued
}

// A rankLog takes the ranks' tagged output into the test's log, and serves their requests.
type rankLog struct {
	t                testing.TB
	line             []byte // unfinished
	reached, skipped bool
	timers           []*time.Timer
}

func (l *rankLog) Write(p []byte) (int, error) {
	text := string(append(l.line, p...))
	l.line = l.line[:0]
	for line := range strings.Lines(text) {
		if !strings.HasSuffix(line, "\n") {
			l.line = append(l.line, line...)
			break
		}
		_, said, _ := strings.Cut(line, "] ")
		_, request, paused := strings.Cut(said, pauseRequest)
		var pid int
		var d time.Duration
		switch {
		case strings.HasSuffix(said, reachedNotice+"\n"):
			l.reached = true
		case strings.HasSuffix(said, skipRequest+"\n"):
			l.skipped = true
		case paused:
			if _, err := fmt.Sscan(request, &pid, &d); err == nil && pid > 0 && syscall.Kill(pid, syscall.SIGSTOP) == nil {
				l.timers = append(l.timers, time.AfterFunc(d, func() { _ = syscall.Kill(pid, syscall.SIGCONT) })) // it may be gone
			}
		case !strings.HasPrefix(said, "=== "): // the testing package's own progress
			fmt.Fprint(l.t.Output(), line)
		}
	}
	return len(p), nil
}

func (l *rankLog) close() {
	if len(l.line) > 0 {
		fmt.Fprintln(l.t.Output(), string(l.line))
	}
	for _, timer := range l.timers {
		timer.Stop()
	}
}
