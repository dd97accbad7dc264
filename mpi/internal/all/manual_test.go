package all

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/shim"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

var update = flag.Bool("update", false, "rewrite the list of functions in the manual")

const (
	manual = "../../../docs/mpi.md"
	marker = "<!-- The rest of this page is written by: go test ./mpi/internal/all -update -->\n"
)

// chapters sorts the functions by the packages that serve them.
var chapters = [][2]string{
	{"point", "Point-to-point calls and requests"}, {"coll", "Collectives"}, {"types", "Datatypes and operators"},
	{"comms", "Groups, communicators and topologies"}, {"rma", "One-sided calls"}, {"files", "Files"},
	{"env", "Environment, errors, info and attributes"}, {"", "Absent"},
}

func chapterOf(f table.Function) string {
	if shim.InC(f) {
		return "env"
	}
	return core.ServedBy(f.Name)
}

// listing names every function, apart from a large-count form that is where its function is.
func listing() string {
	names := map[string][]string{}
	all := table.Functions()
	for i, f := range all {
		name, chapter := strings.TrimPrefix(f.Name, "MPI_"), chapterOf(f)
		if strings.HasPrefix(f.Name, "MPI_T_") && chapter == "" {
			name = "T_*"
		}
		large := i > 0 && f.Name == all[i-1].Name+"_c" && chapter == chapterOf(all[i-1])
		if table.Standard.Has(f) && !large && !slices.Contains(names[chapter], name) {
			names[chapter] = append(names[chapter], name)
		}
	}
	var text strings.Builder
	for _, c := range chapters {
		fmt.Fprintf(&text, "\n### %s\n\n%s", c[1], wrap(names[c[0]]))
	}
	return text.String()
}

func wrap(names []string) (text string) {
	const width = 128
	line := ""
	for _, name := range names {
		if len(line)+len(name) > width {
			text, line = text+line+"\n", ""
		}
		line = strings.TrimSpace(line + " `" + name + "`")
	}
	return text + line + "\n"
}

func TestTheManualListsWhatWorks(t *testing.T) {
	page, err := os.ReadFile(manual)
	before, have, found := strings.Cut(string(page), marker)
	switch want := listing(); {
	case !found:
		t.Fatalf("%s lacks the line %q (%v)", manual, marker, err)
	case *update:
		if err := os.WriteFile(manual, []byte(before+marker+want), 0o666); err != nil {
			t.Fatal(err)
		}
	case have != want:
		t.Errorf("%s is stale; run this test with -update", manual)
	}
}
