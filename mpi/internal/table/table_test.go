package table

import (
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func TestARowGivesBothFormsOfAFunction(t *testing.T) {
	const row = "MPI_F(n int|Count, counts const int|Count[], size int|Count*, buf const void*) Aint"
	for large, want := range map[bool]Function{
		false: {Name: "MPI_F", Result: "Aint", Params: []Param{{"n", "int"}, {"counts", "const int[]"}, {"size", "int*"}, {"buf", "const void*"}}},
		true:  {Name: "MPI_F_c", Result: "Aint", Params: []Param{{"n", "Count"}, {"counts", "const Count[]"}, {"size", "Count*"}, {"buf", "const void*"}}},
	} {
		if got := parseFunction(row, large); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if got := parseFunction("MPI_G()", false); !reflect.DeepEqual(got, Function{Name: "MPI_G", Result: "int"}) {
		t.Errorf("a function without parameters is %+v", got)
	}
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func TestEveryFunctionIsWellFormed(t *testing.T) {
	seen := map[string]bool{}
	for _, f := range Functions() {
		if seen[f.Name] || !identifier.MatchString(f.Name) || !identifier.MatchString(f.Result) || len(f.Params) > MaxParams {
			t.Errorf("%+v is malformed or listed twice", f)
		}
		seen[f.Name] = true
		for _, p := range f.Params {
			if !identifier.MatchString(p.Name) || !identifier.MatchString(p.Base()) || strings.ContainsAny(p.Type, "|,") {
				t.Errorf("%s has the parameter %+v", f.Name, p)
			}
		}
	}
}

func TestEveryConstantHasOneKindOfValueInEachABI(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range Constants() {
		if seen[c.Name] || !identifier.MatchString(c.Name) || c.Type == "" {
			t.Errorf("%+v is malformed or listed twice", c)
		}
		seen[c.Name] = true
		for _, v := range append(c.Values[:], c.Fortran) {
			if _, isNumber := v.Number(); !isNumber && !v.Absent() && !identifier.MatchString(v.Symbol()) {
				t.Errorf("%s has the value %q", c.Name, v)
			}
		}
	}
}
