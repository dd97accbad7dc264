package testdeps

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The real go command runs a test in a small module that has a copy of this package.
func TestAChangeInAnotherPackageRunsTheTestAgain(t *testing.T) {
	source, err := os.ReadFile("testdeps.go")
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cached := func() bool {
		cmd := exec.Command("go", "test", "-vet=off", "./check")
		cmd.Dir, cmd.Env = root, append(os.Environ(), "GOFLAGS=", "GOWORK=off")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return strings.Contains(string(out), "(cached)")
	}
	write("go.mod", "module small\n\ngo 1.26\n")
	write("check/testdeps.go", string(source))
	write("check/check_test.go", "package testdeps\nimport \"testing\"\nfunc Test(t *testing.T) { Module(t) }\n")
	write("deep/program/main.go", "package main\n")
	cached()
	if !cached() {
		t.Error("the result is not reused although nothing changed")
	}
	write("deep/program/main.go", "package main // changed\n")
	if cached() {
		t.Error("the result is reused after a change")
	}
}
