package mpi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/rankwire/rankwire/internal/version"
	"github.com/rankwire/rankwire/mpi/internal/audit"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

const coreFile = table.CoreFile

// keptBuilds is how many states of one checkout stay in the cache.
const keptBuilds = 4

// BuildNotice tells the user what a first MPI job waits for.
const BuildNotice = "building the MPI library; this is done once, and may take a minute"

// Library locates rankwire's MPI library for this host. The zero value is ready, and it is
// safe for concurrent use.
type Library struct {
	// Given is a directory that holds the library. By default it is the one beside the
	// executable, as in a release archive, or else it is built into the user's cache.
	Given string

	// Building, if set, is called before waiting for a build.
	Building func()

	once sync.Once
	dir  string
	err  error
}

// Dir returns the library's directory. The first call finds or builds it, and later
// calls share its result.
func (l *Library) Dir(ctx context.Context) (string, error) {
	l.once.Do(func() { l.dir, l.err = l.locate(ctx) })
	return l.dir, l.err
}

// File returns the path of a file that a [Host] has asked for.
func (l *Library) File(ctx context.Context, name string) (string, error) {
	dir, err := l.Dir(ctx)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(name))
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("rankwire's MPI library is incomplete: %w", err)
	}
	return path, nil
}

func (l *Library) locate(ctx context.Context) (string, error) {
	switch {
	case runtime.GOOS != "linux":
		return "", audit.ErrNotLinux
	case l.Given != "":
		return filepath.Abs(l.Given)
	}
	if dir := Bundled(); dir != "" {
		return dir, nil
	}
	src, dir, err := cached()
	if err != nil {
		return "", err
	}
	if IsLibrary(dir) {
		_ = os.Chtimes(dir, time.Now(), time.Now()) // at worst it is built again
		return dir, nil
	}
	tools, err := findToolchain()
	if err != nil {
		return "", err
	}
	if l.Building != nil {
		l.Building()
	}
	return dir, buildOnce(ctx, dir, func(into string) error { return tools.build(ctx, src, into) })
}

// Bundled returns the directory of the library that came with this executable, or nothing.
// The version in its path keeps a newer executable from taking an older library.
func Bundled() string {
	self, _ := os.Executable()
	if dir := filepath.Join(filepath.Dir(self), "..", "lib", "rankwire", version.String()); self != "" && IsLibrary(dir) {
		return dir
	}
	return ""
}

// IsLibrary reports whether a directory holds the library.
func IsLibrary(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, coreFile))
	return err == nil
}

// cached returns this executable's source, and where a library that is built from it belongs.
func cached() (src source, dir string, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return src, "", fmt.Errorf("rankwire's MPI library has nowhere to be built: %w", err)
	}
	if src, err = ownSource(); err != nil {
		return src, "", err
	}
	return src, filepath.Join(cache, "rankwire", "mpi", src.identity(), src.state()), nil
}

// buildOnce has build fill a directory that then becomes dir, unless another process is first.
func buildOnce(ctx context.Context, dir string, build func(into string) error) error {
	parent := filepath.Dir(dir)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return fmt.Errorf("rankwire's MPI library has nowhere to be built: %w", err)
	}
	unlock, err := lock(ctx, parent+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	if IsLibrary(dir) {
		return nil
	}
	draft, err := os.MkdirTemp(parent, "draft")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := build(draft); err != nil {
		return err
	}
	if !IsLibrary(dir) {
		os.RemoveAll(dir) // A cleaner of old files may have left a part.
	}
	if err := os.Rename(draft, dir); err != nil && !IsLibrary(dir) {
		return err
	}
	prune(parent)
	return nil
}

// lock goes on without a lock where the file system has none. Two builds then waste only time.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		select {
		case <-ctx.Done():
			file.Close()
			return nil, context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
	return func() { file.Close() }, nil
}

// prune removes all but the builds that were used last.
func prune(parent string) {
	entries, _ := os.ReadDir(parent) // nothing depends on it
	var builds []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			builds = append(builds, info)
		}
	}
	slices.SortFunc(builds, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range builds[min(keptBuilds, len(builds)):] {
		os.RemoveAll(filepath.Join(parent, old.Name()))
	}
}
