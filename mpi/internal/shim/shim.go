// Package shim writes the C layer of each ABI, and the header of the standard one.
//
// The layer knows no types. Every argument of an MPI function travels in an integer register or a
// word of the stack, so each function only stores its words and calls the Go core.
package shim

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/rankwire/rankwire/mpi/internal/table"
)

// The hand-written parts.
var (
	//go:embed c/runtime.c
	runtimeSource string
	//go:embed c/callers.c
	callersSource string
	//go:embed c/mpich.c
	mpichSource string
	//go:embed c/openmpi.c
	openMPISource string
)

// Source returns the C file of an ABI's library. It is compiled with -fvisibility=hidden.
func Source(a table.ABI) string {
	var c strings.Builder
	c.WriteString(runtimeSource + callersSource)
	writeSymbols(&c, a)
	for id, f := range table.Functions() {
		if !InC(f) && a.Has(f) {
			fmt.Fprintf(&c, "PUBLIC %s\nALIAS(%s, P%[2]s)\n", trampoline("P"+f.Name, f, id, len(f.Params)), f.Name)
		}
	}
	switch a {
	case table.MPICH:
		c.WriteString(mpichSource)
	case table.OpenMPI:
		c.WriteString(openMPISource)
		writeFortran(&c)
	}
	return c.String()
}

// InC reports whether the C layer serves a function itself: the clock, whose result is no word.
func InC(f table.Function) bool { return f.Result == "double" }

// trampoline defines a C function that passes a first word and some arguments to the core.
func trampoline(name string, f table.Function, first, arguments int) string {
	params, words, dispatch := []string{}, "", "dispatch"
	for i := range arguments {
		params, words = append(params, fmt.Sprintf("word a%d", i)), words+fmt.Sprintf(", a%d", i)
	}
	switch f.Name {
	case "MPI_Initialized", "MPI_Finalized":
		dispatch = "dispatch_if_loaded"
	case "MPI_Init", "MPI_Init_thread":
		dispatch = "dispatch_init"
	case "MPI_Finalize":
		dispatch = "dispatch_finalize"
	}
	return fmt.Sprintf("word %s(%s) { return %s(from_program((word[]){%d, CALLER%s})); }", name, strings.Join(params, ", "), dispatch, first, words)
}

// objectBytes has the sizes of Open MPI's predefined objects. A program reserves as much for its
// own copy of each, whose address is then the handle.
var objectBytes = map[string]int{
	"Comm": 512, "Datatype": 512, "Op": 2048, "Group": 256, "Errhandler": 1024, "Info": 256,
	"Request": 256, "Message": 256, "Win": 512, "File": 1536, "Session": 512,
	"common": 24, // a status at most
}

// writeSymbols defines what the ABI's constants refer to, and the function that tells the core.
func writeSymbols(c *strings.Builder, a table.ABI) {
	values := []string{}
	for _, constant := range a.Symbolic() {
		symbol := constant.Values[a].Symbol()
		switch {
		case objectBytes[constant.Type] > 0:
			fmt.Fprintf(c, "PUBLIC char %s[%d];\n", symbol, objectBytes[constant.Type])
		case strings.HasSuffix(constant.Name, "DUP_FN"):
			fmt.Fprintf(c, "ALIAS(%s, copy_attribute)\n", symbol)
		case strings.HasSuffix(constant.Name, "COPY_FN"):
			fmt.Fprintf(c, "ALIAS(%s, drop_attribute)\n", symbol)
		case strings.HasSuffix(constant.Name, "DELETE_FN"):
			fmt.Fprintf(c, "ALIAS(%s, delete_attribute)\n", symbol)
		default: // a pointer that is only compared
			fmt.Fprintf(c, "static int %s_target;\nPUBLIC int *%[1]s = &%[1]s_target;\n", symbol)
		}
		values = append(values, "(word)"+symbol)
	}
	fmt.Fprintf(c, "static void prepare(void (*prepare_core)(int, word *)) { prepare_core(%d, (word[]){%s}); }\n", a, strings.Join(append(values, "0"), ", "))
}
