package audit

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// answers is a policy that has the same answer to every search.
type answers struct {
	path string
	err  error
}

func (a answers) Searching(int, string) (string, error) { return a.path, a.err }
func (a answers) Loaded(int, string) error              { return a.err }

func listen(t *testing.T, policy Policy) *Server {
	t.Helper()
	s, err := Listen(policy)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// The loader's complaint about a missing library to preload shows which file it tried.
func TestTheLoaderAsksAboutMPIAlone(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for _, c := range []struct {
		policy  answers
		library string
		code    int
		want    string
	}{
		{answers{err: errors.New("no")}, "libm.so.6", 0, ""},
		{answers{err: errors.New("no")}, "libmpi.so.99", 127, ""},
		{answers{}, "libmpi.so.99", 0, "cannot be preloaded"},
		{answers{path: "libm.so.6"}, "/absent/libmpi.so.99", 0, ""},
	} {
		cmd := exec.Command("/bin/sh", "-c", ":")
		cmd.Env = listen(t, c.policy).Environ([]string{"LD_PRELOAD=" + c.library})
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != c.code || !strings.Contains(string(out), c.want) || c.want == "" && len(out) > 0 {
			t.Errorf("%+v: %v, and it said %q", c, cmd.ProcessState, out)
		}
	}
}

func TestEnvironKeepsTheUsersModulesAndDropsAnOuterJobs(t *testing.T) {
	outer, inner := &Server{module: "/outer/" + moduleName, name: "outer"}, &Server{module: "/inner/" + moduleName, name: "inner"}
	env := outer.Environ([]string{"LD_AUDIT=/a.so:/b.so", "A=1"})
	if got := inner.Environ(env); !slices.Equal(got, []string{"A=1", socketVariable + "=inner", "LD_AUDIT=/a.so:/b.so:" + inner.module}) {
		t.Errorf("the inner job has %q", got)
	}
	if got := (*Server)(nil).Environ(outer.Environ(nil)); len(got) > 0 {
		t.Errorf("a job with no server has %q", got)
	}
}

func TestInstallRepairsAndFallsBack(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	for _, cache := range []string{"/dev/null/cache", temp + "/a:b", temp + strings.Repeat("/long", 60)} {
		t.Setenv("XDG_CACHE_HOME", cache)
		entry, err := install()
		if err != nil || !strings.HasPrefix(entry, temp+"/rankwire-") {
			t.Fatalf("with the cache in %s: %s, %v", cache, entry, err)
		}
		path := strings.Replace(entry, "$PLATFORM", "", 1)
		if module, _ := os.ReadFile(path); len(module) == 0 || os.Truncate(path, 0) != nil {
			t.Fatalf("%s is empty", path)
		}
	}
	private, _ := filepath.Glob(temp + "/rankwire-*")
	if err := errors.Join(os.Chmod(private[0], 0o777), Available()); err == nil || !strings.Contains(err.Error(), "not a private directory") {
		t.Errorf("with a directory that anyone can write to: %v", err)
	}
}
