package env

import (
	"strings"
	"sync"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	lastCode       = abi.Named("MPI_ERR_LASTCODE")
	maxErrorString = abi.Named("MPI_MAX_ERROR_STRING")
)

// addedError is a class or a code of the program's. A class is its own class.
type addedError struct {
	class int
	text  string
}

var added struct {
	sync.Mutex
	byCode map[int]*addedError
}

// lastUsedCode is the attribute MPI_LASTUSEDCODE.
var lastUsedCode = new(int)

// predefinedClass returns the constant of a code, or nil.
func predefinedClass(code int) *abi.Constant {
	for _, c := range abi.Constants {
		if c.Value == code && (c.Type == "error" || c == lastCode) {
			return c
		}
	}
	return nil
}

// find returns a code that the program has added, and refuses any other. It needs the lock.
func find(code int) *addedError {
	e := added.byCode[code]
	if e == nil {
		abi.Refuse(abi.ErrArg, "%d is no error code that the program has added", code)
	}
	return e
}

//mpi:anytime MPI_Error_class
func errorClass(code int, class abi.Out) {
	added.Lock()
	defer added.Unlock()
	if e := added.byCode[code]; e != nil {
		code = e.class
	}
	class.Set(code)
}

//mpi:anytime MPI_Error_string
func errorString(code int, text abi.Address, length abi.Out) {
	length.Set(text.StoreText(describeCode(code), maxErrorString.Value))
}

// describeCode names a class, with the latest error of that class, which is nearly always the one meant.
func describeCode(code int) string {
	added.Lock()
	defer added.Unlock()
	class := predefinedClass(code)
	switch {
	case added.byCode[code] != nil:
		return added.byCode[code].text
	case class == nil:
		return "unknown error code"
	case code == 0:
		return "MPI_SUCCESS: no error"
	}
	return strings.TrimSuffix(class.Name+": "+core.LastError(code), ": ")
}

// add returns a new code. It needs the lock.
func add() (code int, e *addedError) {
	if added.byCode == nil {
		added.byCode = map[int]*addedError{}
	}
	code, e = max(*lastUsedCode, lastCode.Value)+1, new(addedError)
	added.byCode[code], *lastUsedCode = e, code
	return code, e
}

//mpi:anytime MPI_Add_error_class
func addErrorClass(class abi.Out) {
	added.Lock()
	defer added.Unlock()
	code, e := add()
	e.class = code
	class.Set(code)
}

//mpi:anytime MPI_Add_error_code
func addErrorCode(class int, out abi.Out) {
	added.Lock()
	defer added.Unlock()
	if predefinedClass(class) == nil && find(class).class != class {
		abi.Refuse(abi.ErrArg, "%d is an error code, and no class", class)
	}
	code, e := add()
	e.class = class
	out.Set(code)
}

//mpi:anytime MPI_Add_error_string
func addErrorString(code int, text string) {
	added.Lock()
	defer added.Unlock()
	find(code).text = text
}

//mpi:anytime MPI_Remove_error_string MPIX_Delete_error_string
func removeErrorString(code int) { addErrorString(code, "") }

//mpi:anytime MPI_Remove_error_code MPI_Remove_error_class MPIX_Delete_error_code MPIX_Delete_error_class
func removeErrorCode(code int) {
	added.Lock()
	defer added.Unlock()
	if find(code).text != "" {
		abi.Refuse(abi.ErrArg, "the error code %d still has a string", code)
	}
	last := lastCode.Value
	for other, e := range added.byCode {
		if other == code {
			continue
		}
		if e.class == code {
			abi.Refuse(abi.ErrArg, "the error class %d still has the code %d", code, other)
		}
		last = max(last, other)
	}
	delete(added.byCode, code)
	*lastUsedCode = last
}
