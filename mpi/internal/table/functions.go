package table

import (
	_ "embed"
	"strings"
	"sync"
)

//go:embed functions.txt
var functionsText string

// Function is one C function.
type Function struct {
	Name   string
	Params []Param
	Result string
	// Opaque says that the table does not know the parameters of this absent function.
	Opaque bool
}

// Param is a parameter. Its type is C's, without the prefix MPI_.
type Param struct{ Name, Type string }

// MaxParams is the most that a function has.
const MaxParams = 13

// Base is the type without const, stars and brackets.
func (p Param) Base() string {
	base := strings.TrimPrefix(p.Type, "const ")
	if end := strings.IndexAny(base, "*["); end >= 0 {
		return base[:end]
	}
	return base
}

// Indirect reports whether the parameter is a pointer or an array.
func (p Param) Indirect() bool { return strings.ContainsAny(p.Type, "*[") }

// Wide reports whether the base type is an integer of 64 bits.
func (p Param) Wide() bool {
	base := p.Base()
	return base == "Aint" || base == "Count" || base == "Offset"
}

// Functions returns them all, with each large-count form after its function. The C layer names a
// function by its index here.
var Functions = sync.OnceValue(func() (all []Function) {
	for row := range rows(functionsText) {
		if name, opaque := strings.CutSuffix(row, " ?"); opaque {
			all = append(all, Function{Name: name, Result: "int", Opaque: true})
			continue
		}
		all = append(all, parseFunction(row, false))
		if strings.Contains(row, "|") {
			all = append(all, parseFunction(row, true))
		}
	}
	return all
})

// choose resolves the A|B in a type, if it has one.
func choose(ctype string, large bool) string {
	before, after, found := strings.Cut(ctype, "|")
	switch {
	case !found:
		return ctype
	case large:
		return before[:strings.LastIndex(before, " ")+1] + after
	}
	return before + after[len(strings.TrimRight(after, "*[]")):]
}

func parseFunction(row string, large bool) Function {
	name, rest, _ := strings.Cut(row, "(")
	params, result, _ := strings.Cut(rest, ")")
	f := Function{Name: name, Result: "int"}
	if large {
		f.Name += "_c"
	}
	if result != "" {
		f.Result = strings.TrimSpace(result)
	}
	for param := range strings.SplitSeq(params, ", ") {
		if name, ctype, found := strings.Cut(param, " "); found {
			f.Params = append(f.Params, Param{name, choose(ctype, large)})
		}
	}
	return f
}

// Has reports whether an ABI's library exports a function. All have those of the standard and its
// extensions, and each vendor's has what its own bindings import.
func (a ABI) Has(f Function) bool {
	switch {
	case strings.HasPrefix(f.Name, "MPI_"), strings.HasPrefix(f.Name, "MPIX_"):
		return true
	case strings.HasPrefix(f.Name, "ompi_"):
		return a == OpenMPI
	}
	return a == MPICH
}
