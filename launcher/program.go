package launcher

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/rankwire/rankwire/launcher/internal/agent"
	"github.com/rankwire/rankwire/launcher/internal/procs"
)

// findExecutable finds or builds a program's executable. One that is not on this
// machine has no Path, and may yet be on the hosts that run it. As with go run, Go
// files that follow a first one are sources, and leave p.Args.
func (c *Config) findExecutable(ctx context.Context, p *Program) (agent.Program, error) {
	name := p.Program
	if name == "" {
		return agent.Program{}, usagef("no program to run")
	}
	abs, err := filepath.Abs(name)
	if err != nil {
		return agent.Program{}, err
	}
	bare := !strings.Contains(name, "/")
	if bare {
		if path := procs.LookPath(name, p.Env); path != "" {
			return agent.Program{Name: name, Path: path}, nil
		}
	}
	info, err := os.Stat(abs)
	if errors.Is(err, fs.ErrNotExist) && p.Dir != "" && !filepath.IsAbs(name) {
		if there, err2 := os.Stat(filepath.Join(p.Dir, name)); err2 == nil {
			abs, info, err = filepath.Join(p.Dir, name), there, nil
		}
	}
	first, _, _ := strings.Cut(name, "/")
	switch {
	case err == nil && info.IsDir():
		return c.build(ctx, goBuild{title: name, dir: abs, name: filepath.Base(abs), sources: []string{"."}})
	case err == nil && strings.HasSuffix(name, ".go"):
		files := []string{abs}
		for len(p.Args) > 0 && strings.HasSuffix(p.Args[0], ".go") && filepath.Dir(p.Args[0]) == filepath.Dir(name) {
			files = append(files, filepath.Join(filepath.Dir(abs), filepath.Base(p.Args[0])))
			p.Args = p.Args[1:]
		}
		return c.build(ctx, goBuild{title: name, dir: moduleDir(abs), name: strings.TrimSuffix(filepath.Base(abs), ".go"), sources: files})
	case err == nil:
		if _, err := exec.LookPath(abs); err != nil {
			return agent.Program{}, startError{fmt.Errorf("%s is not executable", name), 126}
		}
		return agent.Program{Name: abs, Path: abs}, nil
	case !bare && strings.Contains(strings.Trim(first, "."), ".") && !strings.HasPrefix(name, "-"): // an import path
		cwd, _ := os.Getwd() // Abs has just read it
		return c.build(ctx, goBuild{title: name, dir: cwd, name: path.Base(name), sources: []string{name}, versioned: strings.Contains(name, "@")})
	case bare:
		return agent.Program{Name: name}, nil
	}
	return agent.Program{Name: abs}, nil
}

// checkHere says why a program cannot run on this machine.
func checkHere(p Program, executable agent.Program) error {
	if p.Dir != "" {
		if err := agent.CheckDir(p.Dir); err != nil {
			return usage(err)
		}
	}
	if executable.Path == "" {
		return startError{fmt.Errorf("%s: no such executable or Go package", p.Program), 127}
	}
	return nil
}
