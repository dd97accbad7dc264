// Package layers holds the test of which packages may import which.
package layers

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/internal/testdeps"
)

const module = "github.com/rankwire/rankwire"

// rows lists the packages from the top down. A package imports only from rows
// below its own, and its own sub-packages. The longest pattern that matches counts,
// and it covers the folders beneath.
var rows = [][]string{
	{"cmd", "examples", "integration", "ranktest", "metrics"},
	{"mpi/libcore", "mpi/internal/build"},
	{"mpi/internal/fortran", "mpi/internal/all"},
	{"mpi/internal/env", "mpi/internal/point", "mpi/internal/comms", "mpi/internal/coll", "mpi/internal/types", "mpi/internal/rma", "mpi/internal/files"},
	{"devicewire/kv", "mpi/internal/core"},
	{".", "launcher", "internal/bench", "internal/arenatrace"},
	{"mpi", "devicewire/exchange", "devicewire/wires", "devicewire/wiretest"},
	{"devicewire/nccl", "devicewire/ipc"},
	{"devicewire"},
	{"collective/collectivetest", "internal/windowtest"},
	{"collective", "ring", "internal/broker", "device/devicetest", "device/gorgonia"},
	{"internal/fileio", "internal/derive", "mpi/internal/abi", "mpi/internal/shim", "mpi/internal/audit", "mpi/internal/gen"},
	{"internal/endpoint", "internal/call", "internal/grid", "mpi/internal/typemap"},
	{"internal/engine"},
	{"transport/shm", "transport/tcp", "transport/nats", "transport/inproc", "transport/transporttest", "device/host", "device/cuda", "arena", "internal/jobenv"},
	{"transport/internal", "device/internal", "internal/rendezvous"},
	{"transport", "device", "partition/kvplan"},
	{"partition", "nativetrace", "internal/layout", "internal/hostmem", "internal/clib/clibtest", "mpi/internal/table", "mpi/internal/symbolize"},
	{"internal"},
	{"internal/slots"},
}

// confined says who may import the libraries that cost a program something.
var confined = map[string][]string{
	"github.com/nats-io/nats-server": {"internal/broker"},
	"github.com/nats-io/nats.go":     {".", "launcher", "ranktest", "devicewire/kv/internal/directory", "transport/nats", "internal/broker", "internal/jobenv", "internal/rendezvous"},
	"github.com/ebitengine/purego":   {"device/cuda", "devicewire/nccl", "internal/clib"},
	"github.com/vmihailenco/msgpack": {"internal/codec"},
	"gorgonia.org/cu":                {"device/gorgonia", "examples/ownkernel"},
	"C":                              {"nativetrace", "mpi/libcore"},
}

func under(pkg, pattern string) bool { return pkg == pattern || strings.HasPrefix(pkg, pattern+"/") }

func place(pkg string) (row int, longest string) {
	row = -1
	for i, patterns := range rows {
		for _, pattern := range patterns {
			if under(pkg, pattern) && len(pattern) > len(longest) {
				row, longest = i, pattern
			}
		}
	}
	return row, longest
}

func local(pkg string) string { return path.Clean("./" + strings.TrimPrefix(pkg, module)) }

func list(t *testing.T, format string, args ...string) (lines [][]string) {
	testdeps.Module(t)
	cmd := exec.Command("go", append([]string{"list", "-e", "-tags", "gorgonia", "-f", format}, args...)...)
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=1")
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

func TestImportsGoDown(t *testing.T) {
	for _, line := range list(t, `{{.ImportPath}} {{join .Imports " "}}`, module+"/...") {
		pkg := local(line[0])
		row, pattern := place(pkg)
		if row < 0 {
			t.Errorf("%s is in no row", pkg)
		}
		for _, imported := range line[1:] {
			for library, allowed := range confined {
				if under(imported, library) && !slices.ContainsFunc(allowed, func(p string) bool { return under(pkg, p) }) {
					t.Errorf("%s imports %s, which only %v may", pkg, imported, allowed)
				}
			}
			if !under(imported, module) {
				continue
			}
			dep := local(imported)
			depRow, depPattern := place(dep)
			if depRow <= row && (depPattern != pattern || pattern == "internal") {
				t.Errorf("%s imports %s, which is not below it", pkg, dep)
			}
			if under(pkg, "examples") && under(dep, "internal") {
				t.Errorf("%s imports %s, which is not public", pkg, dep)
			}
		}
	}
}

func TestARankLinksNoServerAndNoDriver(t *testing.T) {
	for _, dep := range list(t, `{{join .Deps " "}}`, module)[0] {
		if under(dep, "github.com/nats-io/nats-server") || under(dep, "github.com/ebitengine/purego") {
			t.Errorf("the root package depends on %s", dep)
		}
	}
}

// The MPI library is built on first use, perhaps on a compute node that has no network.
func TestBuildingTheCommandDownloadsWhatTheMPILibraryNeeds(t *testing.T) {
	const format = `{{with .Module}}{{.Path}}{{end}}`
	downloaded := slices.Concat(list(t, format, "-deps", module+"/cmd/rankwire")...)
	needed := slices.Concat(list(t, format, "-deps", "-tags=mpi", module+"/mpi/libcore", module+"/mpi/internal/build")...)
	slices.Sort(needed)
	for _, dep := range slices.Compact(needed) {
		if !slices.Contains(downloaded, dep) {
			t.Errorf("the MPI library needs %s; import it in mpi/toolchain.go", dep)
		}
	}
}
