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

// compile builds a program of mpi/testdata/launch. In the command, @ stands for its source.
func compile(t *testing.T, name, command string) string {
	t.Helper()
	mpiDir()
	path := filepath.Join(t.TempDir(), name)
	args := strings.Fields(strings.Replace(command, "@", "../mpi/testdata/launch/"+name+".c", 1))
	start(t, append(args, "-o", path)...).exits(0)
	return path
}
