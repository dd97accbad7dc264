package agent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rankwire/rankwire/internal/runclock"
	"github.com/rankwire/rankwire/launcher/internal/tail"
)

// bootstrap is the only text that a remote shell ever sees. It has no quote,
// newline or exclamation mark, so that every login shell passes it on whole. It
// names its system, reads which rankwire to run, and asks for the file
// if the host has not got it.
const bootstrap = `tool() { (PATH=$PATH:/usr/bin:/bin; exec "$@"); }; ` +
	`echo; echo rankwire-host $(tool uname -sm); read -r size name || exit 1; p=$name; ` +
	`if [ "$size" -gt 0 ]; then d=${XDG_CACHE_HOME:-$HOME/.cache}/rankwire/shipped/$name; p=$d/rankwire; ` +
	`if [ -x "$p" ]; then tool touch "$d"; else tool mkdir -p "$d" && t=$(tool mktemp "$p.XXXXXX") || exit 1; echo rankwire-need; ` +
	`tool head -c "$size" > "$t" && [ $(tool wc -c < "$t") -eq "$size" ] && tool chmod 700 "$t" && tool mv -f "$t" "$p" || { tool rm -f "$t"; exit 1; }; fi; fi; ` +
	`exec "$p" agent`

// Binary says how a host gets its rankwire.
type Binary struct {
	Installed string // its path or name there, used when there is no Path or the platforms differ
	Path      string // a copy here, to ship
	Digest    string // of that copy
}

// A shell is the agent running on another host.
type shell struct {
	in  io.WriteCloser
	out *bufio.Reader

	route  Route
	cmd    *exec.Cmd
	stdout *os.File
	stderr tail.Buffer
	exited chan struct{}
	close  sync.Once
}

// openShell runs the agent on the host that route reaches. When ctx ends, so does the shell.
func openShell(ctx context.Context, route Route, binary Binary) (*shell, error) {
	s := &shell{route: route, cmd: exec.Command(route.command[0], route.command[1:]...), exited: make(chan struct{})}
	s.cmd.WaitDelay = time.Second // ssh may leave a connection master that holds its stderr
	if route.detached {           // Wait then returns when the command closes its stderr
		s.cmd = exec.Command("/bin/sh", append([]string{"-c", `exec 3<&0; "$@" <&3 3<&- &`, "sh"}, route.command...)...)
	}
	// A session of its own keeps Ctrl-C from it, and it from asking for a password.
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	s.cmd.Env, s.cmd.Stderr = route.env, &s.stderr
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.stdout, s.out, s.cmd.Stdout = stdout, bufio.NewReaderSize(stdout, 64<<10), theirs
	if s.in, err = s.cmd.StdinPipe(); err == nil {
		err = s.cmd.Start()
	}
	theirs.Close()
	if err != nil {
		stdout.Close()
		return nil, err
	}
	stopWatching := context.AfterFunc(ctx, func() {
		s.stdout.Close()
		s.Close()
	})
	go func() {
		_ = s.cmd.Wait() // explain reports how it ended
		stopWatching()
		close(s.exited)
	}()
	system, err := s.expect("rankwire-host ")
	if err != nil {
		return nil, loginError{s.explain(err)}
	}
	if err := s.boot(system, binary); err != nil {
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *shell) boot(system string, binary Binary) error {
	if binary.Path == "" || !runsHere(system) {
		_, err := fmt.Fprintln(s.in, 0, binary.Installed)
		return err
	}
	file, err := os.Open(binary.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(s.in, info.Size(), binary.Digest); err != nil {
		return err
	}
	const need = "rankwire-need\n"
	if next, _ := s.out.Peek(len(need)); string(next) != need {
		return nil
	}
	_, _ = s.out.Discard(len(need)) // just peeked
	_, err = io.Copy(s.in, file)
	return err
}

// runsHere reports whether the output of `uname -sm` names this platform.
func runsHere(system string) bool {
	return strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(strings.ToLower(system)) == runtime.GOOS+" "+runtime.GOARCH
}

// expect skips login banners, and returns the rest of the line that starts with prefix.
func (s *shell) expect(prefix string) (string, error) {
	for skipped := 0; skipped < 1<<20; {
		line, err := s.out.ReadSlice('\n')
		if rest, found := strings.CutPrefix(string(line), prefix); found {
			return strings.TrimSpace(rest), nil
		}
		skipped += len(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", err
		}
	}
	return "", errors.New("the remote shell prints without end")
}

// Close ends the remote command by ending its input, and the shell soon after.
func (s *shell) Close() {
	s.close.Do(func() {
		s.in.Close()
		wait := time.Second
		if s.route.detached { // an srun that is killed leaves its step behind
			wait = 5 * time.Second
		}
		patience := runclock.NewTimer(wait)
		defer patience.Stop()
		select {
		case <-s.exited:
		case <-patience.C:
			_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGKILL) // it may have just ended
			<-s.exited
		}
		s.stdout.Close()
	})
}

// explain closes the shell, and adds to err how it ended and what it said.
func (s *shell) explain(err error) error {
	s.Close()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrClosed) {
		err = fmt.Errorf("%s ended", s.route.command[0])
		if !s.route.detached {
			err = fmt.Errorf("%w (%v)", err, s.cmd.ProcessState)
		}
	}
	if lines := s.stderr.Lines(); len(lines) > 0 {
		err = fmt.Errorf("%w: %s", err, strings.Join(lines, "\n"))
	}
	return err
}
