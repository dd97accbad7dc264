//go:build linux && mpi

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// inScratch starts a process in an empty directory.
func inScratch(t *testing.T, args ...string) *process {
	p := command(t, args...)
	p.Dir = t.TempDir()
	return p.start()
}

var directive = regexp.MustCompile(`(?m)^// (ranks|flags|fails|prints): ?(.*)$`)

// runAsDirected runs the jobs that a program's comments ask for; check.h explains them. Transports
// know nothing of ABIs, so only one ABI needs more than the first flags.
func runAsDirected(t *testing.T, source, program string, allFlags bool) {
	said := map[string][]string{}
	for _, m := range directive.FindAllStringSubmatch(source, -1) {
		said[m[1]] = append(said[m[1]], m[2])
	}
	if said["flags"] == nil {
		said["flags"] = []string{""}
	}
	if !allFlags {
		said["flags"] = said["flags"][:1]
	}
	for ranks := range strings.FieldsSeq(said["ranks"][0]) {
		for _, flags := range said["flags"] {
			p := inScratch(t, append(strings.Fields(rankwire+" run "+flags), "-n", ranks, program)...)
			if code := p.exitCode(); (code != 0) != (said["fails"] != nil) {
				p.fatalf("exit code %d", code)
			}
			output := p.stdout.String() + p.stderr.String()
			for _, pattern := range append(said["fails"], said["prints"]...) {
				if !regexp.MustCompile(pattern).MatchString(output) {
					p.fatalf("the output does not match %s", pattern)
				}
			}
			if strings.Contains(output, "goroutine ") {
				p.fatalf("it printed a Go dump")
			}
		}
	}
}

func TestMPIPrograms(t *testing.T) {
	compilers := map[string]string{"mpich": "mpicc.mpich @", "openmpi": "mpicc.openmpi @", "standard": "cc @ " + ownFlags(t)}
	sources := must(filepath.Glob("../mpi/testdata/programs/*.c"))
	if len(sources) == 0 {
		t.Fatal("found no programs")
	}
	for _, source := range sources {
		for abi, compiler := range compilers {
			t.Run(strings.TrimSuffix(filepath.Base(source), ".c")+"/"+abi, func(t *testing.T) {
				t.Parallel()
				runAsDirected(t, string(must(os.ReadFile(source))), build(t, "programs/"+filepath.Base(source), compiler+" -lm -ldl -pthread"), abi == "standard")
			})
		}
	}
}

func TestMPIFromFortran(t *testing.T) {
	before, _, _ := strings.Cut(string(must(os.ReadFile("../mpi/testdata/fortran.F90"))), "The ranks disagree")
	mismatch := fmt.Sprintf(`at fortran.F90:%d, but .* at fortran.F90:%[1]d`, strings.Count(before, "\n")+1)
	for _, compiler := range []string{"mpif90.mpich", "mpif90.openmpi"} {
		for i, binding := range []string{"mpif.h", "mpi", "mpi_f08"} {
			t.Run(compiler+"/"+binding, func(t *testing.T) {
				t.Parallel()
				program := build(t, "fortran.F90", fmt.Sprint(compiler, " @ -J", t.TempDir(), " -ffree-line-length-none -fallow-argument-mismatch -DBINDING=", i+1))
				startJob(t, "run -n 3 "+program).exits(0, "^$")
				startJob(t, "run -n 2 "+program+" disagree").exits(1, mismatch)
			})
		}
	}
}

func TestMPIReportsNameTheFunctionWithoutDebugInformation(t *testing.T) {
	t.Parallel()
	program := build(t, "programs/report_argument.c", "mpicc.openmpi @ -g0")
	startJob(t, "run -n 2 "+program).exits(1, "MPI_Send at main in report_argument: rank 2 is not among")
}
