package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/mpi/internal/table"
)

func integer(p table.Param) bool { return p.Wide() || p.Base() == "int" || p.Base() == "Fint" }
func number(p table.Param) bool  { return integer(p) && !p.Indirect() }
func numbers(p table.Param) bool { return integer(p) && p.Indirect() }

// simple has the Go types that take one C parameter: the method of abi.Call that decodes it, and
// which parameters suit.
var simple = map[string]struct {
	format string
	suits  func(table.Param) bool
}{
	"bool":        {"c.Int32(%d) != 0", number},
	"abi.Word":    {"c.Args[%d]", func(table.Param) bool { return true }},
	"abi.Rank":    {"c.Rank(%d)", number},
	"abi.Tag":     {"c.Tag(%d)", number},
	"abi.Out":     {"c.Out(%d)", numbers},
	"abi.Ints":    {"c.Ints(%d)", numbers},
	"abi.Address": {"c.Address(%d)", table.Param.Indirect},
	"abi.Status":  {"c.Status(%d)", func(p table.Param) bool { return p.Base() == "Status" }},
	"string":      {"c.Text(%d)", func(p table.Param) bool { return p.Base() == "char" }},
}

// handleType matches *T, core.Handle[*T] and core.Ref[*T], where T may be core's.
var handleType = regexp.MustCompile(`^(?:core\.(Handle|Ref)\[)?(\*(core\.)?(\w+))\]?$`)

// decode returns the expression for a Go parameter that starts at the i-th C parameter, and how many of
// those it takes. The expression is empty if they do not suit.
func decode(goType string, params []table.Param, i int) (expression string, taken int) {
	rest := params[i:]
	switch {
	case goType == "*abi.Call":
		return "c", 0
	case goType == "core.Form" && isForm(rest):
		return fmt.Sprintf("core.FormOf(c, %d)", i), len(rest)
	case goType == "abi.Language":
		return "c.Language", 0
	case len(rest) == 0:
		return "", 0
	case goType == "core.Buffer" || goType == "core.RawBuffer":
		return decodeBuffer(goType, rest, i), 3
	case goType == "*core.Object" && slices.Contains(table.HandleKinds, rest[0].Type):
		return fmt.Sprintf("core.Tables[%q].Need(c.Args[%d])", rest[0].Type, i), 1
	case goType == "int" && number(rest[0]):
		return decodeInt(rest[0], i), 1
	}
	if s, found := simple[goType]; found && s.suits(rest[0]) {
		return fmt.Sprintf(s.format, i), 1
	}
	return decodeHandle(goType, rest[0], i), 1
}

func isForm(rest []table.Param) bool {
	var types []string
	for _, p := range rest {
		types = append(types, p.Type)
	}
	return slices.Contains([]string{"", "Status*", "Request*", "Info Request*"}, strings.Join(types, " "))
}

func decodeInt(p table.Param, i int) string {
	if p.Wide() {
		return fmt.Sprintf("int(c.Args[%d])", i)
	}
	return fmt.Sprintf("c.Int32(%d)", i)
}

func decodeBuffer(goType string, rest []table.Param, i int) string {
	if len(rest) < 3 || rest[0].Base() != "void" || !number(rest[1]) || rest[2].Type != "Datatype" {
		return ""
	}
	raw := fmt.Sprintf("core.RawBuffer{Address: c.Address(%d), Count: %s, Type: c.Args[%d]}", i, decodeInt(rest[1], i+1), i+2)
	if goType == "core.Buffer" {
		return raw + ".Check()"
	}
	return raw
}

func decodeHandle(goType string, p table.Param, i int) string {
	m := handleType.FindStringSubmatch(goType)
	if m == nil || m[4] != p.Base() || p.Indirect() != (m[1] == "Ref") {
		return ""
	}
	objects := m[3] + m[4] + "s"
	switch {
	case m[1] == "Handle":
		return fmt.Sprintf("%s{Table: %s, Word: c.Args[%d]}", goType, objects, i)
	case m[1] == "Ref" && strings.HasSuffix(p.Type, "[]"):
		return fmt.Sprintf("%s{Table: %s, Address: c.Address(%d), Language: c.Language}", goType, objects, i)
	case m[1] == "Ref":
		return fmt.Sprintf("%s{Table: %s, Address: c.NotNull(%d), Language: c.Language}", goType, objects, i)
	case m[4] == "Info":
		return fmt.Sprintf("%s.GetOrNil(c.Args[%d])", objects, i)
	}
	return fmt.Sprintf("%s.Get(c.Args[%d])", objects, i)
}
