package slurm

import (
	"io"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// Signals are those that Slurm's users send to a job, and that its ranks are to get once.
var Signals = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

// spread is how far apart the copies of one signal may arrive in a large job.
const spread = 5 * time.Second

// SignalFilter tells a new signal from another copy of the last. One scancel can
// reach the launcher and each of its agents, and all of them pass it on. The zero
// value is ready.
type SignalFilter struct {
	last map[syscall.Signal]*signalEvent
}

type signalEvent struct {
	at      time.Time
	sources map[string]bool
}

// First reports whether sig, heard from source at the time now, is a new signal.
// It is if the last one is old, or if that source has already delivered it. The
// exception is SIGTERM, which Slurm sends twice at the time limit.
func (f *SignalFilter) First(sig syscall.Signal, source string, now time.Time) bool {
	if e := f.last[sig]; e != nil && now.Sub(e.at) < spread && (!e.sources[source] || sig == syscall.SIGTERM) {
		e.sources[source] = true
		return false
	}
	if f.last == nil {
		f.last = map[syscall.Signal]*signalEvent{}
	}
	f.last[sig] = &signalEvent{at: now, sources: map[string]bool{source: true}}
	return true
}

// A Witness is an idle process beside the ranks, which shows whether Slurm has
// signalled them directly. With proctrack/linuxproc or SignalChildrenProcesses it
// signals every process of a step, and otherwise only the step's tasks. The zero
// value has no process yet.
type Witness struct {
	cmd      *exec.Cmd
	question io.WriteCloser
	answer   io.Reader
}

// Start starts the process. If it cannot, the witness sees nothing, and at worst
// the ranks get a signal twice.
func (w *Witness) Start() {
	cmd := exec.Command("/bin/sh", "-c", "ulimit -c 0; while read -r line; do echo; done")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a rank
	question, err := cmd.StdinPipe()
	if err != nil {
		return
	}
	answer, err := cmd.StdoutPipe()
	if err == nil && cmd.Start() == nil {
		*w = Witness{cmd, question, answer}
	}
}

// Check returns the signal that the process has received since the last call, or zero.
func (w *Witness) Check() syscall.Signal {
	if w.cmd == nil {
		return 0
	}
	_, _ = io.WriteString(w.question, "\n") // a process that was signalled gives no answer
	if _, err := w.answer.Read(make([]byte, 1)); err == nil {
		return 0
	}
	cmd := w.cmd
	w.Close()
	w.Start()
	if cmd.ProcessState == nil {
		return 0
	}
	if sig := cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(); slices.Contains(Signals, sig) {
		return sig
	}
	return 0
}

// Close ends the process.
func (w *Witness) Close() {
	if w.cmd != nil {
		w.question.Close()
		_ = w.cmd.Wait() // Check reads the state
		w.cmd = nil
	}
}
