package shim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/mpi/internal/table"
)

// fortranCall marks the first word of a call whose arguments are Fortran's.
const fortranCall = 1 << 32

// withPointer lists the functions that have a second name, for a base address of type C_PTR.
var withPointer = []string{"mpi_alloc_mem", "mpi_win_allocate", "mpi_win_allocate_shared", "mpi_win_shared_query"}

// writeFortran writes Open MPI's Fortran entry points. Those named ompi_ are for its module mpi_f08.
func writeFortran(c *strings.Builder) {
	inner := map[string]bool{}
	for id, f := range table.Functions() {
		form, exists := f.Fortran()
		if !exists {
			continue
		}
		count := len(f.Params) - form.Skipped + form.Strings
		if form.Code {
			count++
		}
		name, entry := strings.ToLower(f.Name), "fortran_"+f.Name
		fmt.Fprintf(c, "static %s\n", trampoline(entry, f, fortranCall|id, count))
		fmt.Fprintf(c, "FORTRAN(%s, %s, %s)\n", name, strings.ToUpper(name), entry)
		if slices.Contains(withPointer, name) {
			fmt.Fprintf(c, "FORTRAN(%s_cptr, %s_CPTR, %s)\n", name, strings.ToUpper(name), entry)
		}
		if strings.HasPrefix(name, "mpix_") {
			fmt.Fprintf(c, "ALIAS(o%s_f, %s)\n", name, entry)
		}
		if _, bare, _ := strings.Cut(name, "_"); !inner[bare] {
			inner[bare] = true
			fmt.Fprintf(c, "ALIAS(ompi_%s_f, %s)\n", bare, entry)
		}
	}
	writeSizeof(c)
}

// writeSizeof writes the specific functions of the generic MPI_SIZEOF, one for each type and rank of array.
func writeSizeof(c *strings.Builder) {
	const mostDimensions = 15
	for _, t := range []struct {
		name  string
		bytes int
	}{
		{"character", 1}, {"logical", 4}, {"int8", 1}, {"int16", 2}, {"int32", 4}, {"int64", 8},
		{"real32", 4}, {"real64", 8}, {"real128", 16}, {"complex32", 8}, {"complex64", 16}, {"complex128", 32},
	} {
		fmt.Fprintf(c, "static void sizeof_%s(void *x, int *size, int *code) { *size = %d; *code = 0; }\n", t.name, t.bytes)
		for dimensions := range mostDimensions + 1 {
			shape := fmt.Sprint("r", dimensions)
			if dimensions == 0 {
				shape = "scalar"
			}
			fmt.Fprintf(c, "ALIAS(mpi_sizeof_%s_%s_, sizeof_%[1]s) ALIAS(pmpi_sizeof_%[1]s_%[2]s_, sizeof_%[1]s)\n", t.name, shape)
		}
	}
}
