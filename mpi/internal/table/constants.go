package table

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed constants.txt
var constantsText string

// Constant is a named value of C's mpi.h.
type Constant struct {
	Name string
	// Type is C's, without the prefix MPI_, or "error" for an error class.
	Type   string
	Values [3]Value // by ABI
	// Fortran is the integer by which Open MPI's Fortran programs name a handle.
	Fortran Value
}

// Value is a number, &symbol, *symbol or "-".
type Value string

// Absent reports whether the ABI lacks the constant.
func (v Value) Absent() bool { return v == "-" }

// Number returns the value, unless it is absent or known only once the program is loaded.
func (v Value) Number() (n int, ok bool) {
	wide, err := strconv.ParseInt(string(v), 0, 64)
	return int(wide), err == nil
}

// Symbol returns the symbol that the value comes from, or "".
func (v Value) Symbol() string {
	if v[0] == '&' || v[0] == '*' {
		return string(v[1:])
	}
	return ""
}

// HandleKinds lists the types of handle.
var HandleKinds = []string{"Comm", "Datatype", "Op", "Group", "Errhandler", "Info", "Request", "Message", "Win", "File", "Session"}

// Constants returns them all. Of several names for one handle, the first is the usual one.
var Constants = sync.OnceValue(func() (all []Constant) {
	var ctype string
	for row := range rows(constantsText) {
		if row[0] == '[' {
			ctype = row[1 : len(row)-1]
			continue
		}
		f := append(strings.Fields(row), "-")
		all = append(all, Constant{f[0], ctype, [3]Value{Value(f[1]), Value(f[2]), Value(f[3])}, Value(f[4])})
	}
	return all
})

// Symbolic returns one constant for each of the ABI's values that come from symbols. The C layer
// hands those values to the core in this order.
func (a ABI) Symbolic() (constants []Constant) {
	for _, c := range Constants() {
		v := c.Values[a]
		if v.Symbol() != "" && !slices.ContainsFunc(constants, func(earlier Constant) bool { return earlier.Values[a] == v }) {
			constants = append(constants, c)
		}
	}
	return constants
}

// HandleBytes is the size of a kind of handle.
func (a ABI) HandleBytes(kind string) int {
	if a == MPICH && kind != "File" {
		return 4
	}
	return 8
}
