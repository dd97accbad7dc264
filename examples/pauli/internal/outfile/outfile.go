// Package outfile writes result files so that a kill at any moment leaves either
// the old file or the whole new one.
package outfile

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// A File is the next version of a file, not yet in its place.
type File struct {
	*renameio.PendingFile
	folder string
}

// Create starts a new version of path. The draft lies in a hidden folder beside
// path, which the next Create clears, so killed runs do not fill the disk.
func Create(path string) (*File, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	folder := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".partial")
	if err := os.RemoveAll(folder); err != nil {
		return nil, err
	}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return nil, err
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		_ = os.Remove(folder) // err says more
		return nil, err
	}
	return &File{pending, folder}, nil
}

// Commit syncs the new version and puts it in place.
func (f *File) Commit() error { return f.CloseAtomicallyReplace() }

// Discard removes what is left of the draft. Defer it after Create.
func (f *File) Discard() {
	// The next Create removes whatever stays.
	_ = f.Cleanup()
	_ = os.Remove(f.folder)
}
