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
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/machine"
	"github.com/rankwire/rankwire/internal/runclock"
)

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
	amend   func([]string) []string
	running sync.WaitGroup
	ooms    func() int

	grace time.Duration

	once      *signalOnce // set in a Slurm step
	suspended atomic.Bool // by SIGSTOP

	mu     sync.Mutex
	live   map[int]*process // by rank, while its group may have members
	asked  bool             // to end, by a signal to all
	failed bool             // to start a rank
}

// Start runs the ranks in the background. stdin is for spec.Reader, and may be nil.
// The caller may close it once that rank has exited. amend has the last word on each
// rank's environment.
func Start(spec Spec, amend func([]string) []string, stdin *os.File, sink Sink) *Group {
	return start(spec, amend, stdin, sink, func() int { return machine.OOMKills(os.DirFS("/")) })
}

func start(spec Spec, amend func([]string) []string, stdin *os.File, sink Sink, oomKills func() int) *Group {
	before := oomKills()
	g := &Group{sink: sink, amend: amend, grace: spec.Grace, live: map[int]*process{}, ooms: func() int { return oomKills() - before }}
	if spec.Slurm {
		g.once = &signalOnce{}
		g.once.witness.Start()
	}
	g.running.Add(len(spec.Ranks))
	go func() {
		// Children inherit this thread's affinity, and the kernel kills them
		// when it ends. So it is theirs alone, and ends after them.
		runtime.LockOSThread()
		b := &binder{}
		for _, rank := range spec.Ranks {
			in := stdin
			if rank.Rank != spec.Reader {
				in = nil
			}
			if exit := g.spawn(spec.Commands[rank.Command], rank, b, in); exit != nil {
				sink.Exited(*exit)
				sink.Drained(rank.Rank, nil)
				g.running.Done()
			}
		}
		g.running.Wait()
		if g.once != nil {
			g.once.close()
		}
	}()
	return g
}

// Wait returns once every rank has been drained.
func (g *Group) Wait() { g.running.Wait() }

// spawn starts a rank, or returns how it ended without starting.
func (g *Group) spawn(c Command, rank Rank, b *binder, stdin *os.File) *Exit {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.asked || g.failed {
		return &Exit{Rank: rank.Rank, Skipped: true}
	}
	if err := b.bind(rank.CPUs, rank.NUMA); err != nil {
		g.failed = true
		return &Exit{Rank: rank.Rank, Code: 126, Error: "cannot bind it: " + err.Error()}
	}
	p, err := fork(c, g.amend(environ(os.Environ(), c, rank)), stdin)
	if err != nil {
		g.failed = true
		return &Exit{Rank: rank.Rank, Code: 126, Error: explain(c.Path, err)}
	}
	g.live[rank.Rank] = p
	go g.attend(rank.Rank, p)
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

func fork(c Command, env []string, stdin *os.File) (_ *process, err error) {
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
	pid, err := syscall.ForkExec(c.Path, c.Args, &syscall.ProcAttr{Dir: c.Dir, Env: env, Files: fds, Sys: groupAttributes()})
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
