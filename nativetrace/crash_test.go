//go:build nativecrash

package nativetrace_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rankwire/rankwire/internal/testdeps"
)

func TestACrashInAStrippedLibraryShowsItsFrames(t *testing.T) {
	testdeps.Module(t)
	library, program := filepath.Join(t.TempDir(), "libcrash.so"), filepath.Join(t.TempDir(), "crash")
	for _, build := range [][]string{
		{"gcc", "-shared", "-fPIC", "-s", "-o", library, "testdata/library.c"},
		{"env", "CGO_ENABLED=1", "go", "build", "-o", program, "./testdata/crash"},
	} {
		if out, err := exec.Command(build[0], build[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", build, err, out)
		}
	}
	const place = `\n\t.*/libcrash\.so\+0x[0-9a-f]+.*\n`
	for _, signal := range []string{"SIGSEGV", "SIGABRT"} {
		out, err := exec.Command(program, library, signal).CombinedOutput()
		want := signal + `(?s:.*)\ninner\+0x[0-9a-f]+` + place + `\?` + place + `outer\+0x[0-9a-f]+` + place + `(?s:.*)\nmain\.main\(`
		if err == nil || !regexp.MustCompile(want).Match(out) {
			t.Errorf("%s: %v\n%s", signal, err, out)
		}
	}
}
