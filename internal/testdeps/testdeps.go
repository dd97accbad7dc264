// Package testdeps tells `go test` about source files that a test uses only
// through a subprocess, such as `go build` or a C compiler.
//
// The go command reuses a test's last result unless the test binary, or a file that
// the test process itself looked at, has changed. It does not see what a
// subprocess reads.
package testdeps

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Module makes the test's cached result depend on every file of the module that
// holds the working directory. Call it from a test: the go command records nothing
// before TestMain calls m.Run.
func Module(t testing.TB) {
	t.Helper()
	if err := listModule(); err != nil {
		t.Fatal(err)
	}
}

var listModule = sync.OnceValue(func() error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return list(dir)
		}
	}
	return nil // a test binary that was copied elsewhere, whose results are not cached
})

// list opens each directory below root. That is enough: the go command then hashes
// the name, size and modification time of every entry.
func list(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
}
