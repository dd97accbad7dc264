package console

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/rankwire/rankwire/launcher/internal/procs"
)

const (
	maxLine     = 1 << 20               // a longer one goes out in pieces
	promptDelay = 50 * time.Millisecond // until a terminal shows an unfinished line
)

// A destination is a file or terminal that many streams share.
type destination struct {
	mu     sync.Mutex
	open   *stream // whose line is unfinished
	ended  bool    // and nobody will finish it
	tagged []byte
}

// A stream is one rank's standard output or error.
type stream struct {
	out         *Output
	destination *destination
	w           io.Writer
	kind        procs.Stream
	tag         string
	log         string // path
	direct      bool   // it has the destination to itself
	terminal    bool

	mu     sync.Mutex
	held   []byte // an unfinished line
	prompt *time.Timer
	file   *os.File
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
		whole = 0
		if bytes.IndexByte(data, '\n') >= 0 { // many times faster than searching backwards in vain
			whole = bytes.LastIndexByte(data, '\n') + 1
		}
	}
	if whole > 0 {
		s.emit(s.held, data[:whole])
		s.held = s.held[:0]
	}
	s.held = append(s.held, data[whole:]...)
	if len(s.held) >= maxLine {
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
	if s.file != nil {
		s.out.fail(s.file.Close())
		s.file = nil
	}
	c := s.destination
	c.mu.Lock() // until the line is marked as ended, or another rank's would continue it
	defer c.mu.Unlock()
	if len(s.held) > 0 {
		s.emitLocked(s.held)
	}
	s.held = nil
	c.ended = c.ended || c.open == s
}

// endLine makes way for the launcher's own words on this stream's writer.
func (s *stream) endLine() {
	s.destination.mu.Lock()
	defer s.destination.mu.Unlock()
	if open := s.destination.open; open != nil && (open.kind == procs.Stderr || open.terminal) {
		_, _ = io.WriteString(s.w, "\n") // the write that follows reports an error
		s.destination.open = nil
	}
}

// emit writes pieces with nothing between them.
func (s *stream) emit(pieces ...[]byte) {
	s.destination.mu.Lock()
	defer s.destination.mu.Unlock()
	s.emitLocked(pieces...)
}

func (s *stream) emitLocked(pieces ...[]byte) {
	c := s.destination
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
		err = errors.Join(err, cause)
		c.open = s
		if piece[len(piece)-1] == '\n' {
			c.open = nil
		}
	}
	s.out.fail(err)
}
