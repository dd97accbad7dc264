package agent

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/internal/version"
	"github.com/rankwire/rankwire/launcher/internal/procs"
	"github.com/rankwire/rankwire/launcher/internal/slurm"
	"github.com/rankwire/rankwire/mpi"
)

// Serve is the agent. It returns once its ranks have ended, and kills them if in ends first.
func Serve(in io.Reader, out io.Writer) error {
	fmt.Fprintln(out, greeting, rendezvous.Protocol, version.String())
	l := &link{in: bufio.NewReader(in), out: out}
	f, err := l.receive()
	if err != nil || f.Survey == nil {
		return errors.Join(errors.New("the agent takes its orders from `rankwire run`"), err)
	}
	inventory, err := Take(*f.Survey)
	answer := &frame{Inventory: &inventory}
	for err == nil {
		if err := l.send(answer); err != nil {
			return err
		}
		f, err = l.receive()
		switch {
		case err == nil && f.Start != nil:
			return runRanks(l, *f.Start, *cmp.Or(f.WithMPI, &MPI{Off: true}))
		case err != nil || f.Prepare == nil:
			return nil // another host was not ready
		}
		answer = &frame{}
		answer.Ready, err = prepare(l, f.Prepare)
	}
	return l.send(&frame{Error: err.Error()})
}

func runRanks(l *link, spec procs.Spec, settings MPI) error {
	var stdin *os.File
	input := make(chan []byte, 1)
	if spec.Reads() {
		reader, feed, err := os.Pipe()
		if err != nil {
			return err
		}
		defer reader.Close()
		stdin = reader
		go feedInput(l, feed, input)
	}
	caught := make(chan os.Signal, 16)
	if spec.Slurm {
		for _, sig := range slurm.Signals {
			signal.Notify(caught, sig)
		}
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the ranks may outlive the launcher by their grace
	}
	library := &mpiFetcher{MPI: settings, link: l, answers: make(chan *mpiFrame), paths: map[string]string{}}
	host := mpi.Open(mpi.HostConfig{Off: settings.Off, Size: settings.Size, Supply: library.file, Refused: library.refused})
	defer host.Close()
	group := procs.Start(spec, host.Environ, stdin, relay{l, spec.Slurm})
	go relaySlurmSignals(l, group, caught)
	go func() {
		obey(l, group, input, library.answers)
		close(library.answers)
		if spec.Slurm {
			grantGrace(group, spec.SignalGrace)
		}
		group.Signal(syscall.SIGKILL)
	}()
	group.Wait()
	return nil
}

// obey carries out the launcher's orders until it is gone.
func obey(l *link, group *procs.Group, input chan<- []byte, library chan<- *mpiFrame) {
	for {
		f, err := l.receive()
		switch {
		case err != nil:
			return
		case f.MPI != nil:
			library <- f.MPI
		case f.Signal != "":
			group.Signal(unix.SignalNum(f.Signal), f.Ranks...)
		case f.EOF || len(f.Chunk) > 0: // and not a signal that has no name
			input <- f.Chunk
		}
	}
}

// relaySlurmSignals passes Slurm's signals to the ranks, and to the launcher,
// which Slurm does not always signal.
func relaySlurmSignals(l *link, group *procs.Group, caught <-chan os.Signal) {
	for s := range caught {
		sig := s.(syscall.Signal)
		group.SignalFromSlurm(sig)
		go l.send(&frame{Signal: unix.SignalName(sig)}) //nolint:errcheck // obey notices a lost launcher
	}
}

// grantGrace lets the ranks of a Slurm step save their work after the launcher is
// gone. Slurm kills the launcher as soon as the batch script has died, and this
// node may hear of the job's end much later, or not at all if the job goes on.
func grantGrace(group *procs.Group, grace time.Duration) {
	time.Sleep(time.Second) // Slurm's own signal usually comes by then, and may reach the ranks directly
	if !group.AskedToEnd() {
		group.Signal(syscall.SIGTERM)
	}
	time.Sleep(procs.SlurmSweep + grace)
}

// feedInput asks for the job's input one chunk at a time, so that a rank that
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
type relay struct {
	*link
	slurm bool
}

func (r relay) Output(rank int, stream procs.Stream, data []byte) {
	_ = r.send(&frame{Output: &output{rank, stream, data}})
}

func (r relay) Exited(exit procs.Exit) {
	if r.slurm && exit.Signal != "" { // if Slurm sent it, the launcher should hear that first
		time.Sleep(procs.SlurmSweep)
	}
	_ = r.send(&frame{Exit: &exit})
}

func (r relay) Drained(rank int, killed []string) {
	_ = r.send(&frame{Drained: &rank, Killed: killed})
}
