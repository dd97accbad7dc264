package stdin

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// A recording keeps what has been read from a stream in an unnamed temporary file.
// The reader of an earlier attempt may still be blocked on the stream, so every
// chunk is recorded before any reader gets it.
type recording struct {
	source io.Reader
	limit  int64

	mu      sync.Mutex
	reading chan struct{} // set while a reader waits for the source, and closed after
	file    *os.File
	saved   int64  // bytes in the file
	total   int64  // bytes read from the source
	latest  []byte // the chunk that ends at total
	ended   error  // how the source ended
	lost    error  // why saved no longer follows total
}

// A replay reads a recording from its start, and then extends it.
type replay struct {
	*recording
	offset int64
}

func (r *replay) Read(p []byte) (int, error) {
	for {
		n, err := r.readAt(p, r.offset)
		r.offset += int64(n)
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
		r.extend(r.offset)
	}
}

// readAt returns nothing, and no error, at the end of what has been read so far.
func (r *recording) readAt(p []byte, offset int64) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	behind := r.total - offset
	switch {
	case behind == 0:
		return 0, r.ended
	case behind <= int64(len(r.latest)):
		return copy(p, r.latest[int64(len(r.latest))-behind:]), nil
	case offset < r.saved:
		return r.file.ReadAt(p[:min(int64(len(p)), r.saved-offset)], offset)
	}
	return 0, r.lost
}

// extend reads one chunk at offset, or waits for the reader that already does.
func (r *recording) extend(offset int64) {
	r.mu.Lock()
	other, late := r.reading, r.total != offset || r.ended != nil
	if other == nil && !late {
		r.reading = make(chan struct{})
	}
	r.mu.Unlock()
	switch {
	case late:
	case other != nil:
		<-other
	default:
		r.readSource()
	}
}

func (r *recording) readSource() {
	chunk := make([]byte, 64<<10)
	n, err := r.source.Read(chunk)

	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.reading)
	r.reading = nil
	r.ended = err
	if n == 0 {
		return
	}
	r.latest = chunk[:n]
	r.total += int64(n)
	if r.lost == nil {
		r.lost = r.saveLatest()
	}
}

func (r *recording) saveLatest() (err error) {
	if r.total > r.limit {
		return fmt.Errorf("it is a pipe that gave more than %d MiB; redirect it from a file", r.limit>>20)
	}
	if r.file == nil {
		if r.file, err = os.CreateTemp("", "rankwire-stdin"); err != nil {
			return err
		}
		os.Remove(r.file.Name())
	}
	if _, err := r.file.Write(r.latest); err != nil {
		return err
	}
	r.saved = r.total
	return nil
}

func (r *recording) incomplete() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lost
}

func (r *recording) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lost = errors.New("the job has ended")
	if r.file != nil {
		r.file.Close()
	}
}
