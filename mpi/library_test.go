package mpi

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rankwire/rankwire/internal/version"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		t.Fatal(err)
	}
	return path
}

func checkout(t *testing.T) string {
	return filepath.Dir(write(t, filepath.Join(t.TempDir(), "go.mod"), "module "+version.Path+"\n"))
}

func TestFindSource(t *testing.T) {
	here, other := checkout(t), checkout(t)
	module := func(v, sum string) debug.Module { return debug.Module{Path: version.Path, Version: v, Sum: sum} }
	fork := module("v1.0.0", "")
	fork.Replace = &debug.Module{Path: "example.com/fork", Version: "v1.1.0", Sum: "h1:b"}
	for name, c := range map[string]struct {
		module           debug.Module
		compiledIn, near string
		want             source
	}{
		"checkout":             {module("(devel)", ""), here, other, source{dir: here}},
		"tagged checkout":      {module("v1.0.0", ""), here, other, source{dir: here}},
		"trimmed checkout":     {module("v1.0.0+dirty", ""), version.Path, other + "/cmd", source{dir: other}},
		"lost checkout":        {module("(devel)", ""), here + "/gone", "/", source{}},
		"installed":            {module("v1.0.0", "h1:a"), here, other, source{here, version.Path + "@v1.0.0", "h1:a"}},
		"cleaned module cache": {module("v1.0.0", "h1:a"), "/gone", other, source{"", version.Path + "@v1.0.0", "h1:a"}},
		"release":              {module("v1.0.0", ""), version.Path, other, source{"", version.Path + "@v1.0.0", ""}},
		"replaced":             {fork, "/gone", other, source{"", "example.com/fork@v1.1.0", "h1:b"}},
	} {
		if got, err := findSource(c.module, c.compiledIn, c.near); got != c.want || (err != nil) != (got == source{}) {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, c.want)
		}
	}
}

func TestStateFollowsWhatIsCompiled(t *testing.T) {
	src := source{dir: checkout(t)}
	for path, counts := range map[string]bool{
		"rank.go": true, "internal/reduce/vector.s": true, "go.sum": true, "mpi/internal/table/functions.txt": true,
		"README.md": false, "rank_test.go": false, "mpi/testdata/a.c": false, ".git/a.go": false, "out.dat": false,
	} {
		for _, text := range []string{"new", "changed"} {
			before := src.state()
			write(t, filepath.Join(src.dir, path), text)
			if changed := src.state() != before; changed != counts {
				t.Errorf("a %s %s changes the state: %t", text, path, changed)
			}
		}
	}
	if (source{release: "m@v1", sum: "a"}).state() == (source{release: "m@v1", sum: "b"}).state() {
		t.Error("a tag that was moved keeps its state")
	}
}

func fill(into string) error { return os.WriteFile(filepath.Join(into, coreFile), nil, 0o600) }

func TestJobsThatStartTogetherBuildOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "source", "state")
	var builds atomic.Int32
	var jobs sync.WaitGroup
	for range 8 {
		jobs.Go(func() {
			err := buildOnce(t.Context(), dir, func(into string) error {
				builds.Add(1)
				return fill(into)
			})
			if err != nil || !IsLibrary(dir) {
				t.Errorf("no library: %v", err)
			}
		})
	}
	jobs.Wait()
	if builds.Load() != 1 {
		t.Errorf("%d builds", builds.Load())
	}
}

func TestAFailedBuildLeavesNothing(t *testing.T) {
	dir, broken := filepath.Join(t.TempDir(), "source", "state"), errors.New("broken")
	err := buildOnce(t.Context(), dir, func(into string) error { return errors.Join(fill(into), broken) })
	if left, _ := os.ReadDir(filepath.Dir(dir)); !errors.Is(err, broken) || len(left) > 0 {
		t.Errorf("got %v, and %v is left", err, left)
	}
}

func TestWaitingForAnotherBuildCanBeCancelled(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "source", "state")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := buildOnce(t.Context(), dir, func(string) error { return buildOnce(ctx, dir, fill) }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheLatestBuildsStay(t *testing.T) {
	parent := filepath.Join(t.TempDir(), "source")
	for i := range keptBuilds + 2 {
		dir, used := filepath.Join(parent, strconv.Itoa(i)), time.Unix(int64(i+1), 0)
		if err := errors.Join(buildOnce(t.Context(), dir, fill), os.Chtimes(dir, used, used)); err != nil {
			t.Fatal(err)
		}
	}
	if left, _ := os.ReadDir(parent); len(left) != keptBuilds || left[0].Name() != "2" {
		t.Errorf("%v is left", left)
	}
}

func TestToolchain(t *testing.T) {
	for _, c := range []struct{ installed, cc, want string }{
		{"go gcc", "", "gcc"},
		{"go clang", "", "clang"},
		{"go gcc ccache", "ccache gcc -m64", "ccache gcc -m64"},
		{"go gcc mpicc", "mpicc", "gcc"},
		{"go", "", "needs a C compiler, and gcc, cc or clang is not in PATH"},
		{"go gcc", "icx", "needs a C compiler, and icx is not in PATH"},
		{"gcc", "", "needs Go"},
	} {
		dir := t.TempDir()
		for name := range strings.FieldsSeq(c.installed) {
			write(t, filepath.Join(dir, name), "")
		}
		t.Setenv("PATH", dir)
		t.Setenv("CC", c.cc)
		if got, err := findToolchain(); err == nil && got.cc != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %+v and %v", c, got, err)
		}
	}
}
