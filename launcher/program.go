package launcher

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rankwire/rankwire/internal/agent"
)

// A startError keeps a job from starting, with the exit code that a shell would give.
type startError struct {
	error
	code int
}

func (e startError) Unwrap() error { return e.error }
func (e startError) ExitCode() int { return e.code }

// findProgram finds or builds the executable. It need not exist here unless ranks run here.
func findProgram(ctx context.Context, cfg Config, runsHere bool) (agent.Program, error) {
	name := cfg.Program
	if name == "" {
		return agent.Program{}, errors.New("no program to run")
	}
	if cfg.Dir != "" && runsHere {
		if _, err := os.Stat(cfg.Dir + "/."); err != nil {
			return agent.Program{}, fmt.Errorf("working directory %s: %w", cfg.Dir, errors.Unwrap(err))
		}
	}
	abs, err := filepath.Abs(name)
	if err != nil {
		return agent.Program{}, err
	}
	bare := !strings.Contains(name, "/")
	if bare {
		if path, err := exec.LookPath(name); err == nil {
			return agent.Program{Name: name, Path: path}, nil
		}
	}
	info, err := os.Stat(abs)
	if errors.Is(err, fs.ErrNotExist) && cfg.Dir != "" && !filepath.IsAbs(name) {
		if there, err2 := os.Stat(filepath.Join(cfg.Dir, name)); err2 == nil {
			abs, info, err = filepath.Join(cfg.Dir, name), there, nil
		}
	}
	first, _, _ := strings.Cut(name, "/")
	switch {
	case err == nil && info.IsDir():
		return cfg.build(ctx, abs, ".", abs)
	case err == nil && strings.HasSuffix(name, ".go"):
		return cfg.build(ctx, filepath.Dir(abs), abs, strings.TrimSuffix(abs, ".go"))
	case err == nil:
		if _, err := exec.LookPath(abs); err != nil {
			return agent.Program{}, startError{fmt.Errorf("%s is not executable", name), 126}
		}
		return agent.Program{Name: abs, Path: abs}, nil
	case !bare && strings.Contains(strings.Trim(first, "."), ".") && !strings.HasPrefix(name, "-"): // an import path
		return cfg.build(ctx, "", name, abs)
	case runsHere:
		return agent.Program{}, startError{fmt.Errorf("%s: no such executable or Go package", name), 127}
	case bare:
		return agent.Program{Name: name}, nil
	}
	return agent.Program{Name: abs}, nil
}

// build compiles a package into the user's cache, under a name that is the same
// on every run, so that go links it again only when it has changed.
func (c *Config) build(ctx context.Context, dir, pkg, key string) (agent.Program, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return agent.Program{}, fmt.Errorf("build %s: %w", key, err)
	}
	sum := sha256.Sum256([]byte(key + "\x00" + os.Getenv("GOFLAGS")))
	folder := filepath.Join(cache, "rankwire", "built", fmt.Sprintf("%x", sum[:12]))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return agent.Program{}, err
	}
	lock, err := os.Open(folder)
	if err != nil {
		return agent.Program{}, err
	}
	defer lock.Close()
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX) // without locks, only jobs that start together are at risk
	path := filepath.Join(folder, filepath.Base(key))
	building, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	stopWatching := c.watch(ctx, cancel)
	cmd := exec.CommandContext(building, "go", "build", "-buildmode=exe", "-buildvcs=false", "-o", path, pkg)
	cmd.Dir, cmd.Cancel = dir, func() error { return cmd.Process.Signal(os.Interrupt) }
	out, err := cmd.CombinedOutput()
	if stopWatching(); building.Err() != nil {
		return agent.Program{}, context.Cause(building)
	} else if err != nil {
		return agent.Program{}, fmt.Errorf("build %s: %w\n%s", key, err, bytes.TrimSpace(out))
	}
	if _, err := exec.LookPath(path); err != nil {
		return agent.Program{}, fmt.Errorf("build %s: not a main package", key)
	}
	return agent.Program{Name: path, Path: path, Built: true}, nil
}
