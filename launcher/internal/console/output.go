// Package console carries what the ranks and the launcher print, in whole lines.
package console

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/term"

	"github.com/rankwire/rankwire/internal/runclock"
	"github.com/rankwire/rankwire/launcher/internal/procs"
)

// Config says where the output goes.
type Config struct {
	Stdout, Stderr io.Writer // nil discards
	Tag            bool      // start each line with its rank
	Dir            string    // also keep each rank's output in files here
}

// Output is the output of one job. It holds at most a line
// per stream, so a reader that stalls slows the ranks that print, and nothing else.
type Output struct {
	writers      [2]io.Writer // by procs.Stream
	destinations [2]*destination
	tag          bool
	dir          string       // for each rank's own files, or empty
	streams      [][2]*stream // by rank
	terminal     bool         // standard error is one
	broken       chan error   // the first failure to write
	notices      chan string
	done         chan struct{} // closed when the notices are written
}

// IsTerminal reports whether f, which may be nil, is a terminal.
func IsTerminal(f *os.File) bool {
	is := false
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { is = term.IsTerminal(int(fd)) }) // a closed file is no terminal
	}
	return is
}

func fileOf(w io.Writer) *os.File {
	f, _ := w.(*os.File)
	return f
}

// distinct reports whether writes to a and b can safely overlap.
func distinct(a, b io.Writer) bool {
	x, _ := fileOf(a).Stat() // nil unless it is an open file
	y, _ := fileOf(b).Stat()
	return (x != nil || y != nil) && !os.SameFile(x, y)
}

// New returns an Output that takes notices at once, and the ranks' output after Open.
func New(cfg Config) (*Output, error) {
	o := &Output{
		writers: [2]io.Writer{cfg.Stdout, cfg.Stderr}, destinations: [2]*destination{{}, {}}, tag: cfg.Tag, dir: cfg.Dir,
		terminal: IsTerminal(fileOf(cfg.Stderr)),
		broken:   make(chan error, 1), notices: make(chan string, 1024), done: make(chan struct{}),
	}
	if !distinct(cfg.Stdout, cfg.Stderr) {
		o.destinations[procs.Stderr] = o.destinations[procs.Stdout]
	}
	for kind, w := range o.writers {
		if w == nil {
			o.writers[kind] = io.Discard
		}
	}
	if o.dir != "" {
		if err := os.MkdirAll(o.dir, 0o777); err != nil {
			return nil, err
		}
	}
	go func() {
		defer close(o.done)
		own := &stream{out: o, destination: o.destinations[procs.Stderr], w: o.writers[procs.Stderr], kind: procs.Stderr}
		for text := range o.notices {
			own.endLine()
			if text == "" { // a summary may follow
				return
			}
			own.emit([]byte(text))
		}
	}()
	return o, nil
}

// Open makes the streams of a job of this size.
func (o *Output) Open(size int) error {
	o.streams = make([][2]*stream, size)
	for kind, w := range o.writers {
		terminal := IsTerminal(fileOf(w))
		for rank := range o.streams {
			s := &stream{out: o, destination: o.destinations[kind], w: w, kind: procs.Stream(kind), terminal: terminal, direct: size == 1 && !o.tag}
			if o.tag {
				s.tag = "[" + strconv.Itoa(rank) + "] "
			}
			if o.dir != "" {
				s.log = filepath.Join(o.dir, fmt.Sprintf("rank-%d.%s", rank, [2]string{"stdout", "stderr"}[kind]))
				if err := os.WriteFile(s.log, nil, 0o666); err != nil {
					return err
				}
			}
			o.streams[rank][kind] = s
		}
	}
	return nil
}

// Notice prints a message of the launcher's, without waiting for the reader.
func (o *Output) Notice(format string, args ...any) {
	select {
	case o.notices <- "rankwire: " + fmt.Sprintf(format, args...) + "\n":
	default:
	}
}

// Close waits until the notices are written, or for a moment after patience ends.
func (o *Output) Close(patience context.Context) {
	limit := make(chan struct{})
	defer context.AfterFunc(patience, func() { runclock.AfterFunc(time.Second, func() { close(limit) }) })()
	select {
	case o.notices <- "":
		select {
		case <-o.done:
		case <-limit:
		}
	case <-limit:
	}
}

// Write takes what a rank has printed. It blocks while the reader does.
func (o *Output) Write(rank int, kind procs.Stream, data []byte) { o.streams[rank][kind].write(data) }

// Finish writes the lines that a rank has left unfinished.
func (o *Output) Finish(rank int) {
	for _, s := range o.streams[rank] {
		s.finish()
	}
}

// Broken delivers the first failure to write.
func (o *Output) Broken() <-chan error { return o.broken }

// Terminal reports whether standard error is a terminal.
func (o *Output) Terminal() bool { return o.terminal }

func (o *Output) fail(err error) {
	if err != nil {
		select {
		case o.broken <- err:
		default:
		}
	}
}
