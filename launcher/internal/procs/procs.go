// Package procs runs the ranks of one host, for the launcher or for its agent.
// Each rank leads a process group, and no group outlives this process.
package procs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/machine"
	"github.com/rankwire/rankwire/internal/runclock"
)

// Spec describes the ranks to run.
type Spec struct {
	Path  string   `msgpack:"path"`
	Args  []string `msgpack:"args"` // starting with the program's name
	Env   []string `msgpack:"env"`  // added to this process's own
	Dir   string   `msgpack:"dir"`
	Ranks []int    `msgpack:"ranks"`

	BindTo      string `msgpack:"bindTo"` // a level of [machine.Levels], or empty
	IsolateGPUs bool   `msgpack:"isolateGPUs"`

	Grace time.Duration `msgpack:"grace"` // for what a successful rank leaves running
}

// Stream is a rank's standard output or error.
type Stream int

// The streams.
const (
	Stdout Stream = iota
	Stderr
)

// Exit is how a rank's process ended.
type Exit struct {
	Rank    int    `msgpack:"rank"`
	Code    int    `msgpack:"code"`    // 128 plus the number after a signal
	Signal  string `msgpack:"signal"`  // such as "SIGKILL"
	OOM     bool   `msgpack:"oom"`     // the kernel counted an out-of-memory kill meanwhile
	Error   string `msgpack:"error"`   // why it could not start
	Skipped bool   `msgpack:"skipped"` // the job was stopped before it started
}

// Sink hears from the ranks, on many goroutines. For each rank it gets one
// Exited and, after that and all its output, one Drained.
type Sink interface {
	// Output may block, which in time blocks the rank. It must not keep data.
	Output(rank int, stream Stream, data []byte)
	Exited(Exit)
	// Drained names the processes that a successful rank left running, and that had to be killed.
	Drained(rank int, killed []string)
}

// Group is the running ranks of a host.
type Group struct {
	sink    Sink
	running sync.WaitGroup
	ooms    func() int

	grace time.Duration

	suspended atomic.Bool // by SIGSTOP

	mu       sync.Mutex
	live     map[int]*process // by rank, while its group may have members
	stopping bool
}

// Start runs the ranks in the background. stdin is for rank 0, and may be nil.
// The caller may close it once that rank has exited.
func Start(spec Spec, stdin *os.File, sink Sink) *Group {
	return start(spec, stdin, sink, func() int { return machine.OOMKills(os.DirFS("/")) })
}

func start(spec Spec, stdin *os.File, sink Sink, oomKills func() int) *Group {
	before := oomKills()
	g := &Group{sink: sink, grace: spec.Grace, live: map[int]*process{}, ooms: func() int { return oomKills() - before }}
	g.running.Add(len(spec.Ranks))
	go func() {
		// Children inherit this thread's affinity, and the kernel kills them
		// when it ends. So it is theirs alone, and ends after them.
		runtime.LockOSThread()
		slots := Plan(spec, os.Environ(), machine.Probe(), machine.GPUs(spec.Env...))
		for i, rank := range spec.Ranks {
			in := stdin
			if rank != 0 {
				in = nil
			}
			if exit := g.spawn(spec, rank, slots[i], in); exit != nil {
				sink.Exited(*exit)
				sink.Drained(rank, nil)
				g.running.Done()
			}
		}
		g.running.Wait()
	}()
	return g
}

// Wait returns once every rank has been drained.
func (g *Group) Wait() { g.running.Wait() }

// Signal sends sig to the process groups of some ranks, or of all if none is
// named. A signal that ends all of them also cancels those not yet started.
func (g *Group) Signal(sig syscall.Signal, ranks ...int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopping = g.stopping || len(ranks) == 0 && Terminates(sig)
	if sig == syscall.SIGSTOP || sig == syscall.SIGCONT {
		g.suspended.Store(sig == syscall.SIGSTOP)
	}
	for rank, p := range g.live {
		switch {
		case len(ranks) > 0 && !slices.Contains(ranks, rank):
		case sig == syscall.SIGKILL && p.exited.Load(): // attend notes the names of its leftovers first
			select {
			case p.kill <- struct{}{}:
			default:
			}
		default:
			_ = syscall.Kill(-p.pid, sig) // it may have just ended
		}
	}
}

// Terminates reports whether sig is a request to end.
func Terminates(sig syscall.Signal) bool {
	return slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGKILL}, sig)
}

// spawn starts a rank, or returns how it ended without starting.
func (g *Group) spawn(spec Spec, rank int, slot Slot, stdin *os.File) *Exit {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopping {
		return &Exit{Rank: rank, Skipped: true}
	}
	p, err := fork(spec, slot, stdin)
	if err != nil {
		g.stopping = true
		return &Exit{Rank: rank, Code: 126, Error: explain(spec.Path, err)}
	}
	g.live[rank] = p
	go g.attend(rank, p)
	return nil
}

