package agent

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/internal/version"
	"github.com/rankwire/rankwire/launcher/internal/procs"
)

// Serve is the agent. It returns once its ranks have ended, and kills them if in ends first.
func Serve(in io.Reader, out io.Writer) error {
	fmt.Fprintln(out, greeting, rendezvous.Protocol, version.String())
	l := &link{in: bufio.NewReader(in), out: out}
	f, err := l.receive()
	if err != nil || f.Prepare == nil {
		return errors.Join(errors.New("the agent takes its orders from `rankwire run`"), err)
	}
	ready, err := prepare(l, f.Prepare)
	if err != nil {
		return l.send(&frame{Error: err.Error()})
	}
	if err := l.send(&frame{Ready: ready}); err != nil {
		return err
	}
	if f, err = l.receive(); err != nil || f.Start == nil {
		return nil // another host was not ready
	}

	var stdin *os.File
	input := make(chan []byte, 1)
	if slices.Contains(f.Start.Ranks, 0) {
		var feed *os.File
		if stdin, feed, err = os.Pipe(); err != nil {
			return err
		}
		defer stdin.Close()
		go feedInput(l, feed, input)
	}
	group := procs.Start(*f.Start, stdin, relay{l})
	go func() {
		defer group.Signal(syscall.SIGKILL)
		for {
			switch f, err := l.receive(); {
			case err != nil:
				return
			case f.Signal != "":
				group.Signal(unix.SignalNum(f.Signal), f.Ranks...)
			case f.EOF || len(f.Chunk) > 0: // and not a signal that has no name
				input <- f.Chunk
			}
		}
	}()
	group.Wait()
	return nil
}

// feedInput asks for rank 0's input one chunk at a time, so that a rank that
// does not read never holds up a signal.
func feedInput(l *link, feed *os.File, input <-chan []byte) {
	defer feed.Close()
	for l.send(&frame{Need: true}) == nil {
		chunk := <-input
		if _, err := feed.Write(chunk); err != nil || len(chunk) == 0 {
			return
		}
	}
}

// A relay passes the ranks' events to the launcher. If it is gone, the agent's input ends too.
type relay struct{ *link }

func (r relay) Output(rank int, stream procs.Stream, data []byte) {
	_ = r.send(&frame{Output: &output{rank, stream, data}})
}
func (r relay) Exited(exit procs.Exit) { _ = r.send(&frame{Exit: &exit}) }
func (r relay) Drained(rank int, killed []string) {
	_ = r.send(&frame{Drained: &rank, Killed: killed})
}
