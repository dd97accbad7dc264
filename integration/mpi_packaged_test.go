//go:build linux && mpi

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// runPackaged runs an installed program in a directory that has copies of some files, and returns
// that and the program's output.
func runPackaged(t *testing.T, line string, files map[string]string) (dir, stdout string) {
	t.Helper()
	mpiDir()
	p := command(t, strings.Fields("OPENBLAS_NUM_THREADS=1 "+rankwire+" run "+line)...)
	p.Dir = t.TempDir()
	for name, source := range files {
		writeFile(t, filepath.Join(p.Dir, name), string(must(os.ReadFile(source))))
	}
	return p.Dir, p.start().exits(0).stdout.String()
}

func wantMatches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
}

func TestMPIRunsLAMMPS(t *testing.T) {
	input := map[string]string{"in": "../mpi/testdata/packaged/melt.lammps"}
	_, alone := runPackaged(t, "--mpi off -n 1 lmp -in in", input)
	_, together := runPackaged(t, "-n 3 lmp -in in", input)
	energy := regexp.MustCompile(`(?m)^energy -?\d.*$`).FindString(alone)
	wantMatches(t, together, "on 3 procs", "^"+regexp.QuoteMeta(energy)+"$", "^energy ")
}

func TestMPIRunsHPCC(t *testing.T) {
	dir, _ := runPackaged(t, "-n 4 hpcc", map[string]string{"hpccinf.txt": "/usr/share/doc/hpcc/examples/_hpccinf.txt"})
	wantMatches(t, string(must(os.ReadFile(dir+"/hpccoutf.txt"))), "^CommWorldProcs=4$", "^Success=1$")
}

// ScaLAPACK's tests are in Fortran, and Debian builds them for both MPIs.
func TestMPIRunsScaLAPACK(t *testing.T) {
	programs := must(filepath.Glob("/usr/lib/*/scalapack/*-tests/xdlu"))
	if len(programs) != 2 {
		t.Fatalf("found %q", programs)
	}
	for _, program := range programs {
		_, out := runPackaged(t, "-n 4 "+program, map[string]string{"LU.dat": filepath.Dir(program) + "/LU.dat"})
		wantMatches(t, out, `^ +[1-9]\d+ tests completed and passed`, "^ +0 tests completed and failed", "^ +0 tests skipped")
	}
}

func TestMPIRunsPython(t *testing.T) {
	python := os.Getenv("RANKWIRE_TEST_MPIS") + "/mpich/bin/python"
	_, out := runPackaged(t, "-n 3 "+python+" solver.py", map[string]string{"solver.py": "../mpi/testdata/packaged/solver.py"})
	if strings.Count(out, "right") != 3 {
		t.Errorf("three ranks printed %q", out)
	}
}
