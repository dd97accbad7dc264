package point

import (
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var generalizedLabel = mismatch.NewLabel("Wait for a generalized request")

// generalized is a request whose work is the program's own.
type generalized struct {
	query, free, cancel, state abi.Address
	language                   abi.Language

	request  *core.Request
	end      func(error)
	complete atomic.Bool
	// halfDone says that one of MPI_Request_free and MPI_Grequest_complete is over. The other frees it.
	halfDone atomic.Bool
}

//mpi:call MPI_Grequest_start
func grequestStart(language abi.Language, query, free, cancel, state abi.Address, form core.Form) {
	g := &generalized{query: query, free: free, cancel: cancel, state: state, language: language}
	g.request = form.NewRequest(core.DefaultOwner())
	g.request.Special = g
	var w core.Work
	w.First, g.end = core.Endpoint.StartTask(generalizedLabel)
	g.request.Begin(w)
}

func generalizedOf(handle core.Handle[*core.Request]) *generalized {
	g, is := requestOf(handle.Word).Special.(*generalized)
	if !is {
		abi.Refuse(abi.ErrRequest, "the request is not a generalized one")
	}
	return g
}

//mpi:call MPI_Grequest_complete
func grequestComplete(handle core.Handle[*core.Request]) error {
	g := generalizedOf(handle)
	if g.complete.Swap(true) {
		abi.Refuse(abi.ErrRequest, "the generalized request is complete already")
	}
	g.end(nil)
	return g.letGo()
}

func (g *generalized) letGo() error {
	if g.halfDone.Swap(true) {
		return g.request.Free()
	}
	return nil
}

// MPICH's Fortran bindings say this about each generalized request that they start.
//
//mpi:call MPII_Grequest_set_lang_f77
func grequestSetFortran(handle core.Handle[*core.Request]) {
	generalizedOf(handle).language = abi.Fortran
}

func (g *generalized) Report(status abi.Status) error {
	if g.query == 0 {
		return nil
	}
	if status == 0 {
		var ignored [4]uint64
		return g.call("query function", g.query, uintptr(unsafe.Pointer(&ignored)))
	}
	return g.call("query function", g.query, uintptr(status))
}

func (g *generalized) Cancel() error {
	complete := new(int32)
	if g.complete.Load() {
		*complete = 1
	}
	if g.language == abi.Fortran {
		return g.call("cancel function", g.cancel, uintptr(unsafe.Pointer(complete)))
	}
	return g.call("cancel function", g.cancel, uintptr(*complete))
}

func (g *generalized) Free() error { return g.call("free function", g.free) }

// call runs one of the program's functions with the state and at most one more argument.
//
//go:uintptrescapes
func (g *generalized) call(name string, function abi.Address, more ...uintptr) error {
	if function == 0 {
		return nil
	}
	return abi.CallbackError(g.language.Call(function, append([]uintptr{uintptr(g.state)}, more...)...), name)
}
