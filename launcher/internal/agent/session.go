package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/internal/version"
	"github.com/rankwire/rankwire/launcher/internal/procs"
)

// Session is the launcher's end of an agent that is ready to start ranks.
type Session struct {
	Ready

	shell   *shell
	link    *link
	signals chan *frame
}

// Connect starts an agent on the host that command reaches, and has it prepare.
// When ctx ends, so does the session.
func Connect(ctx context.Context, command []string, binary Binary, p Preparation) (*Session, error) {
	sh, err := openShell(ctx, command, binary)
	if err != nil {
		return nil, err
	}
	s := &Session{shell: sh, link: &link{in: sh.out, out: sh.in}, signals: make(chan *frame, 1024)}
	if err := s.prepare(p); err != nil {
		return nil, sh.explain(err)
	}
	return s, nil
}

func (s *Session) prepare(p Preparation) error {
	line, err := s.shell.expect(greeting + " ")
	if err != nil {
		return err
	}
	if protocol, theirs, _ := strings.Cut(line, " "); protocol != strconv.Itoa(rendezvous.Protocol) {
		return fmt.Errorf("its rankwire is %s (protocol %s), and this one is %s (protocol %d)", theirs, protocol, version.String(), rendezvous.Protocol)
	}
	p.Platform = Platform
	for err = s.link.send(&frame{Prepare: &p}); err == nil; err = s.ship(p.Program.Path) {
		switch f, err := s.link.receive(); {
		case err != nil:
			return err
		case f.Ready != nil:
			s.Ready = *f.Ready
			return nil
		case !f.Need:
			return errors.New(f.Error)
		}
	}
	return err
}

func (s *Session) ship(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for more, buf := true, make([]byte, chunkSize); more && err == nil; {
		more, err = s.sendChunk(file, buf)
	}
	return err
}

// sendChunk sends the next chunk of r, or its end.
func (s *Session) sendChunk(r io.Reader, buf []byte) (more bool, err error) {
	n := 0
	if r != nil {
		n, _ = io.ReadAtLeast(r, buf, 1) // an error ends it, which the digest or the rank notices
	}
	return n > 0, s.link.send(&frame{Chunk: buf[:n], EOF: n == 0})
}

// Run starts the ranks and passes their events to sink until all are drained.
// An error means that the host is lost, with the ranks not yet drained.
func (s *Session) Run(spec procs.Spec, stdin io.Reader, sink procs.Sink) error {
	if err := s.link.send(&frame{Start: &spec}); err != nil {
		return s.shell.explain(err)
	}
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			select {
			case f := <-s.signals:
				_ = s.link.send(f) // the loop below reports a broken link
			case <-done:
				return
			}
		}
	}()
	running := map[int]bool{}
	for _, rank := range spec.Ranks {
		running[rank] = true
	}
	for len(running) > 0 {
		switch f, err := s.link.receive(); {
		case err != nil:
			return s.shell.explain(err)
		case f.Need:
			go s.sendChunk(stdin, make([]byte, 64<<10)) //nolint:errcheck // as for signals
		case f.Output != nil && running[f.Output.Rank]:
			sink.Output(f.Output.Rank, f.Output.Stream&1, f.Output.Data)
		case f.Exit != nil && running[f.Exit.Rank]:
			sink.Exited(*f.Exit)
		case f.Drained != nil && running[*f.Drained]:
			delete(running, *f.Drained)
			sink.Drained(*f.Drained, f.Killed)
		}
	}
	return nil
}

// Signal is [procs.Group.Signal] on the host. It does not block: a host that
// has not taken the last thousand is lost anyway.
func (s *Session) Signal(sig syscall.Signal, ranks ...int) {
	select {
	case s.signals <- &frame{Signal: unix.SignalName(sig), Ranks: ranks}:
	default:
	}
}

// Close ends the agent, and so any rank that is left.
func (s *Session) Close() { s.shell.Close() }