func explain(path string, err error) string {
	text := fmt.Sprintf("cannot start %s: %v", path, err)
	switch {
	case errors.Is(err, syscall.EMFILE):
		var limit syscall.Rlimit
		_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // cannot fail
		return fmt.Sprintf("%s; each rank needs 5 in the launcher, and the limit is %d (raise it with ulimit -n)", text, limit.Cur)
	case errors.Is(err, syscall.EAGAIN):
		return text + "; the limit on processes is reached (see ulimit -u and the cgroup's pids.max)"
	case errors.Is(err, syscall.ENOEXEC):
		return text + "; it is built for another platform, or is a script without a #! line"
	case errors.Is(err, syscall.ENOENT):
		return text + "; the interpreter on its #! line or its dynamic loader may be missing"
	}
	return text
}

type process struct {
	pid      int
	output   [2]*os.File // by Stream
	lifeline *os.File
	exited   atomic.Bool   // only its leftovers can still run
	kill     chan struct{} // ends the wait for those
}

func fork(spec Spec, slot Slot, stdin *os.File) (_ *process, err error) {
	var ours, theirs []*os.File
	defer func() {
		if err != nil {
			theirs = append(theirs, ours...)
		}
		for _, f := range theirs {
			f.Close()
		}
	}()
	if stdin == nil {
		if stdin, err = os.Open(os.DevNull); err != nil {
			return nil, err
		}
		theirs = append(theirs, stdin)
	}
	fds := []uintptr{stdin.Fd()}
	for fd := 1; fd <= 3; fd++ {
		mine, its, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		if fd == 3 { // the lifeline runs the other way
			mine, its = its, mine
		}
		ours, theirs, fds = append(ours, mine), append(theirs, its), append(fds, its.Fd())
	}
	if err := bindThread(slot.CPUs); err != nil {
		return nil, err
	}
	pid, err := syscall.ForkExec(spec.Path, spec.Args, &syscall.ProcAttr{Dir: spec.Dir, Env: slot.Env, Files: fds, Sys: groupAttributes()})
	if err != nil {
		return nil, err
	}
	armLifeline(fds[3], pid)
	return &process{pid: pid, output: [2]*os.File(ours), lifeline: ours[2], kill: make(chan struct{}, 1)}, nil
}

// attend sees a rank through from its start to its last byte of output.
func (g *Group) attend(rank int, p *process) {
	defer g.running.Done()
	var reading sync.WaitGroup
	for stream, f := range p.output {
		reading.Go(func() { forward(f, func(data []byte) { g.sink.Output(rank, Stream(stream), data) }) })
	}
	// A blocking wait would keep a thread, and for up to 10 ms also the processor
	// that polls the network, just when the ranks connect.
	machine.AwaitExit(context.Background(), p.pid)
	var status syscall.WaitStatus
	_, err := syscall.Wait4(p.pid, &status, 0, nil)
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(p.pid, &status, 0, nil)
	}
	exit := Exit{Rank: rank, Code: status.ExitStatus()}
	if err != nil {
		exit.Code, exit.Error = 1, "cannot learn how it ended: "+err.Error()
	} else if status.Signaled() {
		exit.Code, exit.Signal = 128+int(status.Signal()), unix.SignalName(status.Signal())
		if exit.Signal == "" {
			exit.Signal = status.Signal().String()
		}
		exit.OOM = status.Signal() == syscall.SIGKILL && g.ooms() > 0
	}
	p.exited.Store(true)
	g.sink.Exited(exit)

	var killed []string
	if exit.Code == 0 {
		killed = g.awaitLeftovers(p, max(g.grace, lastWords))
	} else {
		g.awaitLeftovers(p, lastWords)
	}
	g.mu.Lock()
	_ = syscall.Kill(-p.pid, syscall.SIGKILL) // usually nothing is left
	delete(g.live, rank)
	g.mu.Unlock()

	abandon := runclock.AfterFunc(lastWords, func() { // a daemon outside the group may hold the pipes
		for _, f := range p.output {
			_ = f.SetReadDeadline(time.Now()) // it may be closed by now
		}
	})
	reading.Wait()
	abandon.Stop()
	for _, f := range append(p.output[:], p.lifeline) {
		f.Close()
	}
	g.sink.Drained(rank, killed)
}

// forward passes on what the pipe delivers until it ends. After its deadline it
// passes on only what is already there.
func forward(pipe *os.File, emit func([]byte)) {
	buf := make([]byte, 1<<10) // most ranks print little
	for {
		n, err := pipe.Read(buf)
		if n > 0 {
			emit(buf[:n])
		}
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			break
		}
		if n == len(buf) && n < 64<<10 {
			buf = make([]byte, 8*n)
		}
	}
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // the pipe is still open
			buf = make([]byte, 1<<20) // a pipe's largest size
			if n, _ := syscall.Read(int(fd), buf); n > 0 {
				emit(buf[:n])
			}
		})
	}
}
