package fileio

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Draft is a file that is written under a hidden name beside its path, and then renamed.
type Draft struct{ Path, Temporary string }

// NewDraft creates an empty draft. It removes earlier drafts of that path, which killed jobs
// leave behind; a job that is still writing one fails to publish it.
func NewDraft(path string) (Draft, error) {
	path = followLinks(path)
	old, err := os.Stat(path)
	switch {
	case err == nil && !old.Mode().IsRegular():
		return Draft{}, fmt.Errorf("%s is not a regular file", path)
	case err != nil && (!errors.Is(err, fs.ErrNotExist) || path == ""):
		return Draft{}, err
	}
	dir, prefix := filepath.Dir(path), "."+filepath.Base(path)+".partial-"
	entries, _ := os.ReadDir(dir) // creating the draft reports what is wrong with the directory
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	d := Draft{path, filepath.Join(dir, prefix+rand.Text()[:10])}
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm() | 0o600
	}
	file, err := os.OpenFile(d.Temporary, os.O_CREATE|os.O_EXCL|os.O_WRONLY, mode)
	if err != nil {
		return Draft{}, err
	}
	if old != nil {
		_ = file.Chmod(mode) // to undo the umask; some file systems have no modes
	}
	return d, file.Close()
}

// followLinks returns the path at which opening path would create a file, so that a symbolic
// link survives the rename even if its target does not exist yet.
func followLinks(path string) string {
	const maxLinks = 40 // as in Linux; os.Stat reports a loop
	for range maxLinks {
		dir, name := filepath.Split(path)
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			path = filepath.Join(resolved, name)
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Dir(path) + string(filepath.Separator) + target // Join would fold ".." across links
		}
		path = target
	}
	return path
}

// Publish gives a draft whose writers have all synced it its path, durably.
func (d Draft) Publish(ctx context.Context) error {
	if err := os.Rename(d.Temporary, d.Path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(d.Path))
	if err != nil {
		return err
	}
	err = SyncAndClose(ctx, dir)
	if errors.Is(err, syscall.EINVAL) { // some file systems cannot sync a directory
		return nil
	}
	return err
}

// SyncAndClose waits until a file is on its disk, or ctx ends.
func SyncAndClose(ctx context.Context, file *os.File) error {
	done := make(chan error, 1)
	go func() { done <- errors.Join(file.Sync(), file.Close()) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
