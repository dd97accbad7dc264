// Package clibtest checks bindings against a C library's headers and symbols.
package clibtest

import (
	"debug/elf"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/internal/testdeps"
)

// Compiles fails the test unless a compiler accepts source on its standard input.
func Compiles(t *testing.T, source, compiler string, flags ...string) {
	t.Helper()
	testdeps.Module(t) // the source may include the project's headers
	cmd := exec.Command(compiler, append(flags, "-fsyntax-only", "-")...)
	cmd.Stdin = strings.NewReader(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// Exports fails the test unless a shared library defines all the names.
func Exports(t *testing.T, library string, names []string) {
	t.Helper()
	file, err := elf.Open(library)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if !slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF }) {
			t.Errorf("%s does not export %s", library, name)
		}
	}
}
