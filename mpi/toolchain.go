package mpi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	// Only the library uses this. Importing it here makes Go download it with the command,
	// so that the library can be built later with no network.
	_ "github.com/ianlancetaylor/demangle"
)

// A toolchain is what builds the library.
type toolchain struct {
	goCommand string
	cc        string // may include arguments
}

func findToolchain() (t toolchain, err error) {
	const lacks = "rankwire's MPI library is built on first use, which needs %s; install %s, or use a release archive, which includes the library"
	if t.cc = findCompiler(); t.cc == "" {
		return t, fmt.Errorf(lacks, "a C compiler, and "+cmp.Or(chosenCompiler(), "gcc, cc or clang")+" is not in PATH", "one")
	}
	if t.goCommand, err = exec.LookPath("go"); err != nil {
		return t, fmt.Errorf(lacks, "Go, and go is not in PATH", "it")
	}
	return t, nil
}

// chosenCompiler is $CC, unless that is an MPI's wrapper, which would link its own library into ours.
func chosenCompiler() string {
	words := strings.Fields(os.Getenv("CC"))
	for _, word := range words {
		if strings.HasPrefix(filepath.Base(word), "mpi") {
			return ""
		}
	}
	return strings.Join(words, " ")
}

func findCompiler() string {
	candidates := []string{"gcc", "cc", "clang"}
	if chosen := chosenCompiler(); chosen != "" {
		candidates = []string{chosen}
	}
	for _, cc := range candidates {
		if _, err := exec.LookPath(strings.Fields(cc)[0]); err == nil {
			return cc
		}
	}
	return ""
}

// build runs the source's own builder, so that the C layer and the Go core come from the
// same table even if a checkout has changed since this executable was built.
func (t toolchain) build(ctx context.Context, src source, into string) (err error) {
	if src.dir == "" {
		if src.dir, err = t.download(ctx, src.release, into); err != nil {
			return err
		}
	}
	if out, err := t.command(ctx, src.dir, "run", "./mpi/internal/build", into).CombinedOutput(); err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("rankwire's MPI library does not build in %s: %w\n%s", src.dir, err, bytes.TrimSpace(out)))
	}
	return nil
}

// download returns the directory of a module. It runs in a directory outside any other.
func (t toolchain) download(ctx context.Context, release, outside string) (string, error) {
	var module struct{ Dir, Error string }
	out, err := t.command(ctx, outside, "mod", "download", "-json", release).Output()
	if json.Unmarshal(out, &module) != nil || module.Dir == "" {
		return "", fmt.Errorf("rankwire's MPI library is built on first use, but its source cannot be downloaded: %s", cmp.Or(module.Error, fmt.Sprint(err)))
	}
	return module.Dir, nil
}

// command drops the settings that the user has made for building other things.
func (t toolchain) command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.goCommand, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CC="+t.cc, "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "GOWORK=off", "GOFLAGS=-buildvcs=false", "CGO_CFLAGS=", "CGO_LDFLAGS=")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	cmd.WaitDelay = 2 * time.Second
	return cmd
}
