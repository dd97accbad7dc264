//go:build linux && (mpi || cluster)

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// mpiDir builds the library. That may take longer than the tests' patience.
var mpiDir = sync.OnceValue(func() string {
	build := exec.Command(rankwire, "mpi", "dir")
	build.Stderr = os.Stderr
	return strings.TrimSpace(string(must(build.Output())))
})

// compile builds a program of mpi/testdata/launch.
func compile(t *testing.T, name, compiler string) string {
	t.Helper()
	return build(t, "launch/"+name+".c", compiler)
}

// build compiles a file of mpi/testdata, which @ stands for in the command.
func build(t *testing.T, source, compiler string) string {
	t.Helper()
	mpiDir()
	name, _, _ := strings.Cut(filepath.Base(source), ".")
	program := filepath.Join(t.TempDir(), name)
	args := strings.Fields(strings.Replace(compiler, "@", "-g ../mpi/testdata/"+source, 1))
	start(t, append(args, "-o", program)...).exits(0)
	return program
}
