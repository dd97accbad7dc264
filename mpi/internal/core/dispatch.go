package core

import (
	"fmt"
	"path"
	"runtime"
	"runtime/debug"

	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/symbolize"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

// Binding ties C functions to the generated code that decodes their arguments.
type Binding struct {
	Names   []string
	Anytime bool // they work before MPI_Init and after MPI_Finalize
	Run     func(c *abi.Call) (abi.Word, error)

	servedBy string
}

var (
	bindings = make([]Binding, len(abi.Functions))
	ids      = func() map[string]int {
		ids := make(map[string]int, len(abi.Functions))
		for id, f := range abi.Functions {
			ids[f.Name] = id
		}
		return ids
	}()
)

// Bind makes functions work. Packages call it as they are initialized.
func Bind(list ...Binding) {
	_, file, _, _ := runtime.Caller(1)
	for _, b := range list {
		b.servedBy = path.Base(path.Dir(file))
		for _, name := range b.Names {
			id, found := ids[name]
			if !found || bindings[id].Run != nil {
				panic(name + " is not in the table, or is bound twice")
			}
			bindings[id] = b
		}
	}
}

// ServedBy returns the name of the package that has bound a function, or "" if it is absent.
func ServedBy(name string) string { return bindings[ids[name]].servedBy }

// Prepare sets the ABI, and makes the predefined objects. See [abi.Choose].
func Prepare(a table.ABI, symbolic []abi.Word) {
	collectRarely()
	abi.Choose(a, symbolic)
	for _, t := range Tables {
		t.prepare()
	}
	callsite.UseForeignCallers(symbolize.Caller, func(id int) string { return abi.Functions[id].Name })
	memory.OnFault = crashInBackground
}

// Dispatch serves a call, and returns its C result.
func Dispatch(c *abi.Call) (result abi.Word) {
	returned := false
	defer func() {
		if !returned {
			result = recovered(c, recover())
		}
	}()
	callsite.EnterFrom(callsite.Entry{Address: c.Caller, Function: int(c.ID)})
	b := &bindings[c.ID]
	if !b.Anytime { // those change nothing that a poll sees, and any thread may make some of them
		interruptPolls()
	}
	if b.Run == nil || phase != Running && !b.Anytime {
		refuseCall(b)
	}
	result, err := b.Run(c)
	returned = true
	if err != nil {
		return raise(c, err)
	}
	return result
}

func refuseCall(b *Binding) {
	switch {
	case b.Run == nil:
		abi.Refuse(abi.ErrUnsupported, "rankwire's MPI library does not have this function")
	case phase == Unstarted:
		abi.Refuse(abi.ErrOther, "MPI_Init has not been called")
	}
	abi.Refuse(abi.ErrOther, "MPI_Finalize has been called")
}

// recovered turns a refusal into an error. Any other panic may have left a lock held, and ends the rank.
func recovered(c *abi.Call, value any) abi.Word {
	switch refusal := value.(type) {
	case *abi.Error:
		return raise(c, refusal)
	case abi.Null:
		return raise(c, refusal.In(c))
	}
	if address, found := memory.FaultAddress(value); found {
		crashAt(address, OriginOf(c).String())
	}
	crash(Describe(c, fmt.Errorf("panic: %v\n\n%s", value, debug.Stack())))
	return 0
}

// Describe names the call that an error ended, and the program's line.
func Describe(c *abi.Call, err error) error {
	name := OriginOf(c).String()
	if e, is := err.(*fault.OpError); is { //nolint:errorlint // only the outermost name is the engine's for this same call
		return &fault.OpError{Op: name, Peer: e.Peer, Host: e.Host, Err: e.Err}
	}
	return fmt.Errorf("%s: %w", name, err)
}

// subject returns the communicator, window or file that a call is about, or nil. A call that is given
// a request's handle is about its owner.
func subject(c *abi.Call) *Object {
	for i, p := range c.Function().Params {
		switch p.Type {
		case "Comm", "Win", "File":
			return Tables[p.Type].Object(c.Args[i])
		case "Request":
			if r := Requests.Lookup(c.Args[i]); r != nil {
				return r.owner
			}
		}
	}
	return nil
}
