package launcher

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/rankwire/rankwire/internal/runclock"
	"github.com/rankwire/rankwire/launcher/internal/procs"
)

const (
	maxLine     = 1 << 20               // a longer one goes out in pieces
	promptDelay = 50 * time.Millisecond // until a terminal shows an unfinished line
)

// output carries what the ranks and the launcher print. It holds at most a line
// per stream, so a reader that stalls slows the ranks that print, and nothing else.
type output struct {
	writers  [2]io.Writer // by procs.Stream
	consoles [2]*console
	tag      bool
	dir      string       // for each rank's own files, or empty
	streams  [][2]*stream // by rank
	terminal bool         // standard error is one
	broken   chan error   // the first failure to write
	notices  chan string
	done     chan struct{} // closed when the notices are written
}

// A console is a destination that many streams share.
type console struct {
	mu     sync.Mutex
	open   *stream // whose line is unfinished
	ended  bool    // and nobody will finish it
	tagged []byte
}

// A stream is one rank's standard output or error.
type stream struct {
	out      *output
	console  *console
	w        io.Writer
	kind     procs.Stream
	tag      string
	log      string // path
	direct   bool   // it has the console to itself
	terminal bool

	mu     sync.Mutex
	held   []byte // an unfinished line
	prompt *time.Timer
	file   *os.File
}

func isTerminal(f *os.File) bool {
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

func newOutput(cfg Config) (*output, error) {
	o := &output{
		writers: [2]io.Writer{cfg.Stdout, cfg.Stderr}, consoles: [2]*console{{}, {}}, tag: cfg.TagOutput, dir: cfg.OutputDir,
		terminal: isTerminal(fileOf(cfg.Stderr)),
		broken:   make(chan error, 1), notices: make(chan string, 1024), done: make(chan struct{}),
	}
	if !distinct(cfg.Stdout, cfg.Stderr) {
		o.consoles[procs.Stderr] = o.consoles[procs.Stdout]
	}
	for kind, w := range o.writers {
		if w == nil {
			o.writers[kind] = io.Discard
		}
	}
	if o.dir != "" {
		if err := os.MkdirAll(o.dir, 0o777); err != nil {
			return nil, usage(err)
		}
	}
	go func() {
		defer close(o.done)
		own := &stream{out: o, console: o.consoles[procs.Stderr], w: o.writers[procs.Stderr], kind: procs.Stderr}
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

// open makes the streams of a job of this size.
func (o *output) open(size int) error {
	o.streams = make([][2]*stream, size)
	for kind, w := range o.writers {
		terminal := isTerminal(fileOf(w))
		for rank := range o.streams {
			s := &stream{out: o, console: o.consoles[kind], w: w, kind: procs.Stream(kind), terminal: terminal, direct: size == 1 && !o.tag}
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

// notice prints a message of the launcher's, without waiting for the reader.
func (o *output) notice(format string, args ...any) {
	select {
	case o.notices <- "rankwire: " + fmt.Sprintf(format, args...) + "\n":
	default:
	}
}

// close waits until the notices are written, or for a moment after patience ends.
func (o *output) close(patience context.Context) {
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

func (o *output) fail(err error) {
	if err != nil {
		select {
		case o.broken <- err:
		default:
		}
	}
}

func (s *stream) write(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log != "" {
		var err error
		if s.file == nil {
			s.file, err = os.OpenFile(s.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
		}
		if err == nil {
			_, err = s.file.Write(data)
		}
		s.out.fail(err)
	}
	whole := len(data)
	if !s.direct {
		if whole = 0; bytes.IndexByte(data, '\n') >= 0 { // many times faster than searching backwards in vain
			whole = bytes.LastIndexByte(data, '\n') + 1
		}
	}
	if whole > 0 {
		s.emit(s.held, data[:whole])
		s.held = s.held[:0]
	}
	if s.held = append(s.held, data[whole:]...); len(s.held) >= maxLine {
		s.flush()
	} else if len(s.held) > 0 && s.terminal && s.prompt == nil {
		s.prompt = time.AfterFunc(promptDelay, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.prompt = nil
			s.flush()
		})
	}
}

func (s *stream) flush() {
	if len(s.held) > 0 {
		s.emit(s.held)
		s.held = s.held[:0]
	}
}

// finish writes what the rank left unfinished.
func (s *stream) finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush()
	if s.held = nil; s.file != nil {
		s.out.fail(s.file.Close())
		s.file = nil
	}
	s.console.mu.Lock()
	defer s.console.mu.Unlock()
	s.console.ended = s.console.ended || s.console.open == s
}

// endLine makes way for the launcher's own words on this stream's writer.
func (s *stream) endLine() {
	s.console.mu.Lock()
	defer s.console.mu.Unlock()
	if open := s.console.open; open != nil && (open.kind == procs.Stderr || open.terminal) {
		_, _ = io.WriteString(s.w, "\n") // the write that follows reports an error
		s.console.open = nil
	}
}

// emit writes pieces with nothing between them.
func (s *stream) emit(pieces ...[]byte) {
	c := s.console
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	if c.open != nil && c.open != s && (c.open.kind == s.kind || s.terminal) && (c.ended || s.tag != "" || s.terminal) {
		_, err = io.WriteString(s.w, "\n")
	}
	c.ended = false
	for _, piece := range pieces {
		if len(piece) == 0 {
			continue
		}
		if s.tag != "" {
			c.tagged = c.tagged[:0]
			for line := range bytes.Lines(piece) {
				if c.open != s || len(c.tagged) > 0 {
					c.tagged = append(c.tagged, s.tag...)
				}
				c.tagged = append(c.tagged, line...)
			}
			piece = c.tagged
		}
		_, cause := s.w.Write(piece)
		if err, c.open = errors.Join(err, cause), s; piece[len(piece)-1] == '\n' {
			c.open = nil
		}
	}
	s.out.fail(err)
}
