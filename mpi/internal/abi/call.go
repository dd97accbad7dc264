package abi

import (
	"strings"

	"github.com/rankwire/rankwire/mpi/internal/table"
)

// Call is a call in progress, as the C layer lays it out on its stack. Only the function's own
// arguments are there.
type Call struct {
	ID       int32 // the function's index in the table
	Language Language
	Caller   uintptr // the return address into the program
	Args     [table.MaxParams]Word
}

// Function is a row of the table, prepared for decoding.
type Function struct {
	table.Function
	Mode Mode
	wide uint16 // a bit for each parameter
}

// Mode says when the work of a function happens.
type Mode uint8

// The modes.
const (
	Blocking   Mode = iota
	Immediate       // it starts the work, and returns a request
	Persistent      // it returns a request that MPI_Start starts
)

// Functions lists them by ID.
var Functions = func() []Function {
	all := make([]Function, len(table.Functions()))
	for id, row := range table.Functions() {
		f := &all[id]
		f.Function = row
		for i, p := range row.Params {
			if p.Wide() {
				f.wide |= 1 << i
			}
		}
		if n := len(row.Params); n > 0 && row.Params[n-1].Type == "Request*" {
			f.Mode = Immediate
			if strings.Contains(row.Name, "_init") {
				f.Mode = Persistent
			}
		}
	}
	return all
}()

// Function returns what was called.
func (c *Call) Function() *Function { return &Functions[c.ID] }

func (c *Call) wide(i int) bool { return Functions[c.ID].wide>>i&1 != 0 }

// Int32 returns an argument that is an int in every form of the function.
func (c *Call) Int32(i int) int { return int(int32(c.Args[i])) }

// Address returns a pointer argument.
func (c *Call) Address(i int) Address { return Address(c.Args[i]) }

// NotNull returns a pointer argument that must not be null.
func (c *Call) NotNull(i int) Address {
	if c.Args[i] == 0 {
		panic(Null(i))
	}
	return Address(c.Args[i])
}

// Ints returns an argument that is an array of any integer type.
func (c *Call) Ints(i int) Ints { return Ints{c.Address(i), c.wide(i)} }

// Out returns an argument that points to one integer.
func (c *Call) Out(i int) Out { return Out{Ints{c.NotNull(i), c.wide(i)}} }

// Text returns an argument that is a C string.
func (c *Call) Text(i int) string { return c.NotNull(i).Text() }
