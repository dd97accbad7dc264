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

// Session is the launcher's end of an agent.
type Session struct {
	Inventory Inventory

	shell   *shell
	link    *link
	signals chan *frame
}

// Connect starts an agent on the host that route reaches, and has it answer the
// survey. When ctx ends, so does the session.
func Connect(ctx context.Context, route Route, binary Binary, survey Survey) (*Session, error) {
	sh, err := dial(ctx, route, binary)
	if err != nil {
		return nil, err
	}
	s := &Session{shell: sh, link: &link{in: sh.out, out: sh.in}, signals: make(chan *frame, 1024)}
	if err := s.survey(survey); err != nil {
		return nil, sh.explain(err)
	}
	return s, nil
}

func (s *Session) survey(survey Survey) error {
	line, err := s.shell.expect(greeting + " ")
	if err != nil {
		return err
	}
	if protocol, theirs, _ := strings.Cut(line, " "); protocol != strconv.Itoa(rendezvous.Protocol) {
		return fmt.Errorf("its rankwire is %s (protocol %s), and this one is %s (protocol %d)", theirs, protocol, version.String(), rendezvous.Protocol)
	}
	if err := s.link.send(&frame{Survey: &survey}); err != nil {
		return err
	}
	f, err := s.link.receive()
	if err != nil {
		return err
	}
	if f.Inventory == nil {
		return errors.New(f.Error)
	}
	s.Inventory = *f.Inventory
	return nil
}

// Prepare has the host find a program, and ships it if need be. An error ends the session.
func (s *Session) Prepare(p Preparation) (Ready, error) {
	p.Platform = Platform
	err := s.link.send(&frame{Prepare: &p})
	for err == nil {
		var f frame
		f, err = s.link.receive()
		switch {
		case err != nil:
		case f.Ready != nil:
			return *f.Ready, nil
		case f.Need:
			err = s.ship(p.Program.Path)
		default:
			err = errors.New(f.Error)
		}
	}
	return Ready{}, s.shell.explain(err)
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
// signalled hears of the signals that Slurm sends to the agent.
// An error means that the host is lost, with the ranks not yet drained.
func (s *Session) Run(spec procs.Spec, settings MPI, stdin io.Reader, sink procs.Sink, service MPIService, signalled func(syscall.Signal)) error {
	settings.Platform = Platform
	shipper := mpiShipper{link: s.link, service: service}
	defer shipper.finish()
	if err := s.link.send(&frame{Start: &spec, WithMPI: &settings}); err != nil {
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
		running[rank.Rank] = true
	}
	for len(running) > 0 {
		f, err := s.link.receive()
		switch {
		case err != nil:
			return s.shell.explain(err)
		case f.MPI != nil:
			shipper.hear(f.MPI)
		case f.Signal != "":
			signalled(unix.SignalNum(f.Signal))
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
