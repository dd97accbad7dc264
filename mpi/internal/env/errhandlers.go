package env

import (
	"errors"
	"strings"
	"unsafe"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// kindOf returns the kind of object that a function's name speaks of. MPI-1's names say none.
func kindOf(c *abi.Call) string {
	_, name, _ := strings.Cut(c.Function().Name, "_")
	switch word, _, _ := strings.Cut(name, "_"); word {
	case "Win", "File":
		return word
	case "Type":
		return "Datatype"
	}
	return "Comm"
}

func newErrhandler(c *abi.Call, function abi.Address) *core.Errhandler {
	if function == 0 {
		abi.Refuse(abi.ErrArg, "the function is a null pointer")
	}
	return &core.Errhandler{For: kindOf(c), Entry: function}
}

//mpi:anytime MPI_Comm_create_errhandler MPI_Win_create_errhandler MPI_File_create_errhandler MPI_Errhandler_create
func createErrhandler(c *abi.Call, function abi.Address, out core.Ref[*core.Errhandler]) {
	h, language := newErrhandler(c, function), c.Language
	h.Call = func(handle abi.Word, code int) { // the function reads the lower half of each if it takes an int
		handle = language.Handle(h.For, handle)
		abi.Callback(function, uintptr(unsafe.Pointer(&handle)), uintptr(unsafe.Pointer(&code)))
	}
	out.SetNew(h)
}

// MPICH's Fortran and C++ bindings make their handlers with these.
//
//mpi:anytime MPIX_Comm_create_errhandler_x MPIX_Win_create_errhandler_x MPIX_File_create_errhandler_x
func createErrhandlerWithState(c *abi.Call, function, destructor, state abi.Address, out core.Ref[*core.Errhandler]) {
	h := newErrhandler(c, function)
	h.Call = func(handle abi.Word, code int) {
		abi.Callback(function, uintptr(handle), uintptr(code), uintptr(state))
	}
	if destructor != 0 {
		h.OnRelease = func() { abi.Callback(destructor, uintptr(state)) }
	}
	out.SetNew(h)
}

// Older C++ bindings call a handler through a proxy, which takes the kind as a number.
//
//mpi:anytime MPII_Errhandler_set_cxx
func setErrhandlerProxy(h *core.Errhandler, proxy abi.Address) {
	kind := map[string]uintptr{"Comm": 0, "File": 1, "Win": 2}[h.For]
	h.Call = func(handle abi.Word, code int) {
		abi.Callback(proxy, kind, uintptr(unsafe.Pointer(&handle)), uintptr(unsafe.Pointer(&code)), uintptr(h.Entry))
	}
}

//mpi:anytime MPI_Errhandler_free
func freeErrhandler(handle core.Ref[*core.Errhandler]) {
	handle.Get().Release()
	handle.SetNull()
}

// holder returns the object of a call's first argument. MPI_FILE_NULL has a handler too.
func holder(c *abi.Call) *core.Object {
	objects := core.Tables[kindOf(c)]
	if objects.Kind() == "File" && objects.Narrow(c.Args[0]) == objects.Null() {
		core.NoFile.Handle = objects.Null()
		return &core.NoFile
	}
	return objects.Need(c.Args[0])
}

var errhandlerLock core.Mutex

//mpi:call MPI_Comm_set_errhandler MPI_Win_set_errhandler MPI_File_set_errhandler MPI_Errhandler_set
func setErrhandler(c *abi.Call, _ abi.Word, h *core.Errhandler) {
	o := holder(c)
	if h.For != "" && h.For != kindOf(c) {
		abi.Refuse(abi.ErrArg, "the error handler was made for an MPI_%s", h.For)
	}
	errhandlerLock.Lock()
	defer errhandlerLock.Unlock()
	o.SetErrhandler(h)
}

//mpi:call MPI_Comm_get_errhandler MPI_Win_get_errhandler MPI_File_get_errhandler MPI_Errhandler_get
func getErrhandler(c *abi.Call, _ abi.Word, out core.Ref[*core.Errhandler]) {
	o := holder(c)
	errhandlerLock.Lock()
	defer errhandlerLock.Unlock()
	o.Errhandler.Retain()
	out.Set(o.Errhandler)
}

//mpi:call MPI_Comm_call_errhandler MPI_Win_call_errhandler MPI_File_call_errhandler
func callErrhandler(c *abi.Call, _ abi.Word, code int) {
	o := holder(c)
	o.Errhandler.Invoke(o.Handle, code, core.Describe(c, errors.New(describeCode(code))))
}
