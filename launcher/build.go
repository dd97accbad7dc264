package launcher

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/rankwire/rankwire/launcher/internal/agent"
)

// A goBuild is a Go program to compile.
type goBuild struct {
	title     string // as the user wrote it
	dir       string // where go runs, which decides the module
	name      string // of the executable
	sources   []string
	versioned bool // the source is PACKAGE@VERSION, which only go install takes
}

// moduleDir returns where to build a Go file: in the current module, as go run
// does, or beside the file if there is none.
func moduleDir(file string) string {
	cwd, err := os.Getwd()
	for dir := cwd; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for _, marker := range []string{"go.mod", "go.work"} {
			if _, err := os.Stat(filepath.Join(dir, marker)); err == nil {
				return cwd
			}
		}
	}
	return filepath.Dir(file)
}

// build compiles a program into the user's cache, in a folder that is the same on
// every run, so that go links it again only when it has changed.
func (c *Config) build(ctx context.Context, b goBuild) (agent.Program, error) {
	flags := []string{"-buildmode=exe", "-buildvcs=false"}
	if c.Debug != nil {
		flags = append(flags, "-gcflags=all=-N -l")
	}
	folder, err := lockBuildFolder(slices.Concat([]string{b.dir, os.Getenv("GOFLAGS")}, flags, b.sources))
	if err != nil {
		return agent.Program{}, fmt.Errorf("build %s: %w", b.title, err)
	}
	defer folder.Close()

	building, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	path := filepath.Join(folder.Name(), b.name)
	verb := []string{"build", "-o", path}
	if b.versioned {
		verb = []string{"install"}
	}
	cmd := exec.CommandContext(building, "go", slices.Concat(verb, flags, b.sources)...)
	cmd.Dir = b.dir
	cmd.Env = append(cmd.Environ(), "GOBIN="+folder.Name())
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	stopWatching := c.watch(ctx, cancel)
	out, err := cmd.CombinedOutput()
	stopWatching()
	switch {
	case building.Err() != nil:
		return agent.Program{}, context.Cause(building)
	case err != nil && len(out) > 0:
		return agent.Program{}, fmt.Errorf("%s does not build:\n%s", b.title, anchorPaths(out, b.dir))
	case err != nil:
		return agent.Program{}, fmt.Errorf("build %s: %w", b.title, err)
	}
	if installed, _ := folder.Readdirnames(0); b.versioned && len(installed) == 1 { // go chooses the name
		path = filepath.Join(folder.Name(), installed[0])
	}
	if _, err := exec.LookPath(path); err != nil {
		return agent.Program{}, fmt.Errorf("build %s: not a main package", b.title)
	}
	return agent.Program{Name: path, Path: path, Built: true}, nil
}

// lockBuildFolder opens the folder of the build that key describes. Closing it releases the lock.
func lockBuildFolder(key []string) (*os.File, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(strings.Join(key, "\x00")))
	path := filepath.Join(cache, "rankwire", "built", fmt.Sprintf("%x", sum[:12]))
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(path)
	if err == nil {
		_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX) // without locks, only jobs that start together are at risk
	}
	return folder, err
}

// anchorPaths completes the compiler's paths, which are relative to where it ran
// and not to where the user is.
func anchorPaths(output []byte, dir string) string {
	return regexp.MustCompile(`(?m)^[^\s:/][^\s:]*\.go:`).ReplaceAllStringFunc(string(bytes.TrimSpace(output)), func(path string) string {
		return filepath.Join(dir, path)
	})
}
