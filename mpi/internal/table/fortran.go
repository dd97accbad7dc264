package table

import (
	"slices"
	"strings"
)

// FortranForm is how a function's Fortran arguments differ from C's. They are all passed by
// reference, and are followed by the error code and then by the length of each string.
type FortranForm struct {
	Skipped int  // leading parameters of C that Fortran lacks
	Code    bool // it has the argument for the error code
	Strings int
}

// Fortran returns the function's form, or false if Open MPI's Fortran has no such function.
func (f Function) Fortran() (form FortranForm, exists bool) {
	onlyC := slices.ContainsFunc([]string{"_c", "_c2f", "_f2c", "_c2f08", "_f082c", "_toint", "_fromint", "_errhandler_x", "_create_x"},
		func(suffix string) bool { return strings.HasSuffix(f.Name, suffix) })
	if onlyC || f.Opaque || f.Result == "double" || !Standard.Has(f) {
		return form, false
	}
	form.Code = f.Result == "int" && f.Name != "MPI_Pcontrol"
	if len(f.Params) > 0 && f.Params[0].Name == "argc" {
		form.Skipped = 2
	}
	for _, p := range f.Params[form.Skipped:] {
		if p.Base() == "char" {
			form.Strings++
		}
	}
	return form, true
}
