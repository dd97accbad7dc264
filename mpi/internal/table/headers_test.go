//go:build mpi

package table_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/mpi/internal/shim"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

// header is a packaged mpi.h.
type header struct {
	name, dir, file string
	abi             table.ABI
	// newest says that the table follows this header, and older ones may differ where MPI has grown.
	newest bool
}

// headers lists Debian's, and conda-forge's in the folder that RANKWIRE_TEST_MPIS names.
func headers(t *testing.T) []header {
	conda := os.Getenv("RANKWIRE_TEST_MPIS")
	debian, _ := filepath.Glob("/usr/lib/*/openmpi/include")
	debianMPICH, _ := filepath.Glob("/usr/include/*/mpich")
	if conda == "" || debian == nil || debianMPICH == nil {
		t.Fatal("the packaged headers are missing; .ci/steps/mpi.sh installs them")
	}
	return []header{
		{"standard", conda + "/mpich/include", "mpi_abi.h", table.Standard, true},
		{"mpich5", conda + "/mpich/include", "mpi.h", table.MPICH, true},
		{"openmpi5", conda + "/openmpi/include", "mpi.h", table.OpenMPI, true},
		{"mpich4", debianMPICH[0], "mpi.h", table.MPICH, false},
		{"openmpi4", debian[0], "mpi.h", table.OpenMPI, false},
	}
}

// compile runs the C compiler on the header and some code after it.
func (h header) compile(t *testing.T, code string, flags ...string) string {
	t.Helper()
	cmd := exec.Command("gcc", append(flags, "-w", "-DOMPI_OMIT_MPI1_COMPAT_DECLS=0", "-I"+h.dir, "-x", "c", "-")...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf("#include <%s>\n%s", h.file, code))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", h.name, err, out)
	}
	return string(out)
}

func (h header) identifiers(t *testing.T) map[string]bool {
	found := map[string]bool{}
	for _, word := range regexp.MustCompile(`\w+`).FindAllString(h.compile(t, "", "-E", "-dD", "-P"), -1) {
		found[word] = true
	}
	return found
}

// The compiler folds each comparison, so the name of a constant stays in its output only if that differs.
func TestConstantsEqualThePackagedOnes(t *testing.T) {
	grown := []string{"MPI_VERSION", "MPI_INTEGER16", "MPIX_COMM_TYPE_NEIGHBORHOOD"}
	for _, h := range headers(t) {
		known, code, checked := h.identifiers(t), "void check(void) {\n", 0
		for _, c := range table.Constants() {
			value := c.Values[h.abi]
			switch {
			case !known[c.Name] || c.Type == "common" || !h.newest && slices.Contains(grown, c.Name):
			case value.Absent():
				t.Errorf("%s has %s, and the table does not", h.name, c.Name)
			case h.abi.HandleBytes(c.Type) == 4 && strings.HasPrefix(string(value), "0x"):
				code += fmt.Sprintf("if ((unsigned)%s != %s) differs_%[1]s();\n", c.Name, value)
			default:
				code += fmt.Sprintf("if ((long)%s != (long)%s) differs_%[1]s();\n", c.Name, strings.TrimPrefix(string(value), "*"))
				checked++
			}
		}
		assembly := h.compile(t, code+"if (MPI_SUCCESS != 1) differs_control();\n}", "-O1", "-S", "-o", "-")
		if differing := regexp.MustCompile(`differs_\w+`).FindAllString(assembly, -1); len(differing) != 1 || checked < 100 {
			t.Errorf("%s: %v of %d", h.name, differing, checked)
		}
	}
}

func TestFortranHandlesEqualOpenMPIs(t *testing.T) {
	for _, h := range headers(t) {
		if h.abi != table.OpenMPI {
			continue
		}
		text, err := exec.Command("cat", h.dir+"/mpif-handles.h", h.dir+"/mpif-io-handles.h").Output()
		handles := regexp.MustCompile(`parameter \((\w+)=(\d+)\)`).FindAllStringSubmatch(string(text), -1)
		if len(handles) < 80 {
			t.Fatalf("%s has %d handles (%v)", h.name, len(handles), err)
		}
		for _, m := range handles {
			if i := slices.IndexFunc(table.Constants(), func(c table.Constant) bool { return c.Name == m[1] }); i >= 0 && string(table.Constants()[i].Fortran) != m[2] {
				t.Errorf("%s: %s is %s, and the table says %s", h.name, m[1], m[2], table.Constants()[i].Fortran)
			}
		}
	}
}

func TestTheTableHasEveryPackagedFunction(t *testing.T) {
	for _, h := range headers(t) {
		declared := regexp.MustCompile(`\bP(MPIX?_\w+) *\(`).FindAllStringSubmatch(h.compile(t, "", "-E", "-P"), -1)
		if len(declared) < 400 {
			t.Fatalf("%s declares only %d functions", h.name, len(declared))
		}
		for _, m := range declared {
			if !slices.ContainsFunc(table.Functions(), func(f table.Function) bool { return f.Name == m[1] }) {
				t.Errorf("%s declares %s, and the table does not", h.name, m[1])
			}
		}
	}
}

// C refuses a second declaration that differs from the first.
func TestPrototypesEqualThePackagedOnes(t *testing.T) {
	for _, h := range headers(t) {
		if !h.newest || h.abi == table.OpenMPI { // whose pointers differ in const
			continue
		}
		known, code := h.identifiers(t), ""
		for _, f := range table.Functions() {
			if known["P"+f.Name] && !f.Opaque {
				code += "#undef P" + f.Name + "\n" + shim.Prototype(f, "P") + ";\n"
			}
		}
		h.compile(t, code, "-fsyntax-only")
	}
}
