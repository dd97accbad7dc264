// Package agent runs ranks on another host, through a remote shell such as ssh.
//
// The remote command is always the same short script. It starts the agent, which
// is the rankwire binary, shipping it first if the host lacks it. Everything
// else, arguments, environment and secret included, travels on standard input,
// so no shell interprets it and no process list shows it. When that input ends,
// the agent kills its ranks.
package agent

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/launcher/internal/procs"
)

const (
	maxFrame  = 16 << 20 // more than any kernel allows for arguments and environment
	chunkSize = 256 << 10
	greeting  = "rankwire-agent" // then the protocol and the version, on one line
)

// A frame sets one of its parts.
type frame struct {
	// To the agent.
	Survey  *Survey      `msgpack:"survey,omitempty"`
	Prepare *Preparation `msgpack:"prepare,omitempty"`
	Chunk   []byte       `msgpack:"chunk,omitempty"` // of the program, or later of the job's input
	EOF     bool         `msgpack:"eof,omitempty"`   // ends either
	Start   *procs.Spec  `msgpack:"start,omitempty"`
	WithMPI *MPI         `msgpack:"withMPI,omitempty"` // with Start
	Signal  string       `msgpack:"signal,omitempty"`  // by name, since numbers differ between systems; also from an agent that Slurm signalled
	Ranks   []int        `msgpack:"ranks,omitempty"`

	// From the agent.
	Need      bool        `msgpack:"need,omitempty"` // send the program, or more input
	Inventory *Inventory  `msgpack:"inventory,omitempty"`
	Ready     *Ready      `msgpack:"ready,omitempty"`
	Error     string      `msgpack:"error,omitempty"`
	Output    *output     `msgpack:"output,omitempty"`
	Exit      *procs.Exit `msgpack:"exit,omitempty"`
	Drained   *int        `msgpack:"drained,omitempty"`
	Killed    []string    `msgpack:"killed,omitempty"` // with Drained

	MPI *mpiFrame `msgpack:"mpi,omitempty"` // either way
}

type output struct {
	Rank   int          `msgpack:"rank"`
	Stream procs.Stream `msgpack:"stream"`
	Data   []byte       `msgpack:"data"`
}

// Program is the executable that the ranks run.
type Program struct {
	Name   string `msgpack:"name"`   // a path or a name in PATH, by which the host may have its own
	Path   string `msgpack:"path"`   // the launcher's copy, or empty
	Digest string `msgpack:"digest"` // of that copy
	Built  bool   `msgpack:"built"`  // only that copy will do
}

// Preparation is what a host must find for one program before any rank starts.
type Preparation struct {
	Program     Program  `msgpack:"program"`
	Args        []string `msgpack:"args"`     // may name the program behind a wrapper
	Env         []string `msgpack:"env"`      // may set the PATH to look in
	Debugger    string   `msgpack:"debugger"` // to find as well, or empty
	Platform    string   `msgpack:"platform"` // the launcher's
	Dir         string   `msgpack:"dir"`
	DirRequired bool     `msgpack:"dirRequired"` // otherwise the home directory stands in
	CheckMPI    bool     `msgpack:"checkMPI"`    // refuse a program that would keep its own MPI
}

// Ready is what the host found.
type Ready struct {
	Path     string `msgpack:"path"`
	Dir      string `msgpack:"dir"`
	Debugger string `msgpack:"debugger"` // its path, or empty if it is missing
	Differs  bool   `msgpack:"differs"`  // the host's own program is not the launcher's
}

// A link exchanges frames. Each ends in a newline, because srun holds back
// output until it sees one.
type link struct {
	in  *bufio.Reader
	mu  sync.Mutex
	out io.Writer
}

func (l *link) send(f *frame) error {
	data, err := codec.Marshal(f)
	if err != nil {
		return err
	}
	whole := binary.LittleEndian.AppendUint32(make([]byte, 0, len(data)+5), uint32(len(data)))
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err = l.out.Write(append(append(whole, data...), '\n'))
	return err
}

func (l *link) receive() (frame, error) {
	var length [4]byte
	if _, err := io.ReadFull(l.in, length[:]); err != nil {
		return frame{}, err
	}
	n := binary.LittleEndian.Uint32(length[:])
	if n > maxFrame {
		return frame{}, fmt.Errorf("stray output %q on the agent's connection", length)
	}
	data := make([]byte, n+1)
	if _, err := io.ReadFull(l.in, data); err != nil {
		return frame{}, err
	}
	return codec.Unmarshal[frame](data[:n], maxFrame)
}
