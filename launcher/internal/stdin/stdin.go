// Package stdin gives a job's standard input to one of its ranks, again at each restart.
package stdin

import (
	"io"
	"os"

	"github.com/rankwire/rankwire/launcher/internal/console"
)

// maxReplay is how much of a piped standard input is kept for restarts.
const maxReplay = 1 << 30

// Input gives each attempt the whole of the job's standard input. A file is
// rewound. Anything else is recorded as it is read, if the job may restart.
type Input struct {
	source    io.Reader
	file      *os.File // the source, if it can seek
	start     int64    // the file's first offset
	recording *recording
}

// New returns the Input that reads source, which may be nil.
func New(source io.Reader, mayRestart bool) *Input {
	in := &Input{source: source}
	if file, ok := source.(*os.File); ok {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			in.file, in.start = file, start
			return in
		}
	}
	if source != nil && mayRestart {
		in.recording = &recording{source: source, limit: maxReplay}
	}
	return in
}

// Reader returns the input of one attempt. It is nil if the job has none.
func (in *Input) Reader() io.Reader {
	if in.recording != nil {
		return &replay{recording: in.recording}
	}
	return in.source
}

// Rewind prepares for a restart, or says why the input cannot be read again.
func (in *Input) Rewind() (err error) {
	if in.file != nil {
		_, err = in.file.Seek(in.start, io.SeekStart)
	} else if in.recording != nil {
		err = in.recording.incomplete()
	}
	return err
}

// Close discards the recording.
func (in *Input) Close() {
	if in.recording != nil {
		in.recording.close()
	}
}

// AsFile makes r fit to be a rank's standard input. A file is passed as it is,
// so that what the rank does not read stays for the next reader. A terminal is
// not, since it would stop a rank that reads from outside the foreground group.
func AsFile(r io.Reader) (file *os.File, release func(), err error) {
	if file, isFile := r.(*os.File); r == nil || isFile && !console.IsTerminal(file) {
		return file, func() {}, nil
	}
	file, feed, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	go func() {
		defer feed.Close()
		_, _ = io.Copy(feed, r) // the rank may not want it all
	}()
	return file, func() { file.Close() }, nil
}
