package shim

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/mpi/internal/table"
)

//go:embed c/types.h
var typesSource string

// Header returns mpi.h for the standard ABI.
func Header() string {
	var h strings.Builder
	h.WriteString("/* The MPI 5.0 standard ABI, as rankwire offers it. */\n#pragma once\n#include <stdint.h>\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n")
	for _, kind := range table.HandleKinds {
		fmt.Fprintf(&h, "typedef struct MPI_ABI_%s *MPI_%[1]s;\n", kind)
	}
	h.WriteString("\n" + typesSource + "\n")
	for _, c := range table.Constants() {
		switch value := c.Values[table.Standard]; {
		case value.Absent():
		case c.Type == "int" || c.Type == "error":
			fmt.Fprintf(&h, "#define %s (%s)\n", c.Name, value)
		default:
			fmt.Fprintf(&h, "#define %s ((%s)%s)\n", c.Name, cType(c.Type), value)
		}
	}
	for _, f := range table.Functions() {
		if declared(f) {
			fmt.Fprintf(&h, "%s;\n%s;\n", Prototype(f, ""), Prototype(f, "P"))
		}
	}
	h.WriteString("\n#ifdef __cplusplus\n}\n#endif\n")
	return h.String()
}

// declared leaves out what needs types that the standard ABI does not have.
func declared(f table.Function) bool {
	foreign := func(p table.Param) bool {
		return p.Base() == "Fint" || p.Base() == "F08_status" || strings.HasPrefix(p.Base(), "MPIX_")
	}
	return !f.Opaque && table.Standard.Has(f) && f.Result != "Fint" && !slices.ContainsFunc(f.Params, foreign)
}

// Prototype declares a function, with a prefix to its name.
func Prototype(f table.Function, prefix string) string {
	var params []string
	for _, p := range f.Params {
		ctype, brackets, isArray := strings.Cut(cType(p.Type), "[")
		if isArray {
			brackets = "[" + brackets
		}
		params = append(params, ctype+" "+p.Name+brackets)
	}
	if f.Name == "MPI_Pcontrol" {
		params = append(params, "...")
	}
	return fmt.Sprintf("%s %s%s(%s)", cType(f.Result), prefix, f.Name, cmp.Or(strings.Join(params, ", "), "void"))
}

// cType gives a type of the table its prefix back.
func cType(name string) string {
	base := table.Param{Type: name}.Base()
	if base[0] >= 'a' || strings.HasPrefix(base, "MPI") {
		return name
	}
	return strings.Replace(name, base, "MPI_"+base, 1)
}
