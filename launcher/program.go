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
	"regexp"
	"strings"
	"syscall"

	"github.com/rankwire/rankwire/launcher/internal/agent"
)

// findProgram finds or builds the executable. It need not exist here unless ranks run here.
// As with go run, Go files that follow a first one are sources, and leave cfg.Args.
func findProgram(ctx context.Context, cfg *Config, runsHere bool) (agent.Program, error) {
	name := cfg.Program
	if name == "" {
		return agent.Program{}, usagef("no program to run")
	}
	if cfg.Dir != "" && runsHere {
		if _, err := os.Stat(cfg.Dir + "/."); err != nil {
			return agent.Program{}, usagef("working directory %s: %w", cfg.Dir, errors.Unwrap(err))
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
		return cfg.build(ctx, abs, abs, ".")
	case err == nil && strings.HasSuffix(name, ".go"):
		files := []string{abs}
		for len(cfg.Args) > 0 && strings.HasSuffix(cfg.Args[0], ".go") && filepath.Dir(cfg.Args[0]) == filepath.Dir(name) {
			files, cfg.Args = append(files, filepath.Join(filepath.Dir(abs), filepath.Base(cfg.Args[0]))), cfg.Args[1:]
		}
		return cfg.build(ctx, filepath.Dir(abs), strings.TrimSuffix(abs, ".go"), files...)
	case err == nil:
		if _, err := exec.LookPath(abs); err != nil {
			return agent.Program{}, startError{fmt.Errorf("%s is not executable", name), 126}
		}
		return agent.Program{Name: abs, Path: abs}, nil
	case !bare && strings.Contains(strings.Trim(first, "."), ".") && !strings.HasPrefix(name, "-"): // an import path
		return cfg.build(ctx, "", abs, name)
	case runsHere:
		return agent.Program{}, startError{fmt.Errorf("%s: no such executable or Go package", name), 127}
	case bare:
		return agent.Program{Name: name}, nil
	}
	return agent.Program{Name: abs}, nil
}

// build compiles a package into the user's cache, under a name that is the same
// on every run, so that go links it again only when it has changed.
func (c *Config) build(ctx context.Context, dir, key string, sources ...string) (agent.Program, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return agent.Program{}, fmt.Errorf("build %s: %w", key, err)
	}
	sum := sha256.Sum256([]byte(key + "\x00" + strings.Join(sources, "\x00") + "\x00" + os.Getenv("GOFLAGS")))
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
	cmd := exec.CommandContext(building, "go", append([]string{"build", "-buildmode=exe", "-buildvcs=false", "-o", path}, sources...)...)
	cmd.Dir, cmd.Cancel = dir, func() error { return cmd.Process.Signal(os.Interrupt) }
	out, err := cmd.CombinedOutput()
	if stopWatching(); building.Err() != nil {
		return agent.Program{}, context.Cause(building)
	} else if len(out) > 0 && err != nil {
		return agent.Program{}, fmt.Errorf("%s does not build:\n%s", c.Program, anchorPaths(out, dir))
	} else if err != nil {
		return agent.Program{}, fmt.Errorf("build %s: %w", c.Program, err)
	}
	if _, err := exec.LookPath(path); err != nil {
		return agent.Program{}, fmt.Errorf("build %s: not a main package", c.Program)
	}
	return agent.Program{Name: path, Path: path, Built: true}, nil
}

// anchorPaths completes the compiler's paths, which are relative to where it ran
// and not to where the user is.
func anchorPaths(output []byte, dir string) string {
	return regexp.MustCompile(`(?m)^[^\s:/][^\s:]*\.go:`).ReplaceAllStringFunc(string(bytes.TrimSpace(output)), func(path string) string {
		return filepath.Join(dir, path)
	})
}
