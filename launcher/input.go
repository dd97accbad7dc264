package launcher

import (
	"io"
	"os"
)

// asFile makes r fit to be a rank's standard input. A file is passed as it is,
// so that what the rank does not read stays for the next reader. A terminal is
// not, since it would stop a rank that reads from outside the foreground group.
func asFile(r io.Reader) (file *os.File, release func(), err error) {
	if file, isFile := r.(*os.File); r == nil || isFile && !isTerminal(file) {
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

// mark returns a function that takes r back to where it is now, if r is a
// file that can seek.
func mark(r io.Reader) (rewind func()) {
	if s, ok := r.(*os.File); ok {
		if at, err := s.Seek(0, io.SeekCurrent); err == nil {
			return func() { _, _ = s.Seek(at, io.SeekStart) } // it has just shown that it can
		}
	}
	return func() {}
}
